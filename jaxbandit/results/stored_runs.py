"""Looking up a single run in results."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.results.comparison import Comparison
from jaxbandit.results.identity import Experiment, identity

_DECIDE_A_RUN = ("policy", "bandit", "horizon", "seed", "delay", "batch")


class StoredRun(NamedTuple):
    experiment: Experiment
    engine: str
    device: str
    regret: float


def find_runs(results: Any, wanted: Experiment, run: int) -> Iterator[StoredRun]:
    """That run of each cell with the same policy, bandit and settings, whatever their code."""
    if isinstance(results, Comparison):
        experiments = [result.experiment for result in results.values()]
    else:
        experiments = json.loads(results.attrs["experiment"]).values()
    ours = identity(wanted)
    for number, experiment in enumerate(experiments):
        theirs, row = identity(experiment), run - experiment["first_run"]
        if all(theirs[key] == ours[key] for key in _DECIDE_A_RUN) and 0 <= row < experiment["runs"]:
            cell = _cell(results, number)
            engine, device = (np.asarray(text).item() for text in (cell.engine, cell.device))
            yield StoredRun(experiment, engine, device, float(cell.final_regret[row]))


def _cell(results: Any, number: int) -> Any:
    if isinstance(results, Comparison):
        return list(results.values())[number]
    place = np.argwhere(results.cell.values == number)[0]
    return results.isel(dict(zip(results.cell.dims, place, strict=True)))
