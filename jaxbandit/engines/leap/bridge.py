"""The leap engine's tape: each arm's summed noise is a Brownian path, refined by halving."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit.random import Words, threefry

LEVELS = 50  # the root spans 2^50 pulls whatever the horizon, so that no horizon changes a reward
ROOT = 2**LEVELS
_ARM_SHIFT = LEVELS + 1 - 32  # a node's address is its arm, above the 51 bits of its position


def at_root(key: Words, arm: jax.Array) -> jax.Array:
    return _normal(key, arm, jnp.asarray(ROOT)) * ROOT**0.5


def halfway(
    key: Words, arm: jax.Array, start: jax.Array, length: jax.Array, ends: tuple[jax.Array, ...]
) -> jax.Array:
    """The path at start + length / 2, given its values at the two ends of that node."""
    noise = _normal(key, arm, start + length // 2)
    return (ends[0] + ends[1] + noise * jnp.sqrt(length.astype(np.float64))) / 2


def _normal(key: Words, arm: jax.Array, position: jax.Array) -> jax.Array:
    """By inversion from 53 bits, which reaches 8.3 in size."""
    high = (arm.astype(np.int64) << _ARM_SHIFT) | (position >> 32)
    words = threefry(key, (high.astype(np.uint32), position.astype(np.uint32)))
    odd = (words[0].astype(np.int64) << 22) | (words[1].astype(np.int64) >> 10) | 1
    return lax.erf_inv((odd - 2**53).astype(np.float64) * 2.0**-53) * 2**0.5
