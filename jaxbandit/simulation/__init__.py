"""Running policies on bandits: many runs through the driver, or one run in the open."""

from jaxbandit.engines.rollout import Rollout, rollout, sample_means, sample_tape
from jaxbandit.simulation.run_figures import plot_confidence, plot_run
from jaxbandit.simulation.simulate import compare, simulate
from jaxbandit.simulation.sweeping import sweep
from jaxbandit.simulation.tuning import Tuning, tune

__all__ = [
    "Rollout",
    "Tuning",
    "compare",
    "plot_confidence",
    "plot_run",
    "rollout",
    "sample_means",
    "sample_tape",
    "simulate",
    "sweep",
    "tune",
]
