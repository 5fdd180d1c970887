"""Cells that share one compiled round: checked and compiled, but not yet run."""

import abc
import functools
import hashlib
import importlib.metadata
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxbandit.bandits import Bandit
from jaxbandit.engines.choice import choose_engine, open_engine
from jaxbandit.engines.feedback import make_feedback
from jaxbandit.engines.hardware import default_device
from jaxbandit.engines.round import Carry, Params, make_params
from jaxbandit.engines.traced import standard_settings, traced_round
from jaxbandit.policies import Policy
from jaxbandit.simulation.block import Block, Segment
from jaxbandit.simulation.settings import Settings
from jaxbandit.simulation.stepping import SteppingBlock


class Cell:
    """One policy on one bandit, with one choice of settings."""

    def __init__(self, policy: Policy, bandit: Bandit, settings: Settings) -> None:
        self.policy, self.bandit, self.settings = policy, bandit, settings
        bandit.check_runs(settings.numbers[0], settings.numbers[-1])
        bandit.check_resolution(settings.horizon)
        # An engine plays one stretch at a time, so a change of means costs its kernel nothing.
        self.ends, periods = zip(*bandit.stretches(settings.horizon), strict=True)
        shared = settings.seed, settings.horizon, make_feedback(settings.delay, settings.batch)
        flat = [jax.tree.flatten(make_params(policy, period, *shared)) for period in periods]
        self.leaves, self.layout = [leaves for leaves, _ in flat], flat[0][1]
        self.gaps = np.array([period.gaps for period in periods if period.fixed_means])

    @property
    def kind(self) -> Any:
        """Cells of one kind can share a batch. Large arrays are never copied to each run."""
        large = self.bandit.num_arms
        shapes = [x.shape if x.size <= large else hash(x.tobytes()) for x in self.leaves[0]]
        later = [hash(x.tobytes()) for each in self.leaves[1:] for x in each if x.size > large]
        return self.layout, self.ends, *(x.dtype for x in self.leaves[0]), *shapes, *later


class BaseJob(abc.ABC):
    """What the driver needs of a job on any engine."""

    engine: Any
    capacity: int  # runs in a block, without padding
    experiments: list[dict[str, Any]]
    fallback = ""
    _rounding: Any = None

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells, self.settings = cells, cells[0].settings
        self.num_arms = cells[0].bandit.num_arms

    @abc.abstractmethod
    def block(self, segments: Sequence[Segment]) -> Block: ...

    def resize(self, capacity: int) -> None:
        """Cut blocks as an earlier process did, whatever cores and devices it had."""
        self.capacity = capacity

    @functools.cached_property
    def keys(self) -> list[str]:
        """Equal only where a cell's runs are sure to come out the same, to the last bit."""
        machinery = [_machinery(), self.engine.name, self.engine.device, self._rounding]
        keys = []
        for experiment in self.experiments:
            text = json.dumps([experiment | {"runs": None}, machinery])
            keys.append(hashlib.sha256(text.encode()).hexdigest())
        return keys


class Job(BaseJob):
    """The numbers in which its cells differ become arguments that differ by run."""

    def __init__(
        self, cells: Sequence[Cell], engine: str, runs: int, codes: dict[Any, str] | None = None
    ) -> None:
        super().__init__(cells)
        self.ends = cells[0].ends
        columns = [
            list(zip(*leaves, strict=True))
            for leaves in zip(*(c.leaves for c in cells), strict=True)
        ]
        swept = tuple(np.any([list(map(_differ, each)) for each in columns], axis=0).tolist())
        self._leaves = [
            [np.stack(x, -1) if differs else x[0] for x, differs in zip(each, swept, strict=True)]
            for each in columns
        ]
        self._gaps = (
            np.stack([cell.gaps for cell in cells], axis=-1) if len(cells[0].gaps) else None
        )
        with standard_settings():
            one = cells[0].layout.unflatten(cells[0].leaves[0])
            self.traced = traced_round(one, swept, codes)
            self.engine, self.fallback = choose_engine(engine, self.traced, runs * len(cells), one)
            code = self.traced.fingerprint
        self.capacity = self.engine.block_size
        # XLA may round an argument that differs by run otherwise than one that does not.
        self._rounding = swept if self.engine.name == "scan" else None
        self.home = default_device()  # a choice that the driver's threads would not inherit
        self._placed = [
            [None if s else self.engine.place(x, False) for x, s in zip(each, swept, strict=True)]
            for each in self._leaves
        ]
        self.experiments = [describe_experiment(cell, code) for cell in cells]

    def resize(self, capacity: int) -> None:
        if capacity != self.capacity:
            with standard_settings():
                self.engine = open_engine(self.engine.name, self.traced, capacity, one_block=True)
            self.capacity = capacity

    def params(self, stretch: int, cells: np.ndarray) -> Params:
        """Where the engine reads them, for a block whose runs belong to these cells."""
        leaves = [
            self.engine.place(x.take(cells, -1), by_run=True) if shared is None else shared
            for x, shared in zip(self._leaves[stretch], self._placed[stretch], strict=True)
        ]
        return self.cells[0].layout.unflatten(leaves)

    def first(self, cells: np.ndarray, runs: np.ndarray) -> Carry:
        """That block's carry before round 1, on the host."""
        pairs = zip(self._leaves[0], self.traced.swept, strict=True)
        leaves = [x.take(cells, -1) if swept else x for x, swept in pairs]
        with jax.default_device(self.home):
            return self.traced.first(self.cells[0].layout.unflatten(leaves), runs)

    def gaps(self, stretch: int, cells: np.ndarray) -> np.ndarray | None:
        """None if each run draws its own."""
        if self._gaps is None:
            return None
        return self._gaps[stretch].take(cells if cells[0] != cells[-1] else cells[:1], -1)

    def block(self, segments: Sequence[Segment]) -> Block:
        return SteppingBlock(self, segments)


def _differ(leaves: Sequence[np.ndarray]) -> bool:
    return len(leaves) > 1 and len({hash(leaf.tobytes()) for leaf in leaves}) > 1


def describe_experiment(cell: Any, code: str) -> dict[str, Any]:
    """All that decides the numbers, which tells this experiment from any other."""
    return {
        "policy": cell.policy.describe(),
        "bandit": cell.bandit.describe(),
        "arm_names": list(cell.bandit.arm_names() or ()),
        **vars(cell.settings),
        "code": code,
        "gaps": hashlib.sha256(cell.gaps.tobytes()).hexdigest(),  # a user's law may compute them
    }


@functools.cache
def _machinery() -> str:
    """The code that lies between a traced round and its saved numbers."""
    package = Path(__file__).parents[1]
    patterns = ["engines/**/*", "results/tally", "results/work"]
    patterns += [f"simulation/{x}" for x in ("block", "stepping", "leaping", "ledger", "*recorder")]
    files = [file for pattern in patterns for file in sorted(package.glob(f"{pattern}.py"))]
    versions = [importlib.metadata.version(name) for name in ("jax", "jaxlib", "llvmlite")]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, files)) + str(versions).encode()
    ).hexdigest()
