"""Complaints that cost nothing in ordinary traced code, and that `checkify` reports.

`checkify.debug_check` would do the same, but it has an effect, and that takes any jitted function
around it off JAX's fast path: each call then costs ten times as much to dispatch.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import checkify as rules
from jax.experimental import checkify
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir


def complain(faults: dict[str, Any]) -> list[jax.Array]:
    """The same flags. One of them must be used, or JAX drops the complaint."""
    bits = sum(jnp.any(fault).astype(np.int32) << k for k, fault in enumerate(faults.values()))
    bits = _complaint.bind(bits, messages=tuple(faults))
    return [bits & (1 << k) != 0 for k in range(len(faults))]


def _check(bits: jax.Array, messages: tuple[str, ...]) -> jax.Array:
    for k, message in enumerate(messages):
        checkify.check(jnp.all(bits & (1 << k) == 0), message)
    return bits


def _under_checkify(*arguments: Any, messages: tuple[str, ...]) -> Any:
    *context, error, enabled, bits = arguments  # later versions of jax pass a context
    checks = jax.make_jaxpr(functools.partial(_check, messages=messages))(bits)
    return rules.checkify_jaxpr(*context, checks, enabled, error, bits)[0], bits


_complaint = Primitive("jaxbandit_complaint")
_complaint.def_impl(lambda bits, **_: bits)
_complaint.def_abstract_eval(lambda bits, **_: bits)
mlir.register_lowering(_complaint, lambda context, bits, **_: [bits])
batching.defvectorized(_complaint)
rules.error_checks[_complaint] = _under_checkify
