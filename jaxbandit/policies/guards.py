"""What every policy's `select` and `update` do with bad input, where nothing can raise."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Generator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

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


def guard_select(select: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(select)
    def guarded(policy: Any, key: jax.Array, state: Any, *args: Any, **kwargs: Any) -> Any:
        if not _guarding.get():
            return select(policy, key, state, *args, **kwargs)
        with unguarded():
            arm = jnp.asarray(select(policy, key, state, *args, **kwargs))
        mask, name = args[0] if args else kwargs.get("mask"), type(policy).__name__
        empty = np.False_ if mask is None else ~jnp.asarray(mask, bool).any()
        faults = {
            f"{name}.select has no arm to give, as the mask allows none.": empty,
            f"{name}.select gave -1, as a score is NaN.": ~empty & (arm == -1),
        }
        return jnp.where(complain(faults)[1], -1, arm)

    return guarded


def guard_update(update: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(update)
    def guarded(policy: Any, state: Any, arm: Any, reward: Any, *args: Any, **kwargs: Any) -> Any:
        if _guarding.get():
            prob = args[0] if args else kwargs.get("prob")
            arm, reward = _sound(policy, state, jnp.asarray(arm), jnp.asarray(reward), prob)
        with unguarded():
            return update(policy, state, arm, reward, *args, **kwargs)

    return guarded


def _sound(policy: Any, state: Any, arm: Any, reward: Any, prob: Any) -> tuple[Any, Any]:
    """The pull in 32 bits, or arm -1 and a reward of 0 if it would corrupt the state."""
    name = f"{type(policy).__name__}.update"
    if arm.shape or reward.shape or np.shape(prob):
        raise InputError(f"{name} takes one arm and one reward. For arrays, use update_batch.")
    if not jnp.issubdtype(arm.dtype, np.integer):
        raise InputError(f"{name} needs an integer arm, not {arm.dtype}. The arm comes first.")
    arm, reward = arm.astype(np.int32), reward.astype(np.float32)
    num_arms, (low, high) = count_arms(policy, state) or 2**31 - 1, policy.reward_range
    chance = jnp.asarray(prob if prob is not None and policy.needs_prob else 1, np.float32)
    faults = {
        f"skipped an arm out of range: arms are 0 to {num_arms - 1}": ~exists(arm, num_arms),
        "skipped a NaN or infinite reward": ~jnp.isfinite(reward),
        "skipped a prob that is NaN or negative": ~(chance >= 0),
        f"needs rewards from {low:g} to {high:g}. Try Normalized": (reward < low) | (reward > high),
    }
    real = arm != NO_ARM
    no_such_arm, no_reward, no_prob, _ = complain(
        {f"{name} {message}.": real & fault for message, fault in faults.items()}
    )
    skip = ~real | no_such_arm | no_reward | no_prob
    return jnp.where(skip, NO_ARM, arm), jnp.where(skip, 0, reward)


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
