"""What PTX's instructions compute, on NumPy arrays with an entry for each thread.

Anything that hardware may approximate, or that the assembler may round otherwise, is refused.
"""

import ctypes
import ctypes.util

import numpy as np

DTYPES = {
    "pred": np.dtype(bool),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (32, 64)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (16, 32, 64)},
    **{f"{kind}{bits}": np.dtype(f"uint{bits}") for kind in "ub" for bits in (16, 32, 64)},
}
_MUST_NAME_ROUNDING = ("add", "sub", "mul", "div", "rcp", "sqrt", "fma")
_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_ORDERS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal,
           "gt": np.greater, "ge": np.greater_equal}  # fmt: skip
_NAN = np.uint32(0x7FFFFFFF).view(np.float32)  # the only one that a GPU computes
_libm_fma = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)(
    ("fma", ctypes.CDLL(ctypes.util.find_library("m")))
)


def signature(name, flags):
    """The types of the result and of the arguments. The last of these repeats."""
    own = flags[-1]
    special = {
        "cvt": flags[-2:],
        "setp": ["pred", own],
        "selp": [own, own, own, "pred"],
        "shl": [own, own, "u32"],
        "shr": [own, own, "u32"],
    }
    return special.get(name, [own[0] + "64" if "wide" in flags else own, own])


def compute(name, flags, *arguments):
    is_float = flags[-1][0] == "f"
    if is_float and name in _MUST_NAME_ROUNDING and "rn" not in flags:
        raise NotImplementedError(f"{name}.{'.'.join(flags)} need not round as the CPU does")
    if "ftz" in flags:
        arguments = map(_flushed, arguments)
    result = _PLAIN[name](*arguments) if name in _PLAIN else _FLAGGED[name](flags, *arguments)
    if result.dtype == np.float32 and name not in ("mov", "selp", "copysign"):
        result = np.where(np.isnan(result), _NAN, result)
    return _flushed(result) if "ftz" in flags else result


def _flushed(x):
    if x.dtype != np.float32:
        return x
    return np.where(abs(x) < np.finfo(np.float32).tiny, np.copysign(np.float32(0), x), x)


def _fma(a, b, c):
    if a.dtype == np.float64:
        return np.array(list(map(_libm_fma, a, b, c)))
    # The product is exact in float64. Rounding the sum to odd keeps the second rounding right.
    product, term = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + term
    taken = total - product
    error = (product - (total - taken)) + (term - taken)
    nudge = np.isfinite(total) & (error != 0) & (total.view(np.int64) % 2 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total).astype(a.dtype)


def _multiply(flags, a, b):
    if a.dtype.kind == "f" or "lo" in flags:
        return a * b
    assert a.itemsize == 4
    whole = a.astype(f"{a.dtype.kind}8") * b
    return whole if "wide" in flags else (whole >> 32).astype(a.dtype)


def _divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - _remainder(a, b)) // b


def _remainder(a, b):
    assert b.all(), "an integer is divided by 0"
    return np.fmod(a, b)


def _extreme(flags, a, b, beats):
    """NaN loses unless the instruction says otherwise, and -0 is below 0."""
    chosen = np.where(beats(a, b) | ((a == b) & beats(np.signbit(b), np.signbit(a))), a, b)
    if "NaN" in flags:
        return np.where(a != a, a, chosen)
    return np.where(b != b, a, chosen)


def _compare(flags, a, b):
    test, unordered = flags[0], (a != a) | (b != b)
    if test in ("nan", "num"):
        return unordered == (test == "nan")
    return np.where(unordered, test.endswith("u"), _ORDERS[test[:2]](a, b))


def _convert(flags, x):
    to = DTYPES[flags[-2]]
    assert {*flags[:-2]} <= {"rn", "ftz", *_TO_WHOLE}, flags
    if flags[0] in _TO_WHOLE:
        x = _TO_WHOLE[flags[0]](x)
    if x.dtype.kind == "f" and to.kind != "f":
        x = np.nan_to_num(x.astype(np.float64)).clip(np.iinfo(to).min, np.iinfo(to).max)
    return x.astype(to)


def _funnel_shift(flags, low, high, by):
    assert "wrap" in flags
    both, by = high.astype(np.uint64) << 32 | low, by % 32
    return (both << by >> 32 if "l" in flags else both >> by).astype(np.uint32)


_PLAIN = {
    "mov": lambda x: x,
    "add": np.add,
    "sub": np.subtract,
    "div": _divide,
    "rem": _remainder,
    "fma": _fma,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "neg": np.negative,
    "abs": np.abs,
    "copysign": lambda sign, size: np.copysign(size, sign),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": lambda x, by: x << by.clip(max=64).astype(x.dtype),
    "shr": lambda x, by: x >> by.clip(max=64).astype(x.dtype),
    "selp": lambda a, b, flag: np.where(flag, a, b),
}
_FLAGGED = {
    "mul": _multiply,
    "max": lambda flags, a, b: _extreme(flags, a, b, np.greater),
    "min": lambda flags, a, b: _extreme(flags, a, b, np.less),
    "setp": _compare,
    "cvt": _convert,
    "shf": _funnel_shift,
}
