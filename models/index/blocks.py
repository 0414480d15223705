"""The unit of work of a build, which a thread or a cluster's worker reads and encodes alone."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ...imagery.chips import Chip, cut_block, cut_row
from ...imagery.raster import Raster
from ...imagery.reader import VISUAL, RasterReader
from ...imagery.tile_grid import TileGrid, TileRow
from ..encoders.base import Encoder, WindowEncoder
from ..encoders.identity import EncoderIdentity
from ..vectors import Vectors
from .plan import Plan
from .shard import TILE, Tiles

# Tiles on a window's edge are encoded twice; a wider window repeats fewer, and needs more memory.
_TILES_ACROSS_WINDOW = 5


@dataclass(frozen=True)
class Block:
    """Consecutive tiles of a plan, and their rasters by source number."""

    tiles: Tiles
    rasters: dict[int, Raster]


@dataclass(frozen=True)
class Encoded:
    """The n tiles of a block that hold data, and their (n, d) embeddings."""

    tiles: Tiles
    vectors: Vectors
    is_approximate: bool


def blocks_of(plan: Plan, encoder: EncoderIdentity, start: int, size: int) -> Iterator[Block]:
    """Yield the plan from its tile `start`: `size` tiles at a time, or a dense encoder's window."""
    is_dense = encoder.family.dense
    groups = _groups(plan, start, is_dense)
    for tiles in groups if is_dense else _regrouped(groups, size):
        yield Block(tiles, {n: plan.rasters[n] for n in set(tiles["source"].tolist())})


class BlockEncoder:
    """Reads and encodes blocks, in any number of threads.

    Each thread keeps its last raster open, and with it GDAL's cache of that raster.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._open: dict[int, RasterReader] = {}

    def __call__(self, block: Block) -> Encoded:
        encoder, tiles = self._encoder, block.tiles
        if isinstance(encoder, WindowEncoder):
            [raster] = block.rasters.values()
            windows = np.array(tiles[["left", "top", "width", "height"]].tolist())
            pixels, boxes, has_data = cut_block(self._reader(raster), windows, encoder.size)
            parts = [encoder.embed_window(pixels, boxes[has_data])] if has_data.any() else []
        else:
            chips = [chip for row in _rows(block) for chip in self._cut(*row)]
            has_data = np.array([chip is not None for chip in chips])
            parts = [encoder.embed(np.array(batch)) for batch in _batches(chips, encoder.batch)]
        vectors = np.vstack(parts) if parts else np.zeros((0, 0), np.float32)
        return Encoded(tiles[has_data], vectors, encoder.is_approximate)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _cut(self, raster: Raster, row: TileRow) -> Iterator[Chip | None]:
        return cut_row(self._reader(raster), row, self._encoder.size)

    def _reader(self, raster: Raster) -> RasterReader:
        thread = threading.get_ident()
        if thread not in self._open or self._open[thread].raster.path != raster.path:
            self._open[thread] = RasterReader(raster, VISUAL)
        return self._open[thread]


def _batches(chips: Sequence[Chip | None], size: int) -> Iterator[list[Chip]]:
    """Batch by place in the plan, so that 8-bit rounding is the same for any size of block."""
    for start in range(0, len(chips), size):
        if batch := [chip for chip in chips[start : start + size] if chip is not None]:
            yield batch


def _rows(block: Block) -> Iterator[tuple[Raster, TileRow]]:
    rows = groupby(block.tiles.tolist(), lambda tile: (*tile[:2], *tile[3:]))
    for (source, level, top, width, height), tiles in rows:
        lefts = np.array([tile[2] for tile in tiles])
        yield block.rasters[source], TileRow(level, top, width, height, lefts)


def _groups(plan: Plan, skip: int, in_squares: bool) -> Iterator[Tiles]:
    for source, (grid, count) in enumerate(zip(plan.grids, plan.counts, strict=True)):
        if skip >= count:
            skip -= count
            continue
        for level, windows in _windows(grid, in_squares):
            if skip < len(windows):
                yield np.array([(source, level, *window) for window in windows[skip:]], TILE)
            skip = max(0, skip - len(windows))


def _windows(grid: TileGrid, in_squares: bool) -> Iterator[tuple[int, Sequence[Sequence[int]]]]:
    if in_squares:
        return ((level, square.tolist()) for level, square in grid.blocks(_TILES_ACROSS_WINDOW))
    return ((row.level, row.windows()) for row in grid.rows())


def _regrouped(groups: Iterator[Tiles], size: int) -> Iterator[Tiles]:
    pending = np.empty(0, TILE)
    for tiles in groups:
        pending = np.concatenate([pending, tiles])
        while len(pending) >= size:
            yield pending[:size]
            pending = pending[size:]
    if len(pending):
        yield pending
