"""What every policy's `select` and `update` do with bad input, where nothing can raise."""

import contextlib
import contextvars
import functools
import inspect
import math
from collections.abc import Callable, Generator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.component import is_built_in
from jaxbandit.errors import InputError
from jaxbandit.policies.argmax import NO_ARM
from jaxbandit.policies.complaints import complain
from jaxbandit.policies.statistics import exists

_guarding = contextvars.ContextVar("guarding", default=True)


@contextlib.contextmanager
def unguarded() -> Generator[None]:
    """For a caller that checks arms and rewards itself, as an engine's round does."""
    token = _guarding.set(False)
    try:
        yield
    finally:
        _guarding.reset(token)


def guarded(method: Callable[..., Any], guard: Callable[..., Any]) -> Callable[..., Any]:
    """`guard` gets the method, then its arguments in order, whatever they are named."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not _guarding.get():
            return method(*args, **kwargs)
        given = signature.bind(*args, **kwargs)
        return guard(functools.partial(method, **given.kwargs), *given.args)

    vars(call)["is_guarded"] = True
    return call


def guard_select(select: Callable[..., Any], policy: Any, key: Any, state: Any, *mask: Any) -> Any:
    with unguarded():
        arm = jnp.asarray(select(policy, key, state, *mask))
    return checked_arms(policy, arm, mask[0] if mask else None)


def checked_arms(policy: Any, arm: jax.Array, mask: Any) -> jax.Array:
    name = f"{type(policy).__name__}.select"
    empty = ~jnp.asarray(True if mask is None else mask, bool).any()
    _, failed = complain(
        {
            f"{name} has no arm to give, as the mask allows none.": empty,
            f"{name} gave -1, as a score is NaN.": ~empty & (arm == -1),
        }
    )
    return jnp.where(empty | (failed & (arm == -1)), -1, arm)


def guard_update(
    update: Callable[..., Any], policy: Any, state: Any, arm: Any, reward: Any, *rest: Any
) -> Any:
    arm, reward = jnp.asarray(arm), jnp.asarray(reward, np.float32)
    skip = _must_skip(policy, state, arm, reward, rest[0] if rest else None)
    pull = jnp.where(skip, NO_ARM, arm.astype(np.int32)), jnp.where(skip, 0, reward)
    after = update(policy, state, *pull, *rest)
    if is_built_in(policy) or jax.tree.map(np.shape, after) != jax.tree.map(np.shape, state):
        return after

    def kept(old: Any, new: Any) -> jax.Array:  # a user's update may not know that -1 is no arm
        return jnp.where(skip, jnp.asarray(old, jnp.result_type(new)), new)

    return jax.tree.map(kept, state, after)


def _must_skip(policy: Any, state: Any, arm: jax.Array, reward: jax.Array, prob: Any) -> jax.Array:
    name = f"{type(policy).__name__}.update"
    if arm.shape or reward.shape or np.shape(prob):
        raise InputError(f"{name} takes one arm and one reward. For arrays, use update_batch.")
    if jnp.issubdtype(arm.dtype, np.floating):
        raise InputError(f"{name} needs an integer arm, not {arm.dtype}. The arm comes first.")
    arm, num_arms = arm.astype(np.int32), count_arms(policy, state) or 2**31 - 1
    faults = {
        f"skipped an arm out of range: arms are 0 to {num_arms - 1}": ~exists(arm, num_arms),
        "skipped a NaN or infinite reward": ~jnp.isfinite(reward),
    }
    if prob is not None and policy._needs_prob:
        chance = jnp.asarray(prob, np.float32)
        faults["skipped a prob that is not above 0 and at most 1"] = ~(
            (chance > 0) & (chance < 1.001)
        )
    skipping, (low, high) = len(faults), policy.reward_range
    if (low, high) != (-math.inf, math.inf):
        outside = (reward < low) | (reward > high)
        faults[f"needs rewards from {low:g} to {high:g}. Try Normalized"] = outside
    flags = complain({f"{name} {text}.": (arm != NO_ARM) & x for text, x in faults.items()})
    return functools.reduce(jnp.logical_or, flags[:skipping], arm == NO_ARM)


def count_arms(policy: Any, state: Any) -> int | None:
    """The one number of arms for which `init` gives a state of these shapes, if there is one."""
    leaves, layout = jax.tree.flatten(policy)
    likes = tuple(jax.ShapeDtypeStruct(np.shape(x), jnp.result_type(x)) for x in leaves)
    return _count_arms(layout, likes, _shapes(state))


@functools.lru_cache(maxsize=1024)
def _count_arms(layout: Any, likes: Any, shapes: tuple[tuple[int, ...], ...]) -> int | None:
    def fits(num_arms: int) -> bool:
        try:
            fresh = jax.eval_shape(lambda policy: policy.init(num_arms, 1), layout.unflatten(likes))
        except Exception:  # a policy may refuse a number of arms in any way
            return False
        return _shapes(fresh) == shapes

    lengths = sorted({length for shape in shapes for length in shape})
    return next((length for length in lengths if fits(length) and not fits(length + 1)), None)


def _shapes(state: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(map(np.shape, jax.tree.leaves(state)))
