"""Policies that assume nothing of the rewards but that they lie in [0, 1].

Dividing by a chance amplifies any rounding in it, until two runs part ways. So that engines agree,
chances here use one exp, one order of summation, and no quotient that a compiler would rearrange.
"""

import abc
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxbandit import checks
from jaxbandit.policies.argmax import allowed_arms, sample
from jaxbandit.policies.chances import in_pairs, normalised
from jaxbandit.policies.index import HistoryPolicy
from jaxbandit.policies.policy import UNIT, Estimates
from jaxbandit.policies.statistics import History, Stats, entry, record
from jaxbandit.random.polynomials import exp, rounded


class ImportanceWeighted(HistoryPolicy):
    """Draws arms by their estimated losses L, held in `state.total`. A pull adds (1 - r) / prob."""

    reward_range = UNIT
    needs_prob = True

    @abc.abstractmethod
    def weights(self, excess_loss: jax.Array, stats: Stats) -> jax.Array:
        """Each arm's chance, up to a factor, from L - min L. That is infinite for a masked arm."""

    def probs(self, state: History, mask: ArrayLike | None = None) -> jax.Array:
        """Each arm's chance of being selected."""
        loss = jnp.where(allowed_arms(mask, len(state.total)), state.total, jnp.inf)
        return normalised(self.weights(loss - loss.min(), Stats(state)), mask)

    def select(self, key: jax.Array, state: History, mask: ArrayLike | None = None) -> jax.Array:
        return sample(key, self.probs(state, mask), mask)

    def update(
        self, state: History, arm: ArrayLike, reward: ArrayLike, prob: ArrayLike | None = None
    ) -> History:
        """Give `prob` if the arm was selected under a mask, or from an earlier state."""
        prob = entry(self.probs(state), jnp.asarray(arm)) if prob is None else prob
        loss = 1 - jnp.asarray(reward, np.float32)
        # The floor keeps L finite when an arm that had no chance is pulled all the same.
        return record(state, arm, loss / jnp.maximum(jnp.asarray(prob, np.float32), 1e-18))

    def estimates(self, state: History) -> Estimates:
        return Estimates(state.count, -state.total)


class Exp3(ImportanceWeighted):
    """Exp3: chances softmax(-eta L), for estimated losses L.

    This is Lattimore and Szepesvari's form, with no uniform play mixed in. By default
    eta = sqrt(2 log K / (n K)) for horizon n, or with t for n if `init` is given no horizon.
    """

    eta: float | None = None

    def weights(self, excess_loss: jax.Array, stats: Stats) -> jax.Array:
        arms, n = len(excess_loss), jnp.where(stats.horizon > 0, stats.horizon, stats.t)
        eta = jnp.sqrt(2 * math.log(arms) / arms * (1 / n)) if self.eta is None else self.eta
        return exp(-jnp.float32(eta) * excess_loss)

    def check(self) -> None:
        if self.eta is not None:
            checks.require("eta", self.eta, self.eta > 0, "above 0")


class TsallisINF(ImportanceWeighted):
    """Tsallis-INF: chances 4 / (eta (L - x))^2, with the x that makes them sum to 1.

    After Zimmert and Seldin (2021), with power 1/2, plain importance weights and eta = 2 / sqrt(t).
    """

    def weights(self, excess_loss: jax.Array, stats: Stats) -> jax.Array:
        z, shift = rounded(excess_loss * jnp.sqrt(1 / stats.t)), 1.0
        # Newton's method on (sum of chances)^(-1/2), which is concave and nearly linear.
        for _ in range(2 + math.ceil(math.log2(len(z)) / 3)):
            total, slope = in_pairs(1 / (z + shift) ** 2), in_pairs(1 / (z + shift) ** 3)
            shift += total * (jnp.sqrt(total) - 1) / slope
        return 1 / (z + shift) ** 2
