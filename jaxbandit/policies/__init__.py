"""Policies: pure init, select and update functions for one run."""

from jaxbandit.policies.adversarial import Exp3, TsallisINF
from jaxbandit.policies.divergence import IMED, KLUCB
from jaxbandit.policies.explore_then_commit import ExploreThenCommit
from jaxbandit.policies.forgetting import DiscountedUCB, SlidingWindowUCB
from jaxbandit.policies.gradient import GradientBandit
from jaxbandit.policies.greedy import EpsilonGreedy, Greedy
from jaxbandit.policies.index import IndexPolicy
from jaxbandit.policies.minimax import MOSS, AdaUCB
from jaxbandit.policies.normalized import Normalized
from jaxbandit.policies.policy import Estimates, Policy
from jaxbandit.policies.soft_elim import SoftElim
from jaxbandit.policies.statistics import Stats
from jaxbandit.policies.thompson import BetaThompson, GaussianThompson
from jaxbandit.policies.ucb import UCB, UCB1, FixedDeltaUCB
from jaxbandit.policies.variance import UCBV, UCBTuned

KINDS: dict[str, type[Policy]] = {
    "ucb": UCB,
    "fixed-delta-ucb": FixedDeltaUCB,
    "ucb1": UCB1,
    "greedy": Greedy,
    "epsilon-greedy": EpsilonGreedy,
    "explore-then-commit": ExploreThenCommit,
    "ucb-tuned": UCBTuned,
    "ucb-v": UCBV,
    "moss": MOSS,
    "ada-ucb": AdaUCB,
    "kl-ucb": KLUCB,
    "imed": IMED,
    "beta-thompson": BetaThompson,
    "gaussian-thompson": GaussianThompson,
    "exp3": Exp3,
    "tsallis-inf": TsallisINF,
    "sliding-window-ucb": SlidingWindowUCB,
    "discounted-ucb": DiscountedUCB,
    "soft-elim": SoftElim,
    "gradient-bandit": GradientBandit,
    "normalized": Normalized,
}

__all__ = [
    "IMED",
    "KLUCB",
    "MOSS",
    "UCB",
    "UCB1",
    "UCBV",
    "AdaUCB",
    "BetaThompson",
    "DiscountedUCB",
    "EpsilonGreedy",
    "Estimates",
    "Exp3",
    "ExploreThenCommit",
    "FixedDeltaUCB",
    "GaussianThompson",
    "GradientBandit",
    "Greedy",
    "IndexPolicy",
    "Normalized",
    "Policy",
    "SlidingWindowUCB",
    "SoftElim",
    "Stats",
    "TsallisINF",
    "UCBTuned",
]
