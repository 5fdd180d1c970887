"""A hash of what traced code computes. Names, comments and the order of lines do not count."""

import hashlib
import re
import uuid
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from jaxbandit.engines.jaxprs import interpret


def of_jaxpr(closed: Any) -> str:
    inputs = getattr(closed, "jaxpr", closed).invars
    arguments = [combined(k, variable.aval.str_short()) for k, variable in enumerate(inputs)]
    return combined(*interpret(closed, arguments, of_array, _of_equation))


def of_array(value: Any) -> str:
    is_key = isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
    array = np.asarray(jax.random.key_data(value) if is_key else value)
    return combined(array.dtype, array.shape, hashlib.sha256(array.tobytes()).hexdigest())


def _of_equation(equation: JaxprEqn, arguments: list[str]) -> list[str]:
    name = equation.primitive.name
    if name == "jit":
        return interpret(equation.params["jaxpr"], arguments, of_array, _of_equation)
    if name in ("pure_callback", "io_callback"):
        name = uuid.uuid4().hex  # there is no telling whether Python code has changed
    params = [(key, _of_param(value)) for key, value in sorted(equation.params.items())]
    whole = combined(name, params, *arguments)
    return [combined(whole, k) for k in range(len(equation.outvars))]


def _of_param(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_of_param, value))
    if isinstance(value, Jaxpr | ClosedJaxpr):
        return of_jaxpr(value)
    if isinstance(value, np.ndarray):
        return of_array(value)
    return re.sub(r"0x[0-9a-f]+| at \S+\.py:\d+", "", str(value))  # less addresses and lines


def combined(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
