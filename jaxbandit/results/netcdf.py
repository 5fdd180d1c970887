"""results.nc: the format of stored results, which docs/results.md describes."""

import contextlib
import importlib.metadata
import io
import json
import platform
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.results.result import Result
from jaxbandit.version import VERSION

FORMAT_VERSION = 1

# Each field of a Result, and its dimensions after "policy".
_ARRAYS = {
    "mean_regret": ("round",),
    "stderr": ("round",),
    "optimal_share": ("round",),
    "mean_pulls": ("round", "arm"),
    "final_regret": ("run",),
    "regret": ("kept_run", "round"),
    "pulls": ("kept_run", "arm"),
}
_SCALARS = ("wrong_share", "engine", "fallback", "device", "seconds")
_PACKAGES = ("jax", "jaxlib", "llvmlite", "numpy")


def write(path: Path, results: Mapping[str, Result], source: str) -> None:
    import xarray

    first = next(iter(results.values()))
    runs = np.arange(first.runs, dtype=np.uint32) + first.experiment["first_run"]
    fields = _ARRAYS | dict.fromkeys(_SCALARS, ())
    data = xarray.Dataset(
        {
            name: (("policy", *dims), np.array([getattr(r, name) for r in results.values()]))
            for name, dims in fields.items()
        },
        coords={
            "policy": list(results),
            "round": first.rounds,
            "arm": np.arange(first.mean_pulls.shape[1]),
            "arm_name": ("arm", first.arm_names),
            "run": runs,
            "kept_run": runs[: len(first.regret)],
        },
        attrs=attributes({label: r.experiment for label, r in results.items()}, source),
    )
    with created(path) as stream:
        data.to_netcdf(stream, engine="h5netcdf")


def attributes(experiments: Mapping[str, Any], source: str) -> dict[str, Any]:
    versions = {"jaxbandit": VERSION} | {x: importlib.metadata.version(x) for x in _PACKAGES}
    return {
        "format_version": FORMAT_VERSION,
        "experiment": json.dumps(experiments),
        "experiment_file": source,
        "versions": json.dumps(versions | {"python": platform.python_version()}),
    }


class _Forgiving(io.FileIO):
    """Remembers a failed write and goes on, as HDF5 can crash the process on a full disk."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


@contextlib.contextmanager
def created(path: Path) -> Generator[Any]:
    with _Forgiving(path, "w+") as stream:
        try:
            yield stream
        finally:
            if stream.failure:
                raise stream.failure


def holds_sweep(path: Path) -> bool:
    with _opened(path) as data:
        return "varied" in data.attrs


def read(path: Path) -> tuple[dict[str, Result], str]:
    """The results by label, and the experiment file's text."""
    with _opened(path) as data:
        results = {
            label: Result(
                rounds=data["round"].values,
                experiment=experiment,
                **{name: data[name].values[row] for name in _ARRAYS},
                **{name: data[name].values.tolist()[row] for name in _SCALARS},
            )
            for row, (label, experiment) in enumerate(json.loads(data.attrs["experiment"]).items())
        }
        return results, data.attrs["experiment_file"]


def read_experiments(path: Path) -> dict[str, Any]:
    with _opened(path) as data:
        return json.loads(data.attrs["experiment"])


@contextlib.contextmanager
def _opened(path: Path) -> Generator[Any]:
    import xarray

    try:
        with (
            path.open("rb") as stream,  # given a path, HDF5 would need the file system's locks
            xarray.open_dataset(stream, engine="h5netcdf", create_default_indexes=False) as data,
        ):
            version = data.attrs["format_version"]
            if version == FORMAT_VERSION:
                yield data
                return
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a jaxbandit result ({error}).") from None
    raise InputError(
        f"{path} has format version {version}, and this jaxbandit reads version "
        f"{FORMAT_VERSION}. Upgrade jaxbandit."
    )
