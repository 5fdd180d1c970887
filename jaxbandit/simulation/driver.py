"""The one host loop: it cuts runs into blocks and plays them on threads, on any engine."""

import collections
import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from jaxbandit.results.tally import Piece
from jaxbandit.results.work import Work
from jaxbandit.simulation.block import Segment
from jaxbandit.simulation.job import BaseJob
from jaxbandit.simulation.progress import Progress

Take = Callable[[Segment, Piece], None]


def drive(
    job: BaseJob,
    wanted: Iterable[Segment],
    take: Take,
    progress: Progress,
    work: Work | None = None,
) -> None:
    """Play these runs, and hand them to `take` in order, so that timing changes no last digit.

    With `work`, blocks in progress are saved there, and taken up again.
    """
    stopped, handed_over = threading.Event(), time.perf_counter()
    waiting: collections.deque[tuple[list[Segment], Future[list[Piece]]]] = collections.deque()

    def hand_over() -> None:
        nonlocal handed_over
        segments, future = waiting.popleft()
        pieces, now = future.result(), time.perf_counter()
        seconds_a_run = (now - handed_over) / sum(len(segment.runs) for segment in segments)
        for segment, piece in zip(segments, pieces, strict=True):
            piece.tally.seconds = seconds_a_run * len(segment.runs)
            take(segment, piece)
        if work:
            work.forget(_name(job, segments))
            work.commit(only_if_due=True)
        handed_over = now

    with ThreadPoolExecutor(job.engine.workers) as pool:
        try:
            for segments in blocks(wanted, job.capacity):
                waiting.append(
                    (segments, pool.submit(_play, job, segments, progress, work, stopped))
                )
                if len(waiting) > 2 * job.engine.workers:
                    hand_over()
            while waiting:
                hand_over()
        finally:
            stopped.set()


def blocks(wanted: Iterable[Segment], capacity: int) -> Iterator[list[Segment]]:
    """Full blocks, then one of what is left. Without its first blocks, the rest are cut alike."""
    block, room = [], capacity
    for cell, runs in wanted:
        while runs:
            block.append(Segment(cell, runs[:room]))
            runs, room = runs[room:], room - len(runs[:room])
            if not room:
                yield block
                block, room = [], capacity
    if block:
        yield block


def _play(
    job: BaseJob,
    segments: list[Segment],
    progress: Progress,
    work: Work | None,
    stopped: threading.Event,
) -> list[Piece]:
    if stopped.is_set():
        raise CancelledError
    block, saved = job.block(segments), time.monotonic()
    if work and (snapshot := work.snapshot(_name(job, segments))):
        block.restore(snapshot)
        progress.skip(block.t * block.count)
    for rounds in block.play():
        progress.advance(rounds * block.count)
        if stopped.is_set():
            raise CancelledError
        if work and time.monotonic() - saved >= work.save_every:
            work.write_snapshot(_name(job, segments), block.snapshot())
            saved = time.monotonic()
    return block.pieces()


def _name(job: BaseJob, segments: list[Segment]) -> str:
    listed = [(job.keys[cell], runs[0], len(runs), runs.step) for cell, runs in segments]
    return hashlib.sha256(str(listed).encode()).hexdigest()
