"""A round as a scalar program: what a back end compiles."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.engines.fused import elementwise
from jaxbandit.engines.fused.arrays import Array, Poked, check_array, each, entries
from jaxbandit.engines.fused.scalars import BOOL, INT, UINT, Input, Node, in_order, put
from jaxbandit.engines.fused.unroll import unroll

RUN = Input((), UINT, per_run=True)  # the run's number
ROUND = Input((), INT, per_round=True)  # t, counted from 1


class Poke(NamedTuple):
    """A change to one entry of an array, or to none if `at` lies outside it."""

    at: Node
    value: Node


@dataclasses.dataclass
class Program:
    """Each round reads the inputs, and then changes the carry and the caches all at once."""

    params: list[Input]
    carry: list[Input]
    updates: dict[Input, Poke | list[Node]]  # the list has every entry's next value
    caches: dict[Input, list[Node]] = dataclasses.field(default_factory=dict)  # first values

    @property
    def swept(self) -> list[Input]:
        return [source for source in self.params if source.swept]

    @property
    def outputs(self) -> list[Node]:
        return [output for update in self.updates.values() for output in update]

    @property
    def unchanging(self) -> list[Node]:
        """The steps that can be computed once, before the first round."""
        return [step for step in in_order(self.outputs) if not step.per_round]


def to_program(step: Any, swept: Sequence[bool]) -> Program:
    """Unroll a closed jaxpr from (*params, *carry, run number, t) to the next carry.

    `swept` says of each parameter whether it differs by run.
    """
    avals = step.in_avals[:-2]
    params = [_input(aval, per_run=s, swept=s) for aval, s in zip(avals, swept, strict=False)]
    carry = [_input(aval, per_run=True, per_round=True) for aval in avals[len(swept) :]]
    arguments = [_load(source, aval) for source, aval in zip(params + carry, avals, strict=True)]
    results = unroll(step, [*arguments, RUN, ROUND])
    updates = {}
    for target, result in zip(carry, results, strict=True):
        if isinstance(result, Poked) and result.source is target:
            updates[target] = Poke(result.at, result.value)
            continue
        values = [elementwise.convert(value, target.dtype) for value in entries(result).flat]
        if values != list(entries(target).flat):
            updates[target] = _as_poke(target, values) or values
    return Program(params, carry, updates)


def _input(aval: Any, **how: bool) -> Input:
    check_array(aval)
    dtype = INT if aval.dtype == BOOL else aval.dtype.name  # memory holds 32-bit words only
    return Input(aval.shape, dtype, **how)


def _load(source: Input, aval: Any) -> Array:
    if aval.dtype == np.bool_:
        return each(lambda word: elementwise.convert(word, BOOL), entries(source))
    return source


def _as_poke(target: Input, values: Sequence[Node]) -> Poke | None:
    if not values or values[0].op != "select" or values[0].args[0].op != "eq":
        return None
    hit, new, _ = values[0].args
    at = hit.args[0]
    is_poke = at.dtype == INT and values == put(at, new, entries(target).flat)
    return Poke(at, new) if is_poke else None
