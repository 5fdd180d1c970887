"""Which engine runs a problem."""

from typing import Any

import jax

from jaxbandit.engines.engine import Engine, Unsupported
from jaxbandit.engines.hardware import default_device, is_nvidia, mention_idle_card
from jaxbandit.engines.round import Params
from jaxbandit.engines.scan import Scan
from jaxbandit.engines.self_check import check_against_scan
from jaxbandit.engines.traced import TracedRound
from jaxbandit.errors import InputError

ENGINES = ("scan", "fused")
# Where `make gpu-check` has passed: the versions of jax, by the card's compute capability.
_PROVEN: dict[str, tuple[str, ...]] = {}


def open_engine(name: str, traced: TracedRound, runs: int, one_block: bool = False) -> Engine:
    """This engine, compiled, with blocks that suit so many runs, or that hold them all.

    Raises `Unsupported` if it cannot run the round.
    """
    if name == "scan":
        return Scan(traced, runs, one_block)
    if is_nvidia(default_device()):
        from jaxbandit.engines.fused.gpu.engine import FusedOnGpu

        return FusedOnGpu(traced, runs, one_block)
    from jaxbandit.engines.fused.cpu.engine import FusedOnCpu  # loads LLVM

    return FusedOnCpu(traced, runs, one_block)


def choose_engine(name: str, traced: TracedRound, runs: int, params: Params) -> tuple[Engine, str]:
    """The engine, and the reason if `auto` had to fall back to scan. `params` are one run's."""
    mention_idle_card()
    device = default_device()
    try:
        engine = open_engine(_fastest(device) if name == "auto" else name, traced, runs)
        if engine.name == "fused" and is_nvidia(device) and not _is_proven(device):
            check_against_scan(engine, traced, params)
    except Unsupported as reason:
        if name == "auto":
            return open_engine("scan", traced, runs), str(reason)
        raise InputError(
            f'The {name} engine cannot run this problem: {reason}. Use engine "auto" or "scan".'
        ) from None
    return engine, ""


def _fastest(device: Any) -> str:
    if is_nvidia(device) and device.compute_capability not in _PROVEN:
        raise Unsupported('its kernel is untried on this kind of card. engine="fused" tries it')
    return "fused" if device.platform == "cpu" or is_nvidia(device) else "scan"


def _is_proven(card: Any) -> bool:
    return jax.__version__ in _PROVEN.get(card.compute_capability, ())
