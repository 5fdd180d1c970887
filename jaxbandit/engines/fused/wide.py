"""Float64 nodes with Python's operators, so that a function on them reads like its formula."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jaxbandit.engines.fused.scalars import DOUBLE, FLOAT, Node, apply, const, node, select


def _operator(op: str, swapped: bool = False) -> Callable[..., "Wide"]:
    def operate(*operands: Any) -> "Wide":
        return Wide(apply(op, *map(_as_node, operands[::-1] if swapped else operands)))

    return operate


class Wide:
    """A float64 number, or the flag that comparing two of them gives."""

    def __init__(self, value: Node) -> None:
        self.node = value

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __lt__, __gt__ = _operator("lt"), _operator("gt")
    __and__, __or__ = _operator("and"), _operator("or")
    __neg__, __abs__ = _operator("neg"), _operator("abs")

    def narrowed(self) -> Node:
        wide = self.node
        return wide.args[0] if wide.op == "convert" else node("convert", FLOAT, wide)


equal, sqrt, floor, nearest = map(_operator, ("eq", "sqrt", "floor", "round_even"))


def constant(value: float) -> Wide:
    return Wide(const(value, DOUBLE))


def widened(x: Node) -> Wide:
    return Wide(node("convert", DOUBLE, x))


def in_float64(function: Callable[..., Wide], *arguments: Node) -> Node:
    """`function` of float32 nodes, rounded once at the end."""
    return function(*map(widened, arguments)).narrowed()


def where(flag: Wide, if_true: Wide | float, if_false: Wide | float) -> Wide:
    return Wide(select(flag.node, _as_node(if_true), _as_node(if_false)))


def series(coefficients: Sequence[float], x: Wide) -> Wide:
    """The polynomial with these coefficients, lowest power first."""
    highest, *lower = map(constant, reversed(coefficients))
    return functools.reduce(lambda value, coefficient: x * value + coefficient, lower, highest)


def _as_node(x: Wide | float) -> Node:
    return x.node if isinstance(x, Wide) else const(x, DOUBLE)
