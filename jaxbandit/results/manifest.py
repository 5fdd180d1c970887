"""What an experiment consists of, as JSON can hold it: enough to merge it without running code."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxbandit.results.identity import work_key
from jaxbandit.results.tally import Piece, blank_piece, place
from jaxbandit.results.work import Work


@dataclasses.dataclass(frozen=True)
class Manifest:
    cells: list[dict[str, Any]]  # each distinct one's labels, setting, key and experiment
    axes: dict[str, list[Any]]  # "policy", "bandit", and whatever is varied
    index: list[int]  # the cell at each point of the axes, flattened
    is_sweep: bool
    source: str  # the experiment file's text

    @property
    def experiments(self) -> dict[str, Any]:
        return {self.name(cell): cell["experiment"] for cell in self.cells}

    @property
    def digest(self) -> str:
        """The same on every host that runs this experiment."""
        cells = [(self.name(cell), cell["key"], cell["experiment"]["runs"]) for cell in self.cells]
        return hashlib.sha256(json.dumps(cells).encode()).hexdigest()

    def name(self, cell: dict[str, Any]) -> str:
        bandit = f" on {cell['bandit']}" * (len(self.axes["bandit"]) > 1)
        settings = "".join(f", {name} = {value}" for name, value in cell["setting"].items())
        return cell["policy"] + bandit + settings


def saved_manifest(work: Work) -> Manifest | None:
    """Of verified work. What another version saved is first moved to this version's keys."""
    if not (noted := work.note("manifest")):
        return None
    manifest = Manifest(**noted)
    keys = [work_key(cell["experiment"], cell["ran_on"]) for cell in manifest.cells]
    if keys != [cell["key"] for cell in manifest.cells]:
        for cell, key in zip(manifest.cells, keys, strict=True):
            if cell["key"] != key:
                work.copy(cell["key"], key)
                work.forget(cell["key"])
                cell["key"] = key
        work.write_note("manifest", vars(manifest))
        work.commit()
    return manifest


def gather(cell: dict[str, Any], shards: Sequence[Work], finals: np.ndarray | None = None) -> Piece:
    """All the runs of a cell, from its shards in order. `finals` is room for final regrets."""
    runs, keep, checkpoints = (cell["experiment"][key] for key in ("runs", "keep", "checkpoints"))
    blank = blank_piece(0, min(keep, runs), len(checkpoints), cell["arms"])
    whole = blank._replace(final_regret=np.empty(runs) if finals is None else finals)
    for number, work in enumerate(shards):
        if tally := work.tally(cell["key"]):
            whole.tally.add(tally)
            for start, piece in work.pieces(cell["key"], tally):
                place(whole, piece, number + start * len(shards), len(shards))
    return whole
