"""A grid, checked and compiled, then run into saved work."""

import collections
import contextlib
import functools
import itertools
import shutil
import sys
from pathlib import Path
from typing import Any

from jaxbandit import checks
from jaxbandit.errors import InputError, SimulationError
from jaxbandit.results import folder as result_folder
from jaxbandit.results import identity
from jaxbandit.results.manifest import Manifest, saved_manifest
from jaxbandit.results.table import count, rough
from jaxbandit.results.tally import PULLS, Piece
from jaxbandit.results.work import Shard, Work
from jaxbandit.simulation.block import Segment
from jaxbandit.simulation.cutting import blocks
from jaxbandit.simulation.driver import drive
from jaxbandit.simulation.grid import Grid, Point
from jaxbandit.simulation.job import BaseJob
from jaxbandit.simulation.progress import Progress, duration
from jaxbandit.simulation.routing import make_job

_BASE_BYTES = 4 * 10**8  # Python, JAX and the compilers
_TRIAL_SECONDS = 0.3


class Study:
    def __init__(self, grid: Grid, shard: Shard, is_sweep: bool, source: str = "") -> None:
        self.grid, self.shard, self.is_sweep = grid, shard, is_sweep
        self.runs = shard.of(grid.points[0].cell.settings.numbers)
        if self.memory > checks.MAX_RESULT_BYTES:
            raise InputError(
                f"The results would take {_size(self.memory)} of memory, and the limit is "
                f"{_size(checks.MAX_RESULT_BYTES)}. Lower keep, checkpoints or runs."
            )
        groups = collections.defaultdict(list)
        for number, point in enumerate(grid.points):
            groups[point.policy, point.bandit, point.cell.kind].append(number)
        self.jobs, cells, codes = [], {}, {}
        for numbers in groups.values():
            own = [grid.points[n].cell for n in numbers]
            job = make_job(own, grid.engine, max(len(self.runs), 1), codes)
            self.jobs.append(job)
            cells |= {n: _entry(grid.points[n], job, row) for row, n in enumerate(numbers)}
        axes = {"policy": grid.policies, "bandit": grid.bandits} | grid.coordinates
        entries, index = [cells[n] for n in range(len(cells))], grid.index.ravel().tolist()
        self.manifest = Manifest(entries, axes, index, is_sweep, source)

    @property
    def rounds(self) -> int:
        return len(self.runs) * sum(point.cell.settings.horizon for point in self.grid.points)

    @property
    def memory(self) -> int:
        """At its peak, which is while results are put together."""
        curves, by_run = self._bytes
        held = 4 if self.is_sweep else 2 * len(self.grid.points) + 2
        return _BASE_BYTES + 2 * curves * self.grid.index.size + held * by_run

    @property
    def disk(self) -> int:
        """Of the saved work and the result file together."""
        return sum(self._bytes) * (self.grid.index.size + len(self.grid.points))

    def run(self, folder: Path, force: bool, shown: bool, save_every: float = 10.0) -> None:
        """Play whatever of this shard the folder does not hold yet."""
        path = self.shard.path(folder)
        self.check_destination(folder, force)
        new_folders = [parent for parent in path.parents if not parent.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as afterwards, Work(path, save_every) as work:
            self._adopt(work, force)
            try:
                with Progress(len(self.grid.points), self.rounds, shown) as progress:
                    for job in self.jobs:
                        self._run_job(job, work, progress)
                for block in work.saved_blocks():
                    work.forget(block.name)
            except SimulationError:
                work.commit()
                if not work.holds_runs():
                    afterwards.callback(_leave_no_trace, path, new_folders)
                raise

    def _adopt(self, work: Work, force: bool) -> None:
        work.verify()
        if earlier := saved_manifest(work):
            unfinished = {key for block in work.saved_blocks() for key in block.keys}
            begun = [c for c in earlier.cells if c["key"] in unfinished or work.done(c["key"])]
            by_name = {earlier.name(cell): cell for cell in begun}
            if not force:
                experiments = {name: cell["experiment"] for name, cell in by_name.items()}
                result_folder.require_kept(work.path, experiments, self.manifest.experiments)
            self._say_what_is_redone(by_name, work)
            ran_on = {cell["key"]: cell["ran_on"] for cell in begun}
            for cell in self.manifest.cells:
                if cell["key"] in ran_on and work.done(cell["key"]) == len(self.runs):
                    cell["ran_on"] = ran_on[cell["key"]]
        work.write_note("manifest", vars(self.manifest))
        work.write_note("shard", self.shard)
        work.commit()

    def _say_what_is_redone(self, earlier: dict[str, Any], work: Work) -> None:
        reasons = {}
        for cell in self.manifest.cells:
            name, done = self.manifest.name(cell), work.done(cell["key"])
            if done > len(self.runs):
                reasons[name] = "more runs were saved, and their sums cannot be cut back"
            elif name in earlier and earlier[name]["key"] != cell["key"] and not done:
                reasons[name] = identity.why_redone(earlier[name], cell)
        for name, reason in itertools.islice(reasons.items(), 1):
            others = f" and {count(len(reasons) - 1, 'other cell')}" if len(reasons) > 1 else ""
            print(f"Computing {name!r}{others} again, as {reason}.", file=sys.stderr)

    def check_destination(self, folder: Path, force: bool) -> None:
        result_folder.check_destination(folder, self.manifest.experiments, force)
        work = self.shard.path(folder).parent
        if others := {*work.glob("shard-*.sqlite")} - {
            *work.glob(f"*-of-{self.shard.count}.sqlite")
        }:
            raise InputError(
                f"{min(others)} is of another number of shards. Keep to that number, or delete "
                f"{work} to compute everything afresh."
            )
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        saved = sum(path.stat().st_size for path in work.glob("*.sqlite"))
        if self.disk - saved > (free := shutil.disk_usage(nearest).free):
            raise InputError(
                f"The results would take {_size(self.disk)} on disk, and {nearest} has "
                f"{_size(free)} free. Make room, or lower runs or the size of the grid."
            )

    def estimate(self) -> str:
        """The size of the work, and its time as judged from a moment of each compiled round."""
        rates: dict[Any, float] = {}
        seconds = 0.0
        for job in self.jobs if self.runs else []:
            if (compiled := getattr(job, "traced", job)) not in rates:
                rates[compiled] = self._trial_rate(job)
            seconds += len(job.cells) * len(self.runs) * job.settings.horizon / rates[compiled]
        shape = " x ".join(f"{len(values):,} {name}" for name, values in self.manifest.axes.items())
        return "\n".join(
            [
                f"cells   {len(self.grid.points):,} ({shape})",
                f"runs    {len(self.runs):,} in each",
                f"rounds  {rough(self.rounds)}",
                f"memory  about {_size(self.memory)}",
                f"disk    about {_size(self.disk)}",
                f"time    about {duration(seconds)}, without compiling or any work already saved",
            ]
        )

    def _run_job(self, job: BaseJob, work: Work, progress: Progress) -> None:
        wanted = {}
        for cell, key in enumerate(job.keys):
            if (done := work.done(key)) > len(self.runs):  # a tally cannot be cut back
                work.forget(key)
                done = 0
            done = len(self.runs) if key in wanted else done
            progress.skip(done * job.settings.horizon)
            progress.cells_done += done == len(self.runs)
            if done < len(self.runs):
                wanted[key] = Segment(cell, self.runs[done:])
        if not wanted:
            return

        def take(segment: Segment, piece: Piece) -> None:
            work.add(job.keys[segment.cell], piece)
            progress.cells_done += segment.runs[-1] == self.runs[-1]

        drive(job, wanted.values(), take, progress, work)
        work.commit(only_if_due=True)

    def _trial_rate(self, job: BaseJob) -> float:
        wanted = (Segment(cell, self.runs) for cell in range(len(job.cells)))
        first = list(itertools.islice(blocks(wanted, job.engine.block_size), job.engine.workers))
        at_once = len(first) if job.engine.device == "cpu" else 1  # an accelerator's take turns
        return job.block(first[0]).trial_rate(_TRIAL_SECONDS) * at_once

    @functools.cached_property
    def _bytes(self) -> tuple[int, int]:
        """For one cell, at most: of its curves, and of its values for each run."""
        cells = [point.cell for point in self.grid.points]
        points = len(
            {t for s in {id(c.settings): c.settings for c in cells}.values() for t in s.checkpoints}
        )
        arms, settings = max(cell.bandit.num_arms for cell in cells), cells[0].settings
        return 8 * points * (PULLS + arms), 8 * (settings.runs + settings.kept * (points + arms))


def _leave_no_trace(file: Path, folders: list[Path]) -> None:
    with contextlib.suppress(OSError):  # another shard may be using the folders
        file.unlink()
        for folder in folders:
            folder.rmdir()


def _entry(point: Point, job: BaseJob, row: int) -> dict[str, Any]:
    return {
        "policy": point.policy,
        "bandit": point.bandit,
        "setting": point.setting,
        "key": job.keys[row],
        "experiment": job.experiments[row],
        "arms": job.num_arms,
        "ran_on": job.ran_on,
    }


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
