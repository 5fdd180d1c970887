"""JAX's elementwise primitives on scalar nodes, with XLA's answers in the edge cases."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxbandit.engines.fused.scalars import (
    BOOL,
    COMPARISONS,
    FLOAT,
    INT,
    UINT,
    Node,
    apply,
    choose,
    const,
    node,
    select,
)
from jaxbandit.engines.fused.transcendental import FUNCTIONS, remainder
from jaxbandit.engines.fused.wide import in_float64

_DIRECT = ("add", "sub", "and", "or", "xor", "max", "min", "floor", "ceil")
_MAGNITUDE = const(2**31 - 1, INT)


def convert(x: Node, new_dtype: Any, **_: Any) -> Node:
    dtype = np.dtype(new_dtype).name
    if dtype == x.dtype:
        return x
    if dtype == BOOL:
        return apply("ne", x, const(0, x.dtype))
    if x.dtype == BOOL:
        return select(x, const(1, dtype), const(0, dtype))
    if FLOAT not in (x.dtype, dtype):
        return bitcast(x, dtype)
    if dtype == FLOAT:
        return const(x.value, FLOAT) if x.op == "const" else node("convert", FLOAT, x)
    # To an integer, which saturates, and is 0 for NaN.
    limits = np.iinfo(dtype)
    low = select(apply("lt", x, const(0, FLOAT)), const(limits.min, dtype), const(0, dtype))
    whole = select(apply("gt", x, const(limits.min, FLOAT)), node("convert", dtype, x), low)
    return select(apply("ge", x, const(limits.max + 1, FLOAT)), const(limits.max, dtype), whole)


def bitcast(x: Node, new_dtype: Any, **_: Any) -> Node:
    dtype = np.dtype(new_dtype).name
    if x.op == "const":
        return node("const", dtype, detail=x.detail)
    return x if dtype == x.dtype else node("bitcast", dtype, x)


def _compare(op: str, a: Node, b: Node) -> Node:
    return apply(op, *(convert(x, INT) if x.dtype == BOOL else x for x in (a, b)))


def _compare_in_total_order(op: str, a: Node, b: Node) -> Node:
    """In which -0 is below 0, and NaN is beyond the infinity of its sign."""

    def rank(x: Node) -> Node:
        bits = bitcast(x, INT)
        return select(apply("lt", bits, const(0, INT)), apply("xor", bits, _MAGNITUDE), bits)

    return _compare(op, *(rank(x) if x.dtype == FLOAT else x for x in (a, b)))


def _divide(op: str, a: Node, b: Node) -> Node:
    if a.dtype == FLOAT:
        return apply(op, a, b) if op == "div" else in_float64(remainder, a, b)
    all_ones = bitcast(const(-1, INT), a.dtype)
    by_zero = traps = apply("eq", b, const(0, a.dtype))
    if a.dtype == INT:
        overflows = apply("and", apply("eq", b, all_ones), apply("eq", a, const(-(2**31), INT)))
        traps = apply("or", by_zero, overflows)
    result = apply(op, a, select(traps, const(1, a.dtype), b))
    return select(by_zero, all_ones if op == "div" else a, result)


def _shift(op: str, x: Node, by: Node) -> Node:
    in_range = apply("lt", bitcast(by, UINT), const(32, UINT))
    if op == "shift_right_arithmetic":
        return apply(op, x, select(in_range, by, const(31, x.dtype)))
    return select(in_range, apply(op, x, by), const(0, x.dtype))


def _sqrt(x: Node) -> Node:
    """sqrt(level / count) is split, so that the level's root is taken once for all the arms.

    Rewrites look at `own` and not `per_run`, so that a sweep rounds as a single cell does.
    """
    if x.op == "div":
        level, count = x.args
        if level.per_round and not level.own and count.own and _is_count(count):
            return apply("mul", apply("sqrt", level), _rsqrt(count))
    return apply("sqrt", x)


def _mul(a: Node, b: Node) -> Node:
    """A factor in front of such a split root is also applied once for all the arms."""
    for factor, root in ((a, b), (b, a)):
        if root.op == "mul" and not (factor.own or root.args[0].own):
            level, width = root.args
            if (
                width.op == "div"
                and width.args[1].op == "sqrt"
                and _is_count(width.args[1].args[0])
            ):
                return apply("mul", apply("mul", factor, level), width)
    return apply("mul", a, b)


def _is_count(x: Node) -> bool:
    if x.op != "convert" or (inner := x.args[0]).op != "max":
        return False
    return any(bound.op == "const" and bound.value > 0 for bound in inner.args)


def _rsqrt(x: Node) -> Node:
    return apply("div", const(1, FLOAT), apply("sqrt", x))


def _integer_pow(x: Node, y: int) -> Node:
    if y < 0:
        return apply("div", const(1, x.dtype), _integer_pow(x, -y))
    if y < 2:
        return x if y else const(1, x.dtype)
    power = _integer_pow(apply("mul", x, x), y // 2)
    return apply("mul", x, power) if y % 2 else power


def _neg(x: Node) -> Node:
    return apply("neg", x) if x.dtype == FLOAT else apply("sub", const(0, x.dtype), x)


def _sign(x: Node) -> Node:
    zero = const(0, x.dtype)
    below = x if x.dtype == UINT else select(apply("lt", x, zero), const(-1, x.dtype), x)
    return select(apply("gt", x, zero), const(1, x.dtype), below)


def _select_n(which: Node, *cases: Node) -> Node:
    if which.dtype == BOOL and len(cases) == 2:
        return select(which, cases[1], cases[0])
    return choose(convert(which, INT), cases)


def _plain(rule: Callable[..., Node], *fixed: Any) -> Callable[..., Node]:
    """A rule that has no use for the primitive's parameters."""
    return lambda *args, **_: rule(*fixed, *args)


RULES: dict[str, Callable[..., Node]] = {
    **{op: _plain(apply, op) for op in _DIRECT},
    **{op: _plain(in_float64, function) for op, function in FUNCTIONS.items()},
    **{op: _plain(_compare, op) for op in COMPARISONS},
    **{f"{op}_to": _plain(_compare_in_total_order, op) for op in ("lt", "le")},
    **{op: _plain(_divide, op) for op in ("div", "rem")},
    **{
        op: _plain(_shift, op)
        for op in ("shift_left", "shift_right_logical", "shift_right_arithmetic")
    },
    "add_any": _plain(apply, "add"),
    "mul": _plain(_mul),
    "not": lambda x: apply("xor", x, const(~np.zeros((), x.dtype), x.dtype)),
    "neg": _neg,
    "abs": lambda x: apply("abs", x) if x.dtype == FLOAT else apply("max", x, _neg(x)),
    "pow": lambda x, y, **_: in_float64(FUNCTIONS["pow"], x, convert(y, FLOAT)),
    "square": functools.partial(_integer_pow, y=2),
    "integer_pow": _integer_pow,
    "sqrt": _plain(_sqrt),
    "rsqrt": _plain(_rsqrt),
    "sign": _sign,
    "round": lambda x, rounding_method: apply(("round", "round_even")[rounding_method], x),
    "clamp": lambda low, x, high: apply("min", apply("max", x, low), high),
    "is_finite": lambda x: apply("lt", apply("abs", x), const(np.inf, FLOAT)),
    "select_n": _select_n,
    "convert_element_type": convert,
    "bitcast_convert_type": bitcast,
}
