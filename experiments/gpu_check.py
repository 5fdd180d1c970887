"""Test the engines on this machine's GPU, time them, and write a report: `make gpu-check`."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
from baselines import in_plain_jax
from bench import WORKLOADS, ratio

import jaxbandit as jb
from jaxbandit.engines.hardware import is_nvidia, usable_cores

ROOT = Path(__file__).parents[1]
REPORT = ROOT / "results" / "gpu-report.md"
TESTS = [
    "tests/engines/test_gpu.py",
    "tests/engines/test_agreement.py",
    "tests/engines/test_feedback.py::test_rewards_arrive_as_in_a_plain_loop",
    "tests/engines/test_primitives.py::test_gpu_kernels_compute_what_jax_does_in_each_thread",
    "tests/simulation/test_right_answers.py::test_mean_regret_is_the_exact_value",
    "tests/simulation/test_recorders.py::test_on_one_device",
    "tests/simulation/test_long_runs.py::test_the_last_rounds_before_the_horizon_limit",
    "tests/simulation/test_promises.py::test_a_run_is_an_address",
    "tests/simulation/test_promises.py::test_a_nan_score_is_an_error",
    "tests/simulation/test_promises.py::test_an_arm_that_does_not_exist_is_an_error",
]
HORIZON, TURNS = 10_000, 3
FAILED, FAILURES = "FAILED", (jb.InputError, jax.errors.JaxRuntimeError)
MANY = [(workload, runs) for runs in (10**6, 10**4) for workload in WORKLOADS]
FEW = [("ucb-10", runs) for runs in (10, 100, 1000, 3000)]
TABLES = [(MANY, ("fused", "scan", "plain", "CPU")), (FEW, ("fused", "CPU"))]
Call = Callable[[], int]  # plays some rounds, and says how many


def run_tests() -> tuple[bool, str]:
    options = ["-q", "-m", "", "-n", str(min(usable_cores(), 12)), "--dist", "worksteal"]
    command = [sys.executable, "-m", "pytest", *options, *TESTS]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout)
    return done.returncode == 0, done.stdout.strip().rpartition("\n")[2]


def contestants(workload: str, runs: int) -> dict[str, Call]:
    """Those that would take minutes play fewer rounds or runs, at much the same rate."""
    policy, bandit, _, plain_scores, runs_a_core = WORKLOADS[workload]
    short = 1000 if workload in ("ucb-2", "ucb-10") else 200

    def simulate(engine: str, horizon: int, runs: int, checkpoints: list | None = None) -> int:
        settings = {"horizon": horizon, "runs": runs, "checkpoints": checkpoints}
        jb.simulate(policy, bandit, engine=engine, **settings)
        return horizon * runs

    def plain() -> int:
        in_plain_jax(plain_scores, bandit.means, short, runs).block_until_ready()
        return short * runs

    def on_the_host() -> int:
        with jax.default_device(jax.devices("cpu")[0]):
            return simulate("fused", HORIZON, min(runs, runs_a_core * usable_cores() // 2))

    return {
        "fused": lambda: simulate("fused", HORIZON, runs),
        "scan": lambda: simulate("scan", short, runs, checkpoints=[]),
        "plain": plain,
        "CPU": on_the_host,
    }


def compile_contestants() -> None:
    for cases, names in TABLES:
        for case, name in itertools.product(cases, names):
            with contextlib.suppress(*FAILURES):  # its row will say so
                contestants(*case)[name]()


def rates(calls: dict[str, Call]) -> dict[str, list[float]]:
    """Rounds a second, in turns."""
    measured = {name: [] for name in calls}
    for _ in range(TURNS):
        for name, call in calls.items():
            started = time.perf_counter()
            measured[name].append(call() / (time.perf_counter() - started))
    return measured


def row(workload: str, runs: int, names: tuple[str, ...]) -> str:
    try:
        measured = rates({name: contestants(workload, runs)[name] for name in names})
    except FAILURES as error:
        return f"| {workload} | {runs:,} | {FAILED}: {str(error).splitlines()[0]} |"
    cells = [f"{statistics.median(turns):.1e}" for turns in measured.values()]
    cells += [ratio(measured["fused"], measured[name]) for name in names[1:]]
    line = f"| {workload} | {runs:,} | {' | '.join(cells)} |"
    print(line, flush=True)
    return line


def table(cases: list[tuple[str, int]], names: tuple[str, ...]) -> str:
    heads = ["Workload", "Runs", *names, *(f"fused over {name}" for name in names[1:])]
    lines = [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"]
    return "\n".join(lines + [row(*case, names) for case in cases])


if __name__ == "__main__":
    started = time.perf_counter()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the tests' processes share the card
    if not is_nvidia(card := jax.devices()[0]):
        sys.exit('JAX finds no NVIDIA GPU. On a machine with one, pip install ".[cuda,dev]".')
    with ThreadPoolExecutor(1) as pool:
        tests = pool.submit(run_tests)
        compile_contestants()
    passed, outcome = tests.result()
    parts = [
        f"# {jax.local_device_count()} x {card.device_kind}, compute capability "
        f"{card.compute_capability}, jax {jax.__version__}, {usable_cores()} host cores",
        f"Tests: {outcome}",
        "Rounds a second, and their ratios, as medians over turns:",
        *(table(*each) for each in TABLES),
        f"All this took {time.perf_counter() - started:.0f} s.\n",
    ]
    REPORT.parent.mkdir(exist_ok=True)
    REPORT.write_text("\n\n".join(parts))
    print(f"\n{REPORT.read_text()}\nSaved as {REPORT}")
    if not passed or FAILED in REPORT.read_text():
        sys.exit("Something failed, so do not trust the kernel on this card.")
