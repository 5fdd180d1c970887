"""Each scalar operation in JAX and, where Mosaic would round otherwise or cannot, in PTX."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from jax import lax

from jaxbandit.engines.fused.elementwise import LIBRARY
from jaxbandit.engines.fused.scalars import COMPARISONS

_NAMED_ALIKE = ("add", "sub", "mul", "div", "rem", "max", "min", "neg", "abs", "sqrt", "floor",
                "ceil", "round", "shift_left", "shift_right_logical", "shift_right_arithmetic",
                *COMPARISONS, *LIBRARY)  # fmt: skip
IN_JAX: dict[str, Callable[..., Any]] = {
    **{op: getattr(lax, op) for op in _NAMED_ALIKE},
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "select": lax.select,
    "fma": lambda a, b, c: a * b + c,
    "round_even": functools.partial(lax.round, rounding_method=lax.RoundingMethod.TO_NEAREST_EVEN),
}

# Long division, which is exact: float64 holds each remainder, and no quotient overflows it.
_REMAINDER = """{
    .reg .f64 r, d, q; .reg .f32 size; .reg .pred p;
    cvt.f64.f32 r, $1; abs.f64 r, r; cvt.f64.f32 d, $2; abs.f64 d, d;
    setp.lt.f64 p, r, d; @p bra DONE;
    AGAIN: div.rz.f64 q, r, d; cvt.rzi.f64.f64 q, q; neg.f64 q, q; fma.rn.f64 r, q, d, r;
    setp.ge.f64 p, r, d; @p bra AGAIN;
    DONE: cvt.rn.f32.f64 size, r; copysign.f32 $0, $1, size;
}"""
# On floats. Each is rounded correctly and fused with no other, so a run has the CPU kernel's bits.
IN_PTX = {
    "mul": "mul.rn.f32 $0, $1, $2;",
    "fma": "fma.rn.f32 $0, $1, $2, $3;",
    "div": "div.rn.f32 $0, $1, $2;",
    "rem": _REMAINDER,
    "sqrt": "sqrt.rn.f32 $0, $1;",
    "max": "max.NaN.f32 $0, $1, $2;",
    "min": "min.NaN.f32 $0, $1, $2;",
    "floor": "cvt.rmi.f32.f32 $0, $1;",
    "ceil": "cvt.rpi.f32.f32 $0, $1;",
    "round_even": "cvt.rni.f32.f32 $0, $1;",
}
# On floats too: the functions of CUDA's maths library, by their names in MLIR.
IN_MLIR = {op: op for op in (*LIBRARY, "round")} | {"pow": "powf"}
