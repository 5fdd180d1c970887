"""Trying a GPU kernel against scan, where the card or the compiler is new to us."""

import weakref

import jax
import numpy as np

from jaxbandit.engines.engine import Engine, Unsupported
from jaxbandit.engines.round import Carry, Params
from jaxbandit.engines.scan import Scan
from jaxbandit.engines.traced import TracedRound

_RUNS = 128
_MOST_DIFFERENT = 6  # near ties may fall either way
_passed: weakref.WeakSet[TracedRound] = weakref.WeakSet()


def check_against_scan(engine: Engine, traced: TracedRound, params: Params) -> None:
    """Raises `Unsupported` if they part ways on these parameters. Once for each kernel."""
    if traced in _passed:
        return
    ours, scan = (_play(each, traced, params) for each in (engine, Scan(traced, _RUNS, True)))
    same_pulls = (ours.pulls == scan.pulls).all(axis=0) | (scan.fault > 0)
    if (different := np.sum(~same_pulls | (ours.fault != scan.fault))) > _MOST_DIFFERENT:
        raise Unsupported(
            f"its kernel failed a check against scan on this {engine.device} with jax "
            f"{jax.__version__}, as {different} of {_RUNS} runs differed"
        )
    _passed.add(traced)


def _play(engine: Engine, traced: TracedRound, params: Params) -> Carry:
    def widen(x: np.ndarray, swept: bool) -> np.ndarray:
        return np.repeat(x[..., None], engine.block_size, -1) if swept else x

    runs, swept = np.arange(engine.block_size, dtype=np.uint32), traced.by_param(True, False)
    params = jax.tree.map(widen, params, swept)
    carry, runs = engine.place(traced.first(params, runs), True), engine.place(runs, True)
    rounds = 100 + 2 * len(traced.carry.pulls)
    carry = engine.advance(jax.tree.map(engine.place, params, swept), carry, runs, 0, rounds)
    return jax.tree.map(lambda x: np.asarray(x)[..., :_RUNS], carry)
