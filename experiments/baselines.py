"""What one would write without jaxbandit: UCB on unit Gaussian arms, and others on Bernoulli arms.

All give ties to the first arm, keep plain sums, and return the final pulls, [runs, arms].
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np


def numpy_ucb(means: np.ndarray, horizon: int, runs: int) -> np.ndarray:
    """A loop over rounds, vectorised over runs, that recomputes only the pulled arm's entries."""
    rng = np.random.default_rng(0)
    pulls, sums, averages, widths = np.zeros((4, runs * len(means)))
    index = np.empty((runs, len(means)))
    row_starts = np.arange(runs) * len(means)
    for t in range(1, horizon + 1):
        if t <= len(means):
            arms = np.full(runs, t - 1)
        else:
            np.multiply(widths, np.sqrt(2 * np.log(1 + t * np.log(t) ** 2)), out=index.ravel())
            index += averages.reshape(index.shape)
            arms = index.argmax(axis=1)
        pulled = row_starts + arms
        pulls[pulled] = count = pulls[pulled] + 1
        sums[pulled] = total = sums[pulled] + means[arms] + rng.standard_normal(runs)
        averages[pulled] = total / count
        widths[pulled] = 1 / np.sqrt(count)
    return pulls.reshape(index.shape)


def numpy_kl_ucb(means: np.ndarray, horizon: int, runs: int) -> np.ndarray:
    """The index by 16 halvings, with the terms that do not change among them taken out."""

    def choose(pulls: np.ndarray, wins: np.ndarray, t: int, rng: np.random.Generator) -> np.ndarray:
        if t <= len(means):
            return np.full(runs, t - 1)
        mean = np.clip(wins / pulls, 1e-12, 1 - 1e-12)
        rest = 1 - mean
        least = mean * np.log(mean) + rest * np.log(rest) - np.log(t) / pulls
        index, step = mean.copy(), rest.copy()
        for _ in range(16):
            step /= 2
            trial = index + step
            index += step * (mean * np.log(trial) + rest * np.log(1 - trial) >= least)
        return index.argmax(axis=1)

    return _on_bernoulli_arms(choose, means, horizon, runs)


def numpy_thompson(means: np.ndarray, horizon: int, runs: int) -> np.ndarray:
    def choose(pulls: np.ndarray, wins: np.ndarray, t: int, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(1 + wins, 1 + pulls - wins).argmax(axis=1)

    return _on_bernoulli_arms(choose, means, horizon, runs)


def _on_bernoulli_arms(choose: Callable, means: np.ndarray, horizon: int, runs: int) -> np.ndarray:
    rng, rows = np.random.default_rng(0), np.arange(runs)
    pulls, wins = np.zeros((2, runs, len(means)))
    for t in range(1, horizon + 1):
        arms = choose(pulls, wins, t, rng)
        pulls[rows, arms] += 1
        wins[rows, arms] += rng.random(runs) < means[arms]
    return pulls


def plain_ucb(key: jax.Array, pulls: jax.Array, sums: jax.Array, t: jax.Array) -> jax.Array:
    index = sums / pulls + jnp.sqrt(2 * jnp.log(1 + t * jnp.log(t) ** 2) / pulls)
    return jnp.where(pulls > 0, index, jnp.inf)


def plain_kl_ucb(key: jax.Array, pulls: jax.Array, sums: jax.Array, t: jax.Array) -> jax.Array:
    index = mean = jnp.clip(sums / pulls, 1e-6, 1 - 1e-6)
    rest = 1 - mean
    least = mean * jnp.log(mean) + rest * jnp.log(rest) - jnp.log(t) / pulls
    for halvings in range(1, 17):
        trial = index + rest / 2**halvings
        index = jnp.where(mean * jnp.log(trial) + rest * jnp.log(1 - trial) >= least, trial, index)
    return jnp.where(pulls > 0, index, jnp.inf)


def plain_thompson(key: jax.Array, pulls: jax.Array, sums: jax.Array, t: jax.Array) -> jax.Array:
    return jax.random.beta(jax.random.fold_in(key, 2), 1 + sums, 1 + pulls - sums)


class HandWrittenUCB:
    """UCB with random ties, as a training loop would have it."""

    def init(self, num_arms: int) -> tuple:
        return jnp.zeros(num_arms), jnp.zeros(num_arms), jnp.ones(())

    def select(self, key: jax.Array, state: tuple) -> jax.Array:
        index = plain_ucb(key, *state)
        return jnp.argmax(jnp.where(index == index.max(), jax.random.uniform(key, index.shape), -1))

    def update(self, state: tuple, arm: jax.Array, reward: jax.Array) -> tuple:
        pulls, sums, t = state
        return pulls.at[arm].add(1), sums.at[arm].add(reward), t + 1


@functools.partial(jax.jit, static_argnames=("scores", "horizon", "runs"))
def in_plain_jax(scores: Callable, means: jax.Array, horizon: int, runs: int) -> jax.Array:
    """vmap over runs and lax.scan over rounds, with jax.random."""

    def reward(key: jax.Array, mean: jax.Array) -> jax.Array:
        if scores is plain_ucb:
            return mean + jax.random.normal(key)
        return jax.random.bernoulli(key, mean).astype(np.float32)

    def play(carry: tuple, t: jax.Array) -> tuple[tuple, None]:
        pulls, sums, key = carry
        key, draw = jax.random.split(key)
        arm = jnp.argmax(scores(draw, pulls, sums, t))
        return (pulls.at[arm].add(1), sums.at[arm].add(reward(draw, means[arm])), key), None

    def one_run(key: jax.Array) -> jax.Array:
        start = jnp.zeros_like(means), jnp.zeros_like(means), key
        return jax.lax.scan(play, start, jnp.arange(1.0, horizon + 1))[0][0]

    return jax.vmap(one_run)(jax.random.split(jax.random.key(0), runs))
