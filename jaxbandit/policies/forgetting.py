"""Upper confidence bounds that forget, for arms whose means change.

Both are after Garivier and Moulines (2011), with UCB's sigma in place of their constants.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxbandit import checks
from jaxbandit.component import static
from jaxbandit.errors import InputError
from jaxbandit.policies.argmax import NO_ARM
from jaxbandit.policies.index import ScoringPolicy
from jaxbandit.policies.policy import Estimates
from jaxbandit.policies.statistics import compensated_add, entry, exists, with_entry

MAX_WINDOW = 10**7


class Window(NamedTuple):
    arms: jax.Array  # [window] int32: a ring of the latest pulls, -1 where there is none yet
    rewards: jax.Array  # [window]
    slot: jax.Array  # [] int32: the next to be written
    oldest_arm: jax.Array  # [] int32: in that slot. Read before the write, the ring would be copied
    oldest_reward: jax.Array  # []
    count: jax.Array  # [arms] int32: in the window
    total: jax.Array  # [arms] in the window
    total_excess: jax.Array  # [arms] what rounding has added to that
    lap: jax.Array  # [arms] the total since slot 0, which replaces `total` before that can drift
    lap_excess: jax.Array  # [arms]


class SlidingWindowUCB(ScoringPolicy):
    """UCB on the last `window` rounds: mean + sigma sqrt(2 log min(t, window) / N).

    The paper's bonus B sqrt(xi log min(t, window) / N) is that of sigma = B sqrt(xi / 2). An arm
    with no pull in the window scores +inf again.
    """

    window: int = static()
    sigma: float = 1.0

    def init(self, num_arms: int, horizon: ArrayLike | None = None) -> Window:
        if self.window <= checks.num_arms(num_arms):
            raise InputError(
                f"window must exceed the {num_arms} arms, or they are only ever pulled in turn."
            )
        arms, rewards = jnp.full(self.window, NO_ARM), jnp.zeros(self.window, np.float32)
        slot, count = jnp.zeros((), np.int32), jnp.zeros(num_arms, np.int32)
        sums = jnp.zeros((4, num_arms), np.float32)
        return Window(arms, rewards, slot, arms[0], rewards[0], count, *sums)

    def scores(self, state: Window) -> jax.Array:
        rounds = jnp.minimum(state.count.sum(dtype=np.int32) + 1, self.window)
        return _index(self.estimates(state).value, state.count, rounds, self.sigma)

    def update(
        self, state: Window, arm: ArrayLike, reward: ArrayLike, prob: ArrayLike | None = None
    ) -> Window:
        arm, reward = jnp.asarray(arm, np.int32), jnp.asarray(reward, np.float32)
        real, each_arm = exists(arm, len(state.count)), jnp.arange(len(state.count), dtype=np.int32)
        enters, leaves = each_arm == arm, real & (each_arm == state.oldest_arm)
        count = state.count + enters.astype(np.int32) - leaves.astype(np.int32)
        sums = _add_where(leaves, (state.total, state.total_excess), -state.oldest_reward)
        sums = _add_where(enters, [jnp.where(count > 0, x, 0) for x in sums], reward)
        lap = _add_where(enters, (state.lap, state.lap_excess), reward)

        at = jnp.where(real, state.slot, -1)
        arms, rewards = with_entry(state.arms, at, arm), with_entry(state.rewards, at, reward)
        lapped = at == self.window - 1
        slot = jnp.where(lapped, 0, state.slot + real.astype(np.int32))
        return Window(
            arms,
            rewards,
            slot,
            entry(arms, slot),
            entry(rewards, slot),
            count,
            *(jnp.where(lapped, new, old) for new, old in zip(lap, sums, strict=True)),
            *(jnp.where(lapped, 0, x) for x in lap),
        )

    def estimates(self, state: Window) -> Estimates:
        return Estimates(state.count, state.total / jnp.maximum(state.count, 1).astype(np.float32))

    def _rescaled(self, state: Window, shift: jax.Array, scale: jax.Array) -> Window:
        mean = (self.estimates(state).value - shift) / scale
        return state._replace(total=state.count.astype(np.float32) * mean)

    @property
    def _memory(self) -> int:
        return self.window

    def check(self) -> None:
        checks.whole("window", self.window, 2, MAX_WINDOW)
        checks.scale("sigma", self.sigma)


class Discounted(NamedTuple):
    count: jax.Array  # [arms] float32
    count_excess: jax.Array  # [arms] what rounding has added to that
    mean: jax.Array  # [arms] not a sum, which would underflow in an arm left alone
    mean_excess: jax.Array  # [arms]


class DiscountedUCB(ScoringPolicy):
    """UCB on discounted counts and means: mean + sigma sqrt(2 log(sum of N) / N).

    Each round multiplies the weight of every arm's earlier pulls by `discount`. The paper's bonus
    2 B sqrt(xi log(sum of N) / N) is that of sigma = B sqrt(2 xi).
    """

    discount: float
    sigma: float = 1.0

    def init(self, num_arms: int, horizon: ArrayLike | None = None) -> Discounted:
        return Discounted(*jnp.zeros((4, checks.num_arms(num_arms)), np.float32))

    def scores(self, state: Discounted) -> jax.Array:
        return _index(state.mean, state.count, jnp.maximum(state.count.sum(), 1), self.sigma)

    def update(
        self, state: Discounted, arm: ArrayLike, reward: ArrayLike, prob: ArrayLike | None = None
    ) -> Discounted:
        arm, reward = jnp.asarray(arm, np.int32), jnp.asarray(reward, np.float32)
        pulled = jnp.arange(len(state.count), dtype=np.int32) == arm
        change = pulled.astype(np.float32) - (1 - jnp.float32(self.discount)) * state.count
        counts = _add_where(exists(arm, len(pulled)), state[:2], change)
        counts = [jnp.where(counts[0] > 1e-30, x, 0) for x in counts]  # a forgotten arm is untried
        mean, excess = entry(state.mean, arm), entry(state.mean_excess, arm)
        means = compensated_add(mean, excess, (reward - mean) / entry(counts[0], arm))
        return Discounted(*counts, *map(with_entry, state[2:], (arm, arm), means))

    def estimates(self, state: Discounted) -> Estimates:
        return Estimates(state.count, state.mean)

    def _rescaled(self, state: Discounted, shift: jax.Array, scale: jax.Array) -> Discounted:
        return state._replace(mean=(state.mean - shift) / scale)

    @property
    def _memory(self) -> jax.Array:
        return 2 / (1 - jnp.float32(self.discount)) - 1

    def check(self) -> None:
        discount = self.discount
        resolved = ((discount >= 1e-3) & (discount <= 0.99999)) | (discount == 1)
        checks.require("discount", discount, resolved, "from 0.001 to 0.99999, or 1")
        checks.scale("sigma", self.sigma)


def _index(mean: jax.Array, count: jax.Array, rounds: jax.Array, sigma: float) -> jax.Array:
    width = jnp.float32(sigma) * jnp.sqrt(2 * jnp.log(rounds.astype(np.float32)))
    divisor = jnp.sqrt(jnp.where(count > 0, count, 1).astype(np.float32))
    return jnp.where(count == 0, jnp.inf, mean + width / divisor)


def _add_where(chosen: jax.Array, pair: Sequence[jax.Array], term: jax.Array) -> list[jax.Array]:
    """Add to the chosen entries of a compensated sum."""
    added = compensated_add(pair[0], pair[1], term)
    return [jnp.where(chosen, new, old) for new, old in zip(added, pair, strict=True)]
