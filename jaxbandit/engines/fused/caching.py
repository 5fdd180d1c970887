"""Keep costly functions of one arm's statistics, such as its mean, instead of recomputing them.

A round changes one arm's statistics, so only that arm's cached value needs computing. The cache
is filled by the very same operations when the kernel starts, so it is no part of the carry.
"""

import collections
import dataclasses
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from jaxbandit.engines.fused.program import Poke, Program
from jaxbandit.engines.fused.scalars import (
    BOOL,
    DOUBLE,
    Input,
    Node,
    in_order,
    node,
    read,
    substitute,
)

_COSTLY = ("div", "sqrt", "fma")
_UNCACHED = ("read", "any", "loop", "branch")


class _Place(NamedTuple):
    """One entry in each of the arrays that have this size and are poked together."""

    poked_at: Node
    size: int
    entry: int


def with_caches(program: Program) -> Program:
    pokes = {target: poke for target, poke in program.updates.items() if isinstance(poke, Poke)}
    poked_values = {_blank(target): poke.value for target, poke in pokes.items()}
    updates, caches, replacements = dict(program.updates), {}, {}
    for (formula, poked_at, size), by_entry in _formulas(program, pokes).items():
        costly = any(step.op in _COSTLY and step.per_round for step in in_order([formula]))
        if costly and len(by_entry) == size:
            cache = Input((size,), formula.dtype, per_run=True, per_round=True)
            caches[cache] = [by_entry[entry] for entry in range(size)]
            updates[cache] = Poke(poked_at, *substitute([formula], poked_values))
            replacements |= {old: read(cache, entry) for entry, old in by_entry.items()}

    outputs = iter(substitute([value for u in updates.values() for value in u], replacements))
    for target, update in updates.items():
        values = [next(outputs) for _ in update]
        updates[target] = Poke(*values) if isinstance(update, Poke) else values
    return dataclasses.replace(program, updates=updates, caches=caches)


def _blank(source: Input) -> Node:
    """In a formula, the entry of `source` that the formula is applied to."""
    return node("blank", source.dtype, detail=source)


def _formulas(
    program: Program, pokes: dict[Input, Poke]
) -> dict[tuple[Node, Node, int], dict[int, Node]]:
    """The largest expressions that change only when one entry is poked, grouped by formula."""
    places: dict[Node, _Place] = {}
    formulas: dict[Node, Node] = {}
    largest = collections.defaultdict(dict)
    for current in in_order(program.outputs):
        if current.op == "read" and current.detail in pokes and current.args[0].op == "const":
            source, entry = current.detail, int(current.args[0].value)
            places[current] = _Place(pokes[source].at, source.size, entry)
            formulas[current] = _blank(source)
            continue
        found = {places.get(arg) for arg in current.args if arg.per_round}
        if len(found) == 1 and (place := found.pop()) and current.op not in _UNCACHED:
            places[current] = place
            args = (formulas.get(arg, arg) for arg in current.args)
            formulas[current] = node(current.op, current.dtype, *args)
            continue
        for arg in _storable(current.args, places):
            place = places[arg]
            largest[formulas[arg], place.poked_at, place.size][place.entry] = arg
    return largest


def _storable(values: Sequence[Node], of_one_entry: Container[Node]) -> Iterator[Node]:
    """Those that depend on one entry. Memory holds 32-bit words, so others give their arguments."""
    left, seen = list(values)[::-1], set()
    while left:
        if (value := left.pop()) in of_one_entry and value not in seen:
            seen.add(value)
            if value.dtype in (BOOL, DOUBLE):
                left += value.args
            else:
                yield value
