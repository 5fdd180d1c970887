"""A small neural network, tuned on a prior over bandits, against UCB and Thompson sampling."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import SEED, panels, size

import jaxbandit as jb

HORIZON, STEPS, HIDDEN = size(100, 20), size(200, 3), 16


class Record(NamedTuple):
    pulls: jax.Array
    wins: jax.Array


class Network(jb.Policy):
    """Scores each arm by one network of its record, and draws from the softmax of the scores."""

    weights: Any

    def init(self, num_arms: int, horizon: Any = None) -> Record:
        return Record(jnp.zeros(num_arms), jnp.zeros(num_arms))

    def probs(self, state: Record, mask: Any = None) -> jax.Array:
        mean, width = (state.wins + 1) / (state.pulls + 2), 1 / jnp.sqrt(state.pulls + 1)
        elapsed = jnp.full_like(mean, state.pulls.sum() / HORIZON)
        features = jnp.stack([4 * mean - 2, 2 * width, 2 * elapsed, jnp.ones_like(mean)], axis=1)
        hidden = jnp.tanh(features @ self.weights["in"])
        return jax.nn.softmax(4 * hidden @ self.weights["out"], where=mask)

    def select(self, key: jax.Array, state: Record, mask: Any = None) -> jax.Array:
        chances = self.probs(state, mask)
        return jnp.where(chances.any(), jax.random.categorical(key, jnp.log(chances)), -1)

    def update(self, state: Record, arm: Any, reward: Any, prob: Any = None) -> Record:
        pulled = jax.nn.one_hot(arm, len(state.pulls))
        return Record(state.pulls + pulled, state.wins + pulled * reward)


prior = jb.RandomBernoulli(5)
first = {"in": np.random.default_rng(SEED).normal(0, 0.5, (4, HIDDEN)), "out": np.zeros(HIDDEN)}
settings = {"horizon": HORIZON, "seed": SEED}
adam = optax.adam(optax.cosine_decay_schedule(0.03, STEPS))
tuning = jb.tune(Network(first), prior, steps=STEPS, optimizer=adam, test_runs=100, **settings)

# The rivals get their best sigma on the same prior too. All are then judged on fresh runs.
runs, sigmas = size(20_000, 100), jb.logarithmic(0.02, 0.5, 12)
swept = jb.sweep(jb.UCB(sigmas), prior, runs=runs, **settings).mean_final_regret.isel(policy=0)
policies = {
    f"network of {5 * HIDDEN} weights": tuning.policy,
    "UCB, sigma 0.5": jb.UCB(0.5),
    f"UCB, best sigma ({swept.idxmin().item():.2g})": jb.UCB(swept.idxmin().item()),
    "Thompson sampling": jb.BetaThompson(),
}
results = jb.compare(policies, prior, runs=runs, first_run=10**6, **settings)

with panels(2) as (left, right):
    print(results)
    left.plot(np.arange(1, STEPS + 1), tuning.history, linewidth=1)
    left.set(xlabel="gradient step", ylabel="mean regret of the step's 500 runs", ylim=0)
    left.set_title("Training the network")
    results.plot(right, band="error")
