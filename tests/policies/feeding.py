"""States built from pulls that are written out by hand."""

import jax


def fed(policy, num_arms, pulls, horizon=None):
    """The state after these (arm, reward) pairs, as if the policy had selected each in turn."""
    state = policy.init(num_arms, horizon)
    for arm, reward in pulls:
        state = _update(policy, state, arm, reward)
    return state


@jax.jit
def _update(policy, state, arm, reward):
    prob = policy.probs(state)[arm] if policy.needs_prob else None
    return policy.update(state, arm, reward, prob)
