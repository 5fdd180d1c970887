"""Regret over log n, out to 1e15 rounds: it falls toward the theorem's limit, but very slowly."""

import numpy as np
from harness import BLACK, BLUE, RED, SEED, panels, size

import jaxbandit as jb
from jaxbandit import theory

bandit = jb.Gaussian([0.5, 0.0])
horizons = 10 ** np.arange(2, size(16, 5))
settings = {"runs": size(1_000, 32), "seed": SEED, "engine": "leap"}
limit, log_n = theory.ucb_asymptotic_constant(bandit.means), np.log(horizons)

anytime = jb.simulate(jb.UCB(), bandit, horizon=horizons[-1], checkpoints=horizons, **settings)
# Fixed-delta UCB is another policy for each horizon, so each is a simulation of its own.
fixed = jb.sweep(jb.FixedDeltaUCB(), bandit, horizon=jb.vary(horizons), **settings).isel(policy=0)

with panels(2, height=4.6) as (left, right):
    for ax in (left, right):
        for label, regret, error, colour in (
            ("anytime UCB", anytime.mean_regret, anytime.stderr, BLUE),
            ("fixed-delta UCB", fixed.mean_final_regret, fixed.final_stderr, RED),
        ):
            ratio, margin = np.asarray(regret) / log_n, 2 * np.asarray(error) / log_n
            ax.errorbar(horizons, ratio, margin, color=colour, marker=".", label=label)
            if ax is left:
                print(f"{label}: {ratio.round(2)} +- {(margin / 2).max():.2f} at most")
        ax.axhline(limit, color=BLACK, linewidth=1, label="anytime UCB's limit: sum of 2 / gap")
        ax.set(xscale="log", xlabel="rounds, n", ylabel="mean regret / log n, ± 2 standard errors")

    for bound, name, colour in (
        (theory.ucb_bound, "anytime UCB's finite-time bound", BLUE),
        (theory.fixed_delta_bound, "fixed-delta UCB's bound", RED),
    ):
        left.plot(horizons, bound(bandit.means, horizons) / log_n, "--", color=colour, label=name)
    left.set(ylim=(0, 60), title=f"{bandit}, {settings['runs']:,} runs")

    corrected = limit * theory.log_f(horizons) / log_n
    print(f"The limit is {limit:g}, and times log f(n) / log n it is {corrected.round(2)}")
    right.plot(horizons, corrected, ":", color=BLUE, label="that limit times log f(n) / log n")
    right.axhline(2 * limit, color=RED, linestyle=":", label="twice the limit, as delta is 1 / n²")
    right.set(ylim=(0, 9), title="The same, closer")
