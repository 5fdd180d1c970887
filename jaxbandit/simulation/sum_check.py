"""Noticing that a sum in a user's state has grown too large for float32 to add to it.

The test is to feed the state some rewards twice: as it is, and with that sum set to 0, where
float32 has all its precision. The sum should grow by the same amount. A compensated one does.
"""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxbandit.component import has_own_method, in_32_bits
from jaxbandit.engines.feedback import Pull, updated
from jaxbandit.engines.hardware import host_device
from jaxbandit.engines.traced import standard_settings
from jaxbandit.engines.users_code import as_version
from jaxbandit.policies import Policy
from jaxbandit.policies.guards import unguarded
from jaxbandit.simulation.law_check import rewards_of

FIRST_ROUND = 2**17  # before it, rounding takes under half of the tolerance from each term
_REWARDS = 2**12
_MOST_RUNS = 4
_TOLERANCE = 0.01
_FIRST_REWARDS = 8


def outgrown_sums(block: Any) -> Iterator[tuple[int, str]]:
    """The row of each such run in a block, and the cause.

    It looks at the runs in which some part of the state is largest.
    """
    job, traced = block.job, block.job.traced
    if not has_own_method(job.cells[0].policy, "update"):
        return
    carry = jax.device_get(block.carry)
    sizes = (abs(x).reshape(-1, x.shape[-1]).max(0) for x in carry.state if x.dtype == np.float32)
    for row in sorted({int(np.nan_to_num(size).argmax()) for size in sizes})[:_MOST_RUNS]:
        cell = job.cells[block.cells[row]]
        own = jax.tree.map(lambda x, row=row: x[..., row], carry)
        arm, policy = own.pulls.argmax(), in_32_bits(cell.policy)
        with standard_settings(), as_version(traced.version), jax.default_device(host_device()):
            entries = np.full(_REWARDS, arm), np.arange(_REWARDS)
            rewards = rewards_of(cell.periods[block.stretch], *entries, block.runs[row])
            rewards = np.resize(rewards[np.isfinite(rewards)], _REWARDS)  # a tape may be shorter
            fresh = policy.init(job.num_arms, np.int32(job.settings.horizon))
            state = jax.device_get(traced.filled(own).state.shown)
            causes = list(_outgrown(policy, fresh, state, arm, rewards, block.t))
        yield from ((row, cause) for cause in causes)


def _outgrown(
    policy: Policy, fresh: Any, state: Any, arm: int, rewards: np.ndarray, t: int
) -> Iterator[str]:
    """Each part of one run's state after round `t` that loses what is added to it, in words."""

    def growth(start: Any, k: int, value: np.ndarray, count: int) -> np.ndarray:
        leaves, layout = jax.tree.flatten(start)
        leaves[k] = value.astype(np.float32)
        after = _fed(policy, layout.unflatten(leaves), np.int32(arm), rewards, np.int32(count))
        return np.asarray(jax.tree.leaves(after)[k], np.float64) - leaves[k]

    for k, (path, now) in enumerate(jax.tree.leaves_with_path(state)):
        if now.dtype != np.float32 or not now.any():
            continue
        # A sum grows alike from any start. A running mean does not, while it is young.
        early = growth(fresh, k, 0 * now, _FIRST_REWARDS)
        is_sum = np.isclose(growth(fresh, k, early, _FIRST_REWARDS), early, rtol=1e-4, atol=0)
        if not (is_sum := is_sum & (early != 0)).any():
            continue
        due = growth(state, k, np.where(is_sum, 0, now), _REWARDS)
        lost = abs(growth(state, k, now, _REWARDS) - due) - 2 * np.spacing(abs(now))
        matters = (lost > _TOLERANCE * abs(due)) & (lost * t / _REWARDS > _TOLERANCE * abs(now))
        if (is_sum & matters).any():
            value = now[is_sum & matters][0]
            yield (
                f"state{jax.tree_util.keystr(path)} has reached {value:,.0f}, where float32 moves "
                f"in steps of {np.spacing(abs(value)):g} and loses what is added to it. Keep a "
                "count in int32. Keep a sum with a second number, as Kahan did: term = reward - "
                "excess; new = total + term; excess = (new - total) - term. An IndexPolicy has "
                "both already."
            )


@jax.jit
@unguarded()
def _fed(policy: Policy, state: Any, arm: jax.Array, rewards: jax.Array, count: jax.Array) -> Any:
    prob = np.float32(1) if policy._needs_prob else None

    def feed(k: jax.Array, state: Any) -> Any:
        return updated(policy, state, Pull(arm, rewards[k], prob))

    return lax.fori_loop(0, count, feed, state)
