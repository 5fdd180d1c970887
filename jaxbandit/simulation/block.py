"""Runs that advance together, and what is recorded of them."""

import bisect
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.engines.engine import Engine
from jaxbandit.errors import SimulationError
from jaxbandit.results.tally import PULLS, Piece, Tally
from jaxbandit.simulation.device_recorder import DeviceRecorder
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.recorder import Recorder

_CALL_SECONDS = 0.1  # how long an engine runs before progress, saving and Ctrl-C get their turn


class Segment(NamedTuple):
    cell: int
    runs: range


class Block:
    def __init__(self, job: Job, segments: Sequence[Segment]) -> None:
        self.job, self.segments, engine, settings = job, segments, job.engine, job.settings
        sizes = np.array([len(segment.runs) for segment in segments])
        self.count = int(sizes.sum())
        runs = np.concatenate(
            [np.arange(r.start, r.stop, r.step, dtype=np.uint32) for _, r in segments]
        )
        kept = np.flatnonzero(runs - np.uint32(settings.first_run) < settings.keep)
        cells = np.array([segment.cell for segment in segments], np.int32).repeat(sizes)
        self.runs, self.cells = self._padded(runs), self._padded(cells)
        self.recorder = (
            DeviceRecorder(sizes, kept, engine.mesh, engine.block_size)
            if _records_on_device(engine)
            else Recorder(sizes, kept)
        )

        self.t, self.point, self.stride = 0, 0, 1
        self.tables = np.zeros((len(segments), len(settings.checkpoints), PULLS + job.num_arms))
        self.curves = np.zeros((len(kept), len(settings.checkpoints)))
        self.summaries: dict[int, Any] = {}  # by checkpoint, those that are under way
        self.numbers = engine.place(self.runs, by_run=True)
        self.carry = engine.place(job.first(self.cells, self.runs), by_run=True)
        self._enter(0, [])

    def play(self) -> Iterator[int]:
        """Go on to the horizon. After each short call, yields the rounds that each run played.

        A device works through its calls on its own, so the host waits only once in a stride.
        """
        checkpoints, ends = self.job.settings.checkpoints, self.job.ends
        settled, started = self.t, time.perf_counter()
        while self.point < len(checkpoints):
            if self.t == checkpoints[self.point]:
                self._record()
                continue
            if self.t == ends[self.stretch]:
                pulls = self.carry.pulls
                self._enter(
                    self.stretch + 1, [pulls.copy(), self.recorder.regret(self.ledger, pulls)]
                )
            t0, pause = self.t, settled + self.stride
            self.t = min(pause, checkpoints[self.point], ends[self.stretch])
            self.carry = self.job.engine.advance(self.params, self.carry, self.numbers, t0, self.t)
            if self.t == pause or time.perf_counter() - started > _CALL_SECONDS:
                self._settle()
                now = time.perf_counter()
                self.stride = 1 + int((self.t - settled) * _CALL_SECONDS / (now - started))
                settled, started = self.t, now
            yield self.t - t0

    def pieces(self) -> list[Piece]:
        """One for each segment, once the horizon is reached."""
        self._settle()
        recorder = self.recorder
        finals, wrong, pulls = recorder.finals(self.ledger, self.carry.pulls)
        tallies = map(Tally, recorder.sizes.tolist(), self.tables, wrong)
        cuts = recorder.kept.searchsorted(recorder.starts[1:])
        kept = np.split(self.curves, cuts), np.split(pulls, cuts)
        return list(map(Piece, tallies, np.split(finals, recorder.starts[1:]), *kept))

    def snapshot(self) -> list[np.ndarray]:
        self._settle()
        by_run = jax.device_get([*jax.tree.leaves(self.carry), *self.ledger.earlier])
        place = np.array([self.t, self.point])
        return [place, self.tables, self.curves, *(x[..., : self.count] for x in by_run)]

    def restore(self, snapshot: list[np.ndarray]) -> None:
        place, self.tables, self.curves, *by_run = snapshot
        (self.t, self.point), layout = place.tolist(), jax.tree.structure(self.carry)
        by_run, cut = list(map(self._padded, by_run)), layout.num_leaves
        self.carry = self.job.engine.place(layout.unflatten(by_run[:cut]), by_run=True)
        self._enter(bisect.bisect_left(self.job.ends, self.t), by_run[cut:])

    def _padded(self, by_run: np.ndarray) -> np.ndarray:
        """With the last run repeated to fill the block."""
        padding = by_run[..., -1:].repeat(self.job.engine.block_size - self.count, -1)
        return np.concatenate([by_run, padding], -1)

    def _enter(self, stretch: int, earlier: list[Any]) -> None:
        self.stretch, self.params = stretch, self.job.params(stretch, self.cells)
        if (gaps := self.job.gaps(stretch, self.cells)) is None:
            gaps = jax.tree.map(np.transpose, jax.device_get(self.carry.drawn)).gaps.T
        self.ledger = self.recorder.ledger(gaps, earlier)

    def _record(self) -> None:
        pulls, arms = self.carry.pulls, self.carry.arm
        self.summaries[self.point] = self.recorder.start_summary(self.ledger, pulls, arms)
        self.point += 1

    def _settle(self) -> None:
        """Wait for all that has been started."""
        for point, started in self.summaries.items():
            self.tables[:, point], self.curves[:, point] = self.recorder.finish_summary(started)
        self.summaries.clear()
        self._raise_fault()

    def _raise_fault(self) -> None:
        faults = np.asarray(self.carry.fault)
        if not faults.any():
            return
        row = np.flatnonzero(faults == faults[faults > 0].min())[0]
        arm, cell = int(np.asarray(self.carry.arm)[row]), self.job.cells[self.cells[row]]
        if arm == -1:
            cause = (
                "it selected arm -1, which means that a score was NaN. Look for 0/0, inf - inf, "
                "or the root or logarithm of a negative number in its formula."
            )
        elif not 0 <= arm < self.job.num_arms:
            cause = f"it selected arm {arm}, but the arms are 0 to {self.job.num_arms - 1}."
        else:
            cause = cell.bandit.explain_bad_reward(arm)
        raise SimulationError(
            f"{cell.policy} on {cell.bandit} stopped in round {faults[row]:,} of run "
            f"{self.runs[row]:,}: {cause}"
        )


def _records_on_device(engine: Engine) -> bool:
    """A TPU has no float64 of its own, and on a CPU NumPy is as quick and compiles nothing."""
    return engine.mesh is not None and engine.mesh.devices[0].platform == "gpu"
