"""What the leap engine can run, and about how many steps that takes."""

import types
from typing import Any

import numpy as np

from jaxbandit.bandits import Bandit, Gaussian
from jaxbandit.engines.engine import Unsupported
from jaxbandit.engines.leap.walk import MAX_STEPS
from jaxbandit.policies import UCB, UCB1, FixedDeltaUCB, Policy

MAX_ARMS = 1024
MAX_EXPECTED_STEPS = MAX_STEPS // 10  # which leaves room for an unlucky run
_STEPS_A_TURN = 4  # for each level of the tree, as measured


def require_supported(policy: Policy, bandit: Bandit, horizon: int, late: bool) -> None:
    if type(policy) not in (UCB, FixedDeltaUCB, UCB1) or type(bandit) is not Gaussian:
        raise Unsupported(
            f"it has UCB, FixedDeltaUCB and UCB1 on Gaussian arms, and not {policy} on {bandit}"
        )
    if late or bandit.model != "stack":
        raise Unsupported('it has no delay, no batch, and no model but "stack"')
    if bandit.num_arms > MAX_ARMS:
        raise Unsupported(f"it has at most {MAX_ARMS:,} arms")
    if (steps := expected_steps(policy, bandit, horizon)) > MAX_EXPECTED_STEPS:
        raise Unsupported(
            f"a run would take about {steps:.0e} steps, and the limit is {MAX_EXPECTED_STEPS:.0e}. "
            "Arms that are tied for best, or nearly so, keep trading the lead, and no leap passes "
            f"a change of lead. The two best are {np.sort(bandit.gaps)[1]:.3g} apart"
        )


def expected_steps(policy: Any, bandit: Gaussian, horizon: int) -> float:
    """Rough, from the number of turns that each arm but the best has in the lead."""
    stats = types.SimpleNamespace(mean=0, count=1, t=float(horizon), horizon=float(horizon))
    bonus, best = float(policy.index(stats)), bandit.gaps.argmin()
    std = np.broadcast_to(bandit.std, bandit.num_arms)
    gaps, noise = np.delete(bandit.gaps, best), np.delete(std, best)
    with np.errstate(all="ignore"):
        # An arm is pulled until its bonus is its gap. Each turn lasts until its bonus has
        # fallen by as much as one reward moves its mean.
        pulls = np.fmin(((bonus + noise) / gaps) ** 2, horizon / (1 + (gaps == 0).sum()))
        turns = 1 + np.fmin(pulls, bonus * np.sqrt(pulls) / noise)
    return float(
        min(_STEPS_A_TURN * turns.sum() * np.log2(2 * horizon), 2 * horizon + 50 * len(std))
    )
