"""Stream a plan's tiles through an encoder: this thread reads while others compute."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from ...imagery.files import open_raster
from ...imagery.patches import Patch, cut_block, cut_row
from ...progress import Countdown, Progress
from ..encoders.base import Encoder, WindowEncoder
from ..vectors import Vectors
from .journal import Journal
from .plan import Plan
from .shard import TILE, Tiles

# Enough queued work to outlast the read of a row of coarse tiles.
_BATCHES_AHEAD_PER_STREAM = 4

_TILES_ACROSS_WINDOW = 5

_Cut = tuple[tuple[int, ...], Patch | None]
_Job = tuple[int, Tiles, Callable[[], Vectors]]
"""The position reached in the plan, the tiles that hold data, and how to embed them."""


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

    if isinstance(encoder, WindowEncoder):
        jobs, ahead = _window_jobs(plan, start, encoder, encoder.size), encoder.streams
    else:
        jobs, ahead = _patch_jobs(plan, start, encoder), _BATCHES_AHEAD_PER_STREAM * encoder.streams
    try:
        with closing(jobs):
            for position, tiles, embed in jobs:
                if len(tiles):
                    pending.append((position, tiles, pool.submit(embed)))
                    settle(leave=ahead)
                else:
                    settle(leave=0)
                    countdown.reach(position)
        settle(leave=0)
    finally:
        pool.shutdown(cancel_futures=True)


def _patch_jobs(plan: Plan, start: int, encoder: Encoder) -> Generator[_Job, None, None]:
    with closing(_cuts(plan, start, encoder.size)) as cuts:
        for position, batch in _batches(cuts, start, encoder.batch):
            tiles, patches = np.array([tile for tile, _ in batch], TILE), [p for _, p in batch]
            yield position, tiles, partial(encoder.embed, np.array(patches))


def _window_jobs(
    plan: Plan, start: int, encoder: WindowEncoder, size: int
) -> Generator[_Job, None, None]:
    position = 0
    for source, (grid, count) in enumerate(zip(plan.grids, plan.counts, strict=True)):
        if position + count <= start:
            position += count
            continue
        with open_raster(grid.scene.path) as dataset:
            for level, windows in grid.blocks(_TILES_ACROSS_WINDOW):
                position += len(windows)
                if position > start:
                    pixels, boxes, full = cut_block(dataset, grid.scene, windows, size)
                    tiles = np.array([(source, level, *w) for w in windows[full].tolist()], TILE)
                    yield position, tiles, partial(encoder.embed_window, pixels, boxes[full])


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
