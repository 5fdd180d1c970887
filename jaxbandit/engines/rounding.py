"""Make XLA round on a GPU as the kernels do, and as it does on a CPU.

On a GPU it divides and takes roots approximately, so that 3/9 no longer ties with 1/3, and it fuses
no multiply-add. No option changes that, but float64 has the bits to get all three right.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn

from jaxbandit.engines.hardware import default_platform
from jaxbandit.engines.jaxprs import bind, interpret

_CONTROL = ("scan", "while", "cond")
_MOVES = ("broadcast_in_dim", "reshape", "squeeze", "slice", "transpose")


class _Value(NamedTuple):
    array: Any
    unrounded: Any = None  # if it is a product, that product in float64


def correctly_rounded(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, for use in traced code."""
    if default_platform() != "gpu":
        return function(*arguments)
    closed, results = jax.make_jaxpr(function, return_shape=True)(*arguments)
    return jax.tree.structure(results).unflatten(_evaluate(closed, *jax.tree.leaves(arguments)))


def _evaluate(closed: Any, *arrays: Any) -> list[Any]:
    return [x.array for x in interpret(closed, list(map(_Value, arrays)), _Value, _apply)]


def _apply(equation: JaxprEqn, arguments: list[_Value]) -> list[_Value]:
    name, arrays = equation.primitive.name, [argument.array for argument in arguments]
    if name == "jit":
        return interpret(equation.params["jaxpr"], arguments, _Value, _apply)
    if name in _CONTROL:
        params = {key: _rewritten(value) for key, value in equation.params.items()}
        return list(map(_Value, bind(equation.replace(params=params), *arrays)))

    results = bind(equation, *arrays)
    if not results or getattr(results[0], "dtype", None) != np.float32:
        return list(map(_Value, results))
    if name in _MOVES and arguments[0].unrounded is not None:
        return [_Value(*results, *bind(equation, arguments[0].unrounded))]
    if name in ("mul", "square") or (name == "integer_pow" and equation.params["y"] == 2):
        return [_Value(*results, lax.mul(_wide(arrays[0]), _wide(arrays[-1])))]
    # Doubling hides from LLVM that float32, which it would do approximately, is wide enough.
    if name == "div":
        return [_narrow(lax.div(*(_twice(_wide(x)) for x in arrays)))]
    if name == "sqrt":
        return [_Value(_narrow(lax.sqrt(_twice(_twice(_wide(*arrays))))).array * np.float32(0.5))]
    for product, term in (arguments, arguments[::-1]) if name == "add" else ():
        if product.unrounded is not None:
            return [_narrow(lax.add(product.unrounded, _wide(term.array)))]
    return list(map(_Value, results))


def _rewritten(param: Any) -> Any:
    if type(param) is tuple:
        return tuple(map(_rewritten, param))
    if not isinstance(param, ClosedJaxpr):
        return param
    return jax.make_jaxpr(functools.partial(_evaluate, param))(*param.in_avals)


def _wide(x: Any) -> jax.Array:
    with jax.enable_x64(True):
        return lax.convert_element_type(x, np.float64)


def _narrow(x: jax.Array) -> _Value:
    """XLA would drop a bare conversion to float32 that is followed by one back."""
    return _Value(lax.reduce_precision(lax.convert_element_type(x, np.float32), 8, 23))


def _twice(x: jax.Array) -> jax.Array:
    return lax.add(x, x)
