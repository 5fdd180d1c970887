"""Work in progress, saved as it goes: one SQLite file for each shard of the runs."""

import contextlib
import hashlib
import io
import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.results.tally import PULLS, Piece, Tally

FOLDER = "work"


class Shard(NamedTuple):
    """Every `count`-th run, so that more runs only add to each shard."""

    number: int = 0
    count: int = 1

    def of(self, runs: range) -> range:
        return runs[self.number :: self.count]

    def path(self, folder: Path) -> Path:
        return folder / FOLDER / f"shard-{self.number}-of-{self.count}.sqlite"


class SavedBlock(NamedTuple):
    """What a snapshot is of."""

    segments: list[Any]  # each one's key, and the start, stop and step of its runs
    layout: str  # of its carry

    @property
    def keys(self) -> list[str]:
        return [key for key, *_ in self.segments]

    @property
    def name(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


class Work:
    """Checksummed records, held by one process at a time. A commit is whole or absent.

    A cell's key has its tally, and a piece for each block of its runs. A block in progress has a
    snapshot.
    """

    def __init__(self, path: Path, save_every: float = 10.0) -> None:
        self.path, self.save_every = path, save_every
        self._lock, self._committed = threading.Lock(), time.monotonic()
        with self._guarded():
            self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            with self._guarded():
                self._db.executescript(
                    """PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;
                    CREATE TABLE IF NOT EXISTS records
                        (kind, name, start, data, checksum, PRIMARY KEY (kind, name, start));
                    COMMIT"""
                )
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *_: Any) -> None:
        with contextlib.closing(self._db):
            if error_type is None:
                self.commit()

    def commit(self, only_if_due: bool = False) -> None:
        """Call it only where every tally matches its pieces."""
        with self._guarded():
            if not only_if_due or time.monotonic() - self._committed >= self.save_every / 2:
                self._db.commit()
                self._committed = time.monotonic()

    def verify(self) -> None:
        with self._guarded():
            if self._db.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its structure is broken")
            for *address, data, checksum in self._db.execute("SELECT * FROM records"):
                if not isinstance(data, bytes) or checksum != _checksum(address, data):
                    raise sqlite3.DatabaseError("a checksum is wrong")

    def holds(self, kind: str) -> bool:
        with self._guarded():
            return bool(self._db.execute("SELECT 1 FROM records WHERE kind = ?", [kind]).fetchone())

    def note(self, name: str) -> Any:
        data = self._get("note", name)
        return json.loads(data) if data else None

    def write_note(self, name: str, value: Any) -> None:
        self._put(("note", name, 0, json.dumps(value).encode()))

    def done(self, key: str) -> int:
        tally = self.tally(key)
        return tally.runs if tally else 0

    def tally(self, key: str) -> Tally | None:
        if not (data := self._get("tally", key)):
            return None
        runs, wrong, seconds, points = (numbers := np.frombuffer(data).copy())[:4]
        return Tally(int(runs), numbers[4:].reshape(int(points), -1), wrong, seconds)

    def add(self, key: str, piece: Piece) -> None:
        """The runs that follow those already done."""
        start, tally = 0, piece.tally
        if earlier := self.tally(key):
            start, tally = earlier.runs, earlier
            tally.add(piece.tally)
        head = [tally.runs, tally.wrong, tally.seconds, len(tally.table)]
        arrays = [[piece.tally.runs, len(piece.regret)], *piece[1:]]
        self._put(
            ("tally", key, 0, _pack(head, tally.table)), ("piece", key, start, _pack(*arrays))
        )

    def pieces(self, key: str, tally: Tally) -> Iterator[tuple[int, Piece]]:
        """Where each piece starts among this shard's runs, and its values for each run."""
        start, points, arms = 0, len(tally.table), tally.table.shape[1] - PULLS
        while start < tally.runs:
            if not (data := self._get("piece", key, start)):
                raise self._damaged("some runs are missing")
            numbers = np.frombuffer(data)
            runs, kept = map(int, numbers[:2])
            final, regret, pulls = np.split(numbers[2:], [runs, runs + kept * points])
            yield start, Piece(tally, final, regret.reshape(-1, points), pulls.reshape(-1, arms))
            start += runs

    def saved_blocks(self) -> list[SavedBlock]:
        with self._guarded():
            rows = self._db.execute("SELECT data FROM records WHERE kind = 'block'").fetchall()
        return [SavedBlock(*json.loads(data)) for (data,) in rows]

    def snapshot(self, block: SavedBlock) -> list[np.ndarray] | None:
        data = self._get("snapshot", block.name)
        return list(np.load(io.BytesIO(data)).values()) if data else None

    def write_snapshot(self, block: SavedBlock, arrays: list[Any]) -> None:
        np.savez(data := io.BytesIO(), *arrays)
        self._put(
            ("block", block.name, 0, json.dumps(block).encode()),
            ("snapshot", block.name, 0, data.getvalue()),
        )
        self.commit()

    def forget(self, name: str) -> None:
        """Drop a snapshot, or all of a cell."""
        with self._guarded():
            kinds = "kind IN ('block', 'snapshot', 'tally', 'piece')"
            self._db.execute(f"DELETE FROM records WHERE {kinds} AND name = ?", [name])

    def forget_snapshots(self) -> None:
        with self._guarded():
            self._db.execute("DELETE FROM records WHERE kind IN ('block', 'snapshot')")

    def rename(self, old: str, new: str) -> None:
        """Move a cell's finished runs to another key, unless that has some already."""
        if (tally := self._get("tally", old)) and not self.done(new):
            with self._guarded():
                query = "SELECT start FROM records WHERE kind = 'piece' AND name = ?"
                starts = self._db.execute(query, [old]).fetchall()
            self._put(("tally", new, 0, tally))
            for (start,) in starts:
                self._put(("piece", new, start, self._get("piece", old, start) or b""))
        self.forget(old)

    def _get(self, *address: Any) -> bytes | None:
        with self._guarded():
            where, address = "kind = ? AND name = ? AND start = ?", (*address, 0)[:3]
            row = self._db.execute(f"SELECT data FROM records WHERE {where}", address).fetchone()
        return row and row[0]

    def _put(self, *records: tuple[str, str, int, bytes]) -> None:
        rows = [(*address, data, _checksum(address, data)) for *address, data in records]
        with self._guarded():
            self._db.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", rows)

    @contextlib.contextmanager
    def _guarded(self) -> Generator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorname", "")
                if code == "SQLITE_BUSY":
                    raise InputError(
                        f"Another process is at work on {self.path}. Wait for it, or stop it."
                    ) from None
                if not code.startswith(_NOT_SAVED):
                    raise self._damaged(str(error)) from None
                if hasattr(self, "_db"):
                    self._db.close()  # so that no other thread saves on top of what was lost
                self._failure = OSError(
                    f"Cannot save to {self.path}: {error}. Make room, and run the same command "
                    "again to carry on."
                )
                raise self._failure from None

    def _damaged(self, cause: str) -> Exception:
        return getattr(self, "_failure", None) or InputError(
            f"{self.path} is damaged ({cause}). Delete it, and its runs will be computed again."
        )


_NOT_SAVED = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def _pack(*arrays: Any) -> bytes:
    return b"".join(np.asarray(array, "<f8").tobytes() for array in arrays)


def _checksum(address: list[Any], data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(repr(address).encode()))
