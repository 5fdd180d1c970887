"""A sweep as an xarray Dataset, and as results.nc. docs/sweeps.md lists its variables."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbandit.results import netcdf, statistics
from jaxbandit.results.manifest import Manifest, gather
from jaxbandit.results.statistics import QUANTILES
from jaxbandit.results.work import Work

if TYPE_CHECKING:
    from xarray import Dataset

_WORST, _SLAB_NUMBERS = 10, 2**21

# Each variable's dimensions after those of the grid.
_BY_RUN = {"final_regret": ("run",), "regret": ("kept_run", "round"), "pulls": ("kept_run", "arm")}
_SMALL = {
    **dict.fromkeys(["mean_final_regret", "final_stderr", "wrong_share", "seconds"], ()),
    **dict.fromkeys(["difference", "difference_low", "difference_high"], ()),
    "quantiles": ("probability",),
    "worst_runs": ("rank",),
    "worst_regret": ("rank",),
    **dict.fromkeys(["mean_regret", "stderr", "optimal_share"], ("round",)),
    "mean_pulls": ("round", "arm"),
}
_TEXTS = ("engine", "fallback", "device")
_DIMENSIONS = {name for dims in (_BY_RUN | _SMALL).values() for name in dims}
_COLUMNS = ("runs", "seed", "first_run", "worst_run", "definition")  # of the summary
RESERVED = {
    "policy",
    "bandit",
    "cell",
    "arm_name",
    *_COLUMNS,
    *_DIMENSIONS,
    *_BY_RUN,
    *_SMALL,
    *_TEXTS,
}


def build(manifest: Manifest, shards: Sequence[Work]) -> "Dataset":
    import xarray

    layout = _Layout(manifest)
    by_run = {name: np.empty(layout.shape(name)) for name in layout.by_run}
    variables = layout.variables(layout.fill(shards, by_run) | by_run)
    coordinates = {name: netcdf.as_array(values) for name, values in layout.coordinates.items()}
    coords = xarray.Coordinates(coordinates, indexes={})
    return _tidy(xarray.Dataset(variables, coords, layout.attributes))


def write(path: Path, manifest: Manifest, shards: Sequence[Work]) -> None:
    """The values for each run go straight to the file, a slab at a time."""
    layout = _Layout(manifest)
    with netcdf.created(path, layout.coordinates) as file:
        by_run = {
            name: file.create_variable(name, layout.dims(name), float) for name in layout.by_run
        }
        for name, variable in layout.variables(layout.fill(shards, by_run)).items():
            netcdf.add_variable(file, name, *variable)
        file.attrs.update(layout.attributes)


def read(path: Path) -> "Dataset":
    """The values for each run are read only when they are used."""
    import xarray

    from jaxbandit.results.pinned import PinnedStore

    store = PinnedStore(path.open("rb"))
    data = xarray.open_dataset(store, create_default_indexes=False, cache=False)
    for name in data.variables.keys() - {*_BY_RUN, "run"}:
        data[name].load()
    return _tidy(data)


def _tidy(data: "Dataset") -> "Dataset":
    """With an index on each dimension but the runs. A lone bandit is no dimension."""
    data = data.set_coords("arm_name")
    for name in data.sizes.keys() - data.xindexes.keys() - {"run"}:
        data = data.set_xindex([name])
    return data.squeeze("bandit") if data.sizes["bandit"] == 1 else data


class _Layout:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.grid = manifest, tuple(manifest.axes)
        self.index = np.reshape(manifest.index, [len(values) for values in manifest.axes.values()])
        self.varied: dict[str, dict[str, list[str]]] = {
            label: {} for label in manifest.axes["policy"]
        }
        for cell in manifest.cells:
            self.varied[cell["policy"]][cell["bandit"]] = list(cell["setting"])
        # Differences are from the first policy of those that vary least.
        self.baseline = int(
            np.argmin([sum(map(len, axes.values())) for axes in self.varied.values()])
        )
        first = manifest.cells[0]["experiment"]
        runs = netcdf.run_numbers(first)
        rounds = {t for cell in manifest.cells for t in cell["experiment"]["checkpoints"]}
        self.coordinates: dict[str, Any] = manifest.axes | {
            "round": np.array(sorted(rounds)),
            "arm": np.arange(max(cell["arms"] for cell in manifest.cells)),
            "run": runs,
            "probability": list(QUANTILES),
            "rank": np.arange(1, min(_WORST, len(runs)) + 1),
        }
        self.by_run = list(_BY_RUN)[: 3 if first["keep"] else 1]
        if first["keep"]:
            self.coordinates["kept_run"] = runs[: first["keep"]]

    def dims(self, name: str) -> tuple[str, ...]:
        return self.grid + (_BY_RUN | _SMALL)[name]

    def shape(self, name: str, skip: int = 0) -> list[int]:
        return [len(self.coordinates[dim]) for dim in self.dims(name)[skip:]]

    def fill(self, shards: Sequence[Work], by_run: dict[str, Any]) -> dict[str, np.ndarray]:
        """Write the values for each run into `by_run`, and return all the others."""
        small = {name: np.full(self.shape(name), np.nan) for name in _SMALL}
        depth = next(
            (d for d in range(2, len(self.grid)) if self._numbers(d) <= _SLAB_NUMBERS),
            len(self.grid),
        )
        for rest in np.ndindex(self.index.shape[1:depth]):
            baseline = None
            for policy in dict.fromkeys([self.baseline, *range(len(self.index))]):
                baseline = self._fill_slab((policy, *rest), shards, small, by_run, baseline)
        small["worst_runs"] = small["worst_runs"].astype(np.int64)
        return small

    def variables(self, filled: dict[str, np.ndarray]) -> dict[str, Any]:
        """The dimensions and values of these, and of those that come from the manifest."""
        cells, arms = self.manifest.cells, self.coordinates["arm"]
        variables = {name: (self.dims(name), values) for name, values in filled.items()}
        for name in _TEXTS:
            variables[name] = (
                self.grid,
                np.array([cell["ran_on"][name] for cell in cells])[self.index],
            )
        variables["cell"] = self.grid, self.index
        firsts = self.index.reshape(*self.index.shape[:2], -1)[0, :, 0]
        named = [cells[n]["experiment"]["arm_names"] for n in firsts]
        names = [names + list(map(str, arms[len(names) :])) for names in named]
        variables["arm_name"] = ("bandit", "arm"), np.array(names)
        return variables

    @property
    def attributes(self) -> dict[str, Any]:
        own = {"varied": json.dumps(self.varied), "baseline": list(self.varied)[self.baseline]}
        return netcdf.attributes(self.manifest.experiments, self.manifest.source) | own

    def _numbers(self, depth: int) -> int:
        return sum(math.prod(self.shape(name, depth)) for name in self.by_run)

    def _fill_slab(
        self,
        place: tuple[int, ...],
        shards: Sequence[Work],
        small: dict[str, np.ndarray],
        by_run: dict[str, Any],
        baseline: np.ndarray | None,
    ) -> np.ndarray:
        """Returns the baseline's final regrets, which are this slab's if there are none yet."""
        slab = {name: np.full(self.shape(name, len(place)), np.nan) for name in by_run}
        views = slab | {name: values[(*place, ...)] for name, values in small.items()}
        for inner, number in np.ndenumerate(self.index[place]):
            self._fill_cell(self.manifest.cells[int(number)], shards, views, inner)
        baseline = slab["final_regret"] if baseline is None else baseline
        self._summarise(slab["final_regret"], baseline, views)
        for name, values in slab.items():
            by_run[name][place] = values
        return baseline

    def _fill_cell(
        self,
        cell: dict[str, Any],
        shards: Sequence[Work],
        views: dict[str, Any],
        at: tuple[int, ...],
    ) -> None:
        tally, _, regret, pulls = gather(cell, shards, views["final_regret"][at])
        rounds = self.coordinates["round"].searchsorted(cell["experiment"]["checkpoints"])
        curves, arms = tally.curves(), slice(cell["arms"])
        for name, values in curves.items():
            views[name][at][(rounds, arms)[: values.ndim]] = values
        views["mean_final_regret"][at] = curves["mean_regret"][-1]
        views["final_stderr"][at] = curves["stderr"][-1]
        views["wrong_share"][at], views["seconds"][at] = tally.wrong / tally.runs, tally.seconds
        if "regret" in views:
            views["regret"][at][:, rounds], views["pulls"][at][:, arms] = regret, pulls

    def _summarise(self, regret: np.ndarray, baseline: np.ndarray, views: dict[str, Any]) -> None:
        mean, _, low, high = statistics.paired_difference(regret, baseline)
        worst = statistics.worst_first(regret, _WORST)
        found = {
            **{"difference": mean, "difference_low": low, "difference_high": high},
            "quantiles": np.moveaxis(statistics.quantiles(regret, QUANTILES), 0, -1),
            "worst_runs": self.coordinates["run"].start + worst,
            "worst_regret": np.take_along_axis(regret, worst, -1),
        }
        for name, values in found.items():
            views[name][...] = values
