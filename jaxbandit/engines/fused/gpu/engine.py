"""The fused engine on NVIDIA GPUs, as the driver sees it."""

import functools
from typing import Any

import jax

from jaxbandit.engines.devices import AdvanceBlock, OnDevices
from jaxbandit.engines.engine import Unsupported
from jaxbandit.engines.fused.scalars import BOOL, Node, in_order
from jaxbandit.engines.fused.unrolled import unrolled
from jaxbandit.engines.hardware import local_devices
from jaxbandit.engines.round import Carry, Params
from jaxbandit.engines.traced import TracedRound

OLDEST_JAX = (0, 11, 2)
MAX_OPERATIONS = 20_000
_FEWEST_RUNS = 2**14  # a warp for each of an H100's schedulers, so fewer would leave some idle
_MOST_RUNS = 2**19
_BLOCK_WORDS = 2**27  # numbers in a block's carry


class FusedOnGpu(OnDevices):
    name = "fused"
    workers = 2  # the host sets up one block while the GPU plays another

    def __init__(self, traced: TracedRound, runs: int, one_block: bool) -> None:
        if jax.__version_info__ < OLDEST_JAX:
            raise Unsupported(
                f"its GPU kernel needs jax {'.'.join(map(str, OLDEST_JAX))} or later, on Python "
                f"3.12 or later, and this is jax {jax.__version__}"
            )
        from jaxbandit.engines.fused.gpu.threads import THREADS

        devices = local_devices()
        interpret = devices[0].platform == "cpu"
        most = min(_BLOCK_WORDS // traced.words, _MOST_RUNS)
        if most < THREADS:
            raise Unsupported("its state is too large for a GPU kernel")
        each, fewest = -(-runs // len(devices)), THREADS if interpret else min(_FEWEST_RUNS, most)
        each = max(each if one_block else min(each, most), fewest)
        self.workers = 1 if interpret else self.workers  # the interpreter's memory is global
        try:
            super().__init__(kernel_for(traced, interpret), traced, each)
        except (jax.errors.JaxRuntimeError, NotImplementedError) as error:
            cause = str(error).partition("\n")[0]
            raise Unsupported(f"Mosaic could not compile its kernel ({cause})") from error


@functools.lru_cache(maxsize=128)
def kernel_for(traced: TracedRound, interpret: bool = False) -> AdvanceBlock:
    from jaxbandit.engines.fused.gpu.kernel import launch  # which an older jax cannot import

    program = unrolled(traced)
    if sum(map(_cost, in_order(program.outputs))) > MAX_OPERATIONS:
        raise Unsupported(f"its round has more than a GPU kernel's {MAX_OPERATIONS:,} steps")

    def advance_block(_: TracedRound, params: Params, carry: Carry, *runs_and_span: Any) -> Carry:
        leaves, layout = jax.tree.flatten(carry)
        after = launch(
            program, jax.tree.leaves(params), leaves, *runs_and_span, interpret=interpret
        )
        return layout.unflatten(after)

    return advance_block


def _cost(step: Node) -> int:
    """A thread has few registers for flags, and ptxas takes minutes over a table of thousands."""
    return 40 if (step.op, step.dtype) == ("select", BOOL) else 1
