"""A sliding-window UCB chooses a Q-learner's exploration rate, one episode at a time."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from harness import BLACK, SEED, panels, size

import jaxbandit as jb

RATES = np.float32([0.01, 0.1, 0.3, 0.7])
SEEDS, STEPS, BINS = size(200, 8), size(6_000, 200), 40
ENVIRONMENTS, SIDE, LONGEST_EPISODE = 16, 6, 40
MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
# From the corner (0, 0), an episode ends at a small prize nearby, a large one far off, or a pit.
PRIZES = np.zeros((SIDE, SIDE), np.float32)
PRIZES[0, 3], PRIZES[4, 4], PRIZES[2, 2] = 10, 100, -30
STEP_COST, DISCOUNT, LEARNING_RATE = 0.1, 0.95, 0.3

controller = jb.Normalized(jb.SlidingWindowUCB(window=500))


class Episodes(NamedTuple):
    """Each has a row for each environment."""

    place: jax.Array
    age: jax.Array
    total: jax.Array
    arm: jax.Array  # which of RATES this episode plays with


def q_learning_step(q: jax.Array, place: jax.Array, rate: jax.Array, key: jax.Array) -> tuple:
    """Move in every environment, and learn from all the moves."""
    coin, tie = jax.random.split(key)
    explore = jax.random.uniform(coin, rate.shape) < rate
    values = jnp.where(explore[:, None], 0, q[*place.T])
    best = values == values.max(axis=1, keepdims=True)
    action = jax.random.categorical(tie, jnp.where(best, 0.0, -jnp.inf))
    after = (place + jnp.asarray(MOVES)[action]).clip(0, SIDE - 1)
    prize = jnp.asarray(PRIZES)[*after.T]
    target = prize - STEP_COST + jnp.where(prize != 0, 0, DISCOUNT * q[*after.T].max(axis=1))
    learned = q[*place.T, action] + LEARNING_RATE * (target - q[*place.T, action])
    return q.at[*place.T, action].set(learned), after, prize


def train(key: jax.Array, allowed: jax.Array) -> tuple[jax.Array, jax.Array]:
    """In each step, the returns of the episodes that end, and how many end with each rate."""

    def fresh(key: jax.Array, state: Any) -> Episodes:
        arms, zeros = controller.select_batch(key, state, ENVIRONMENTS, allowed), jnp.zeros
        return Episodes(zeros((len(arms), 2), int), zeros(len(arms), int), zeros(len(arms)), arms)

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, tuple]:
        (q, state, now), (move, choose) = carry, jax.random.split(key)
        q, place, prize = q_learning_step(q, now.place, jnp.asarray(RATES)[now.arm], move)
        now = Episodes(place, now.age + 1, now.total + prize - STEP_COST, now.arm)
        ended = (prize != 0) | (now.age == LONGEST_EPISODE)
        state = controller.update_batch(state, now.arm, now.total, valid=ended)
        record = now.total @ ended, jnp.zeros(len(RATES)).at[now.arm].add(ended)
        now = jax.tree.map(
            lambda new, old: jnp.where(ended, new.T, old.T).T, fresh(choose, state), now
        )
        return (q, state, now), record

    state, keys = controller.init(len(RATES)), jax.random.split(key, 1 + STEPS)
    start = jnp.zeros((SIDE, SIDE, len(MOVES))), state, fresh(keys[0], state)
    return jax.lax.scan(step, start, keys[1:])[1]


# A fixed rate is the controller with one arm allowed.
labels = [f"rate {rate:.2g}" for rate in RATES] + ["UCB chooses"]
masks = np.vstack([np.eye(len(RATES), dtype=bool), np.ones(len(RATES), bool)])
train_all = jax.jit(jax.vmap(jax.vmap(train, (0, None)), (None, 0)))
totals, ends = jax.device_get(train_all(jax.random.split(jax.random.key(SEED), SEEDS), masks))
totals = totals.reshape(len(masks), SEEDS, BINS, -1).sum(axis=3)
ends = ends.reshape(len(masks), SEEDS, BINS, -1, len(RATES)).sum(axis=3)
steps = np.linspace(0, STEPS, BINS + 1)[1:]

with panels(2) as (left, right):
    overall = totals.sum(axis=2) / ends.sum(axis=(2, 3))
    by_bin = totals / ends.sum(axis=3).clip(1)
    for label, returns, mean_return in zip(labels, by_bin, overall, strict=True):
        mean, margin = returns.mean(axis=0), 2 * returns.std(axis=0, ddof=1) / SEEDS**0.5
        (line,) = left.plot(steps, mean, label=label, color=BLACK if label == labels[-1] else None)
        left.fill_between(steps, mean - margin, mean + margin, color=line.get_color(), alpha=0.15)
        lead, error = jb.paired_difference(overall[-1], mean_return)[:2]
        print(
            f"{label}: mean return {mean_return.mean():.1f} in all and {mean[-1]:.1f} at the end. "
            f"UCB's lead in all is {lead:.1f} +- {error:.1f}"
        )
    left.set(xlabel="steps in each environment", ylabel="return of an episode ± 2 standard errors")
    left.set_title(f"Q-learning in {ENVIRONMENTS} environments at once, {SEEDS} seeds")
    chosen = ends[-1].sum(axis=0)
    right.plot(steps, chosen / chosen.sum(axis=1, keepdims=True).clip(1), label=labels[:-1])
    right.set(xlabel="steps in each environment", ylabel="share of episodes", ylim=(0, 1))
    right.set_title("The rates that UCB chose")
