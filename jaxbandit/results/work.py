"""Work in progress, saved as it goes: one SQLite file for each shard of the runs."""

import contextlib
import hashlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxbandit.results.records import Address, Records
from jaxbandit.results.tally import PULLS, Piece, Tally

FOLDER = "work"
MAX_SHARDS = 500  # a merge holds them all open
_STRETCH = 2**18  # numbers that are copied at a time


class Shard(NamedTuple):
    """Every `count`-th run, so that more runs only add to each shard."""

    number: int = 0
    count: int = 1

    def of(self, runs: range) -> range:
        return runs[self.number :: self.count]

    def path(self, folder: Path) -> Path:
        return folder / FOLDER / f"shard-{self.number}-of-{self.count}.sqlite"

    def receipt(self, folder: Path) -> Path:
        """A file that names the experiment once this shard has finished it."""
        return self.path(folder).with_suffix(".done")


class SavedBlock(NamedTuple):
    """What a snapshot is of."""

    segments: list[Any]  # each one's key, and the start, stop and step of its runs
    layout: str  # of its carry

    @property
    def keys(self) -> list[str]:
        return [key for key, *_ in self.segments]

    @property
    def runs(self) -> list[range]:
        return [range(*runs) for _, *runs in self.segments]

    @property
    def size(self) -> int:
        return sum(map(len, self.runs))

    @property
    def name(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


class Work:
    """A cell's key has its tally, and a piece for each block of its runs.

    A block in progress has a snapshot, which is a list of arrays.
    """

    def __init__(self, path: Path, save_every: float = 10.0) -> None:
        self.path, self.save_every = path, save_every
        self._records, self._committed = Records(path), time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *_: Any) -> None:
        with contextlib.closing(self._records):
            if error_type is None:
                self.commit()

    def commit(self, only_if_due: bool = False) -> None:
        """Call it only where every tally matches its pieces."""
        if not only_if_due or time.monotonic() - self._committed >= self.save_every / 2:
            self._records.commit()
            self._committed = time.monotonic()

    def verify(self) -> None:
        self._records.verify()

    def holds_runs(self) -> bool:
        return any(map(self._records.addresses, ("tally", "block")))

    def note(self, name: str) -> Any:
        return self._json(Address("note", name))

    def write_note(self, name: str, value: Any) -> None:
        self._records.put({Address("note", name): [json.dumps(value).encode()]})

    def done(self, key: str) -> int:
        head = next(self._records.parts(Address("tally", key)), None)
        return int(np.frombuffer(head, count=1)[0]) if head else 0

    def tally(self, key: str) -> Tally | None:
        if not (data := self._records.get(Address("tally", key))):
            return None
        runs, wrong, seconds, points = (numbers := np.frombuffer(data))[:4]
        return Tally(int(runs), numbers[4:].reshape(int(points), -1), wrong, seconds)

    def add(self, key: str, piece: Piece) -> None:
        """The runs that follow those already done."""
        start, tally = 0, piece.tally
        if earlier := self.tally(key):
            start, tally = earlier.runs, earlier
            tally.add(piece.tally)
        self._records.put(_tally_record(key, tally) | _piece_record(key, start, piece))

    def pieces(self, key: str, tally: Tally) -> Iterator[tuple[int, Piece]]:
        """Where each piece starts among this shard's runs, and its values for each run."""
        start, points, arms = 0, len(tally.table), tally.table.shape[1] - PULLS
        while start < tally.runs:
            if not (data := self._records.get(Address("piece", key, start))):
                raise self._records.damaged("some runs are missing")
            numbers = np.frombuffer(data)
            runs, kept = map(int, numbers[:2])
            final, regret, pulls = np.split(numbers[2:], [runs, runs + kept * points])
            yield start, Piece(tally, final, regret.reshape(-1, points), pulls.reshape(-1, arms))
            start += runs

    def copy(self, old: str, new: str, kept: int | None = None, points: Any = slice(None)) -> None:
        """Give another key a cell's finished runs, unless it has as many already.

        `kept` is how many of this shard's runs keep their curves, and `points` picks checkpoints.
        """
        if self.done(old) <= self.done(new) or not (tally := self.tally(old)):
            return
        self.forget(new)
        for start, piece in self.pieces(old, tally):
            rows = slice(None if kept is None else max(kept - start, 0))
            less = piece._replace(regret=piece.regret[rows, points], pulls=piece.pulls[rows])
            self._records.put(_piece_record(new, start, less))
        tally.table = tally.table[points]
        self._records.put(_tally_record(new, tally))

    def saved_blocks(self) -> list[SavedBlock]:
        return [SavedBlock(*self._json(each)) for each in self._records.addresses("block")]

    def snapshot(self, block: SavedBlock) -> list[np.ndarray]:
        """Empty if the block has none."""
        name = block.name
        return [
            np.frombuffer(self._records.get(Address("array", name, n)), dtype).reshape(shape)
            for n, (dtype, shape) in enumerate(self._json(Address("shapes", name)) or [])
        ]

    def write_snapshot(self, block: SavedBlock, arrays: list[np.ndarray]) -> None:
        name, shapes = block.name, [(array.dtype.name, array.shape) for array in arrays]
        self._records.put(
            {
                Address("block", name): [json.dumps(block).encode()],
                Address("shapes", name): [json.dumps(shapes).encode()],
                **{Address("array", name, n): _bytes(x, x.dtype) for n, x in enumerate(arrays)},
            }
        )
        self.commit()

    def forget(self, name: str) -> None:
        """Drop a snapshot, or all of a cell."""
        self._records.delete(name, ["block", "shapes", "array", "tally", "piece"])

    def forget_old_snapshots(self) -> bool:
        """Drop those of version 0.1.0, which do not say what they are of. Were there any?"""
        for address in (found := self._records.addresses("snapshot")):
            self._records.delete(address.name, ["snapshot"])
        return bool(found)

    def _json(self, address: Address) -> Any:
        return json.loads(self._records.get(address) or "null")


def _tally_record(key: str, tally: Tally) -> dict[Address, Any]:
    head = [tally.runs, tally.wrong, tally.seconds, len(tally.table)]
    return {Address("tally", key): _doubles(head, tally.table)}


def _piece_record(key: str, start: int, piece: Piece) -> dict[Address, Any]:
    head = [len(piece.final_regret), len(piece.regret)]
    return {Address("piece", key, start): _doubles(head, *piece[1:])}


def _doubles(*arrays: Any) -> Iterator[bytes]:
    for array in arrays:
        yield from _bytes(np.asarray(array), "<f8")


def _bytes(array: np.ndarray, dtype: Any) -> Iterator[bytes]:
    numbers = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _STRETCH):
        yield np.asarray(numbers[start : start + _STRETCH], dtype).tobytes()
