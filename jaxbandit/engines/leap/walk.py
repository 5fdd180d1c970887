"""A batch of runs, each going down its leader's tree until it finds a node that is safe to skip."""

import functools
import types
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit import random
from jaxbandit.engines.leap import bridge
from jaxbandit.policies.argmax import NO_ARM

SAFETY = 38.0  # a leap goes wrong with chance below exp(-38), or 3.2e-17
MAX_STEPS = 10**8  # for a run, which therefore goes wrong with chance below 3.2e-9
_ROUNDING = 2.0**-50  # of an index, as a share of its terms


class Problem(NamedTuple):
    """Runs are on the last axis of each array, the policy's too."""

    policy: Any
    gaps: jax.Array  # [arms, runs] the means are minus these
    std: jax.Array  # [arms, runs]
    horizon: jax.Array  # [runs] float64
    tape_key: random.Words
    policy_key: random.Words


class Walk(NamedTuple):
    pulls: jax.Array  # [arms, runs] int64
    path: jax.Array  # [arms, runs] the sum of the noise in those pulls, in units of std
    length: jax.Array  # [arms, runs] int64: of the node that starts there, and has not been halved
    ahead: jax.Array  # [arms, levels, runs] the path at later positions, by their trailing zeros
    mean: jax.Array  # [arms, runs] of the rewards so far; infinite before the first
    width: jax.Array  # [arms, runs] 1 / sqrt(pulls)
    done: jax.Array  # [runs] int64: rounds
    arm: jax.Array  # [runs] int32: the last one pulled
    steps: jax.Array  # [runs] int64


@jax.jit
def start(problem: Problem) -> Walk:
    arms, runs = shape = problem.gaps.shape
    roots = jax.vmap(bridge.at_root, (None, 0))(problem.tape_key, jnp.arange(arms))
    ahead = jnp.zeros((arms, bridge.LEVELS + 1, runs)).at[:, bridge.LEVELS].set(roots)
    zeros, none = jnp.zeros(shape, np.float64), jnp.zeros(runs, np.int64)
    pulls, length = (jnp.full(shape, value, np.int64) for value in (0, bridge.ROOT))
    return Walk(
        pulls, zeros, length, ahead, zeros + jnp.inf, zeros, none, jnp.full(runs, NO_ARM), none
    )


@functools.partial(jax.jit, static_argnames="is_safe")
def advance(problem: Problem, walk: Walk, stops: jax.Array, steps: int, is_safe: Any) -> Walk:
    """Take each run toward its own stop, in at most this many steps."""

    def again(carry: tuple[int, Walk]) -> tuple[int, Walk]:
        return carry[0] + 1, _step(problem, carry[1], stops, is_safe)

    def going(carry: tuple[int, Walk]) -> jax.Array:
        return (carry[0] < steps) & (carry[1].done < stops).any()

    return lax.while_loop(going, again, (0, walk))[1]


def is_safe(first: jax.Array, last: jax.Array, variance: jax.Array) -> jax.Array:
    """Whether a bridge from `first` to `last`, of this variance in all, stays above 0."""
    return (first > 0) & (last > 0) & (2 * first * last > SAFETY * variance)


def _step(problem: Problem, walk: Walk, stops: jax.Array, is_safe: Any) -> Walk:
    runs, t = jnp.arange(len(stops)), walk.done + 1
    now = bonus(problem.policy, t, problem.horizon)
    arm = _leader(problem, walk.mean + now * walk.width, t)
    leads = jnp.arange(len(walk.pulls), dtype=np.int32)[:, None] == arm
    pulls, path, length, gap, std = (
        x[arm, runs] for x in (walk.pulls, walk.path, walk.length, problem.gaps, problem.std)
    )
    end = pulls + length
    path_at_end = walk.ahead[arm, _trailing_zeros(end), runs]

    # Until the node's last round no rival passes `bar`, and the leader's bonus only grows.
    bonuses = bonus(problem.policy, walk.done + length, problem.horizon) * walk.width
    rivals = walk.mean + bonuses + _ROUNDING * (jnp.abs(walk.mean) + bonuses)
    bar = jnp.where(leads, -jnp.inf, rivals).max(axis=0) + gap * (1 + _ROUNDING)

    def room(count: jax.Array, path: jax.Array) -> jax.Array:
        """How far the leader's reward sum may fall before its index meets the bar."""
        return std * path + now * jnp.sqrt(count) - bar * count

    count = end.astype(np.float64)
    safe = is_safe(
        room(pulls.astype(np.float64), path),
        room(count, path_at_end),
        std**2 * length.astype(np.float64),
    )
    going = walk.done < stops
    takes = going & ((length == 1) | (safe & (walk.done + length <= stops)))
    halves = going & ~takes

    middle = bridge.halfway(problem.tape_key, arm, pulls, length, (path, path_at_end))
    level = jnp.where(halves, _trailing_zeros(length) - 1, bridge.LEVELS + 1)
    taken = leads & takes
    return Walk(
        jnp.where(taken, end, walk.pulls),
        jnp.where(taken, path_at_end, walk.path),
        jnp.where(leads & going, jnp.where(takes, end & -end, length // 2), walk.length),
        walk.ahead.at[arm, level, runs].set(middle, mode="drop", unique_indices=True),
        jnp.where(taken, std * path_at_end / count - gap, walk.mean),
        jnp.where(taken, 1 / jnp.sqrt(count), walk.width),
        walk.done + jnp.where(takes, length, 0),
        jnp.where(takes, arm, walk.arm),
        walk.steps + going.astype(np.int64),
    )


def bonus(policy: Any, t: Any, horizon: Any) -> jax.Array:
    """In round t, of an arm with one pull. With N pulls it is this over sqrt(N)."""
    stats = types.SimpleNamespace(mean=0, count=1, t=t.astype(np.float64), horizon=horizon)
    return policy.index(stats)


def _leader(problem: Problem, index: jax.Array, t: jax.Array) -> jax.Array:
    leaders = index == index.max(axis=0, keepdims=True)

    def at_random() -> jax.Array:
        seen = jnp.cumsum(leaders, axis=0, dtype=np.int32)
        bits = random.threefry(
            problem.policy_key, ((t >> 32).astype(np.uint32), t.astype(np.uint32))
        )
        return jnp.sum(seen <= random.below(bits, seen[-1])[None], axis=0, dtype=np.int32)

    def first() -> jax.Array:
        arms = jnp.arange(len(index), dtype=np.int32)[:, None]
        return jnp.where(leaders, arms, len(index)).min(axis=0)

    if problem.policy.ties == "first":
        return first()
    return lax.cond(leaders.sum() > len(t), at_random, first)


def _trailing_zeros(number: jax.Array) -> jax.Array:
    return lax.population_count(~number & (number - 1))
