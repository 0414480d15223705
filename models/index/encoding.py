"""Stream a plan's tiles through an encoder: this thread reads while others compute."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np

from ...imagery.files import open_raster
from ...imagery.patches import Patch, cut_row
from ...progress import Countdown, Progress
from ..encoders.base import Encoder
from ..vectors import Vectors
from .journal import Journal
from .plan import Plan
from .shard import TILE, Tiles

# Enough queued work to outlast the read of a row of coarse tiles.
_BATCHES_AHEAD_PER_STREAM = 4

_Cut = tuple[tuple[int, ...], Patch | None]


def encode(plan: Plan, encoder: Encoder, journal: Journal, progress: Progress) -> None:
    """Append to the journal the tiles that it lacks."""
    start = journal.position
    countdown = Countdown(progress, sum(plan.counts), "tiles", start)
    pending: deque[tuple[int, Tiles, Future[Vectors]]] = deque()
    pool = ThreadPoolExecutor(encoder.streams)

    def settle(leave: int) -> None:
        while len(pending) > leave:
            position, tiles, vectors = pending.popleft()
            journal.append(position, tiles, vectors.result())
            countdown.reach(position)

    try:
        with closing(_cuts(plan, start, encoder.size)) as cuts:
            for position, batch in _batches(cuts, start, encoder.batch):
                if batch:
                    tiles, patches = zip(*batch, strict=True)
                    vectors = pool.submit(encoder.embed, np.stack(patches))
                    pending.append((position, np.array(list(tiles), TILE), vectors))
                    settle(leave=_BATCHES_AHEAD_PER_STREAM * encoder.streams)
                else:
                    settle(leave=0)
                    countdown.reach(position)
        settle(leave=0)
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(cuts: Iterator[_Cut], start: int, size: int) -> Iterator[tuple[int, list[_Cut]]]:
    """Group the tiles that hold data, with the position reached in the plan.

    A long stretch of empty tiles yields empty groups, to show progress and allow a cancel.
    """
    batch: list[_Cut] = []
    position = reported = start
    for position, cut in enumerate(cuts, start + 1):
        if cut[1] is not None:
            batch.append(cut)
        if len(batch) == size or position - reported >= 32 * size:
            yield position, batch
            batch, reported = [], position
    yield position, batch


def _cuts(plan: Plan, skip: int, size: int) -> Generator[_Cut, None, None]:
    for source, (grid, count) in enumerate(zip(plan.grids, plan.counts, strict=True)):
        if skip >= count:
            skip -= count
            continue
        with open_raster(grid.scene.path) as dataset:
            for whole in grid.rows():
                row = replace(whole, lefts=whole.lefts[skip:])
                skip = max(0, skip - len(whole.lefts))
                patches = cut_row(dataset, grid.scene, row, size)
                for left, patch in zip(row.lefts.tolist(), patches, strict=True):
                    yield (source, row.level, left, row.top, row.width, row.height), patch
