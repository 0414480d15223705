"""The unit of work of a build, which a thread or a cluster's worker reads and encodes alone."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rasterio.io import DatasetReader

from ...imagery.files import open_dataset, reading
from ...imagery.grid import Grid, Row
from ...imagery.patches import Patch, cut_block, cut_row
from ...imagery.scene import Scene
from ..encoders.base import Encoder, WindowEncoder
from ..encoders.identity import DENSE_PREPROCESSING, EncoderIdentity
from ..vectors import Vectors
from .plan import Plan
from .shard import TILE, Tiles

_TILES_ACROSS_WINDOW = 5


@dataclass(frozen=True)
class Block:
    """Planned tiles that follow each other, and their rasters by number."""

    tiles: Tiles
    scenes: dict[int, Scene]


@dataclass(frozen=True)
class Encoded:
    """The tiles of a block that hold data."""

    tiles: Tiles
    vectors: Vectors
    is_approximate: bool


def blocks_of(plan: Plan, encoder: EncoderIdentity, start: int, size: int) -> Iterator[Block]:
    """Yield the plan from its tile `start`: `size` tiles at a time, or a dense encoder's window."""
    is_dense = encoder.preprocessing == DENSE_PREPROCESSING
    groups = _groups(plan, start, is_dense)
    for tiles in groups if is_dense else _regrouped(groups, size):
        yield Block(tiles, {n: plan.grids[n].scene for n in set(tiles["source"].tolist())})


class BlockEncoder:
    """Any number of threads may call it. Each keeps its last raster open, and so GDAL's cache."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._open: dict[int, tuple[str, DatasetReader]] = {}

    def __call__(self, block: Block) -> Encoded:
        encoder, tiles = self._encoder, block.tiles
        if isinstance(encoder, WindowEncoder):
            [scene] = block.scenes.values()
            windows = np.array(tiles[["left", "top", "width", "height"]].tolist())
            with reading(scene.path):
                pixels, boxes, full = cut_block(self._dataset(scene), scene, windows, encoder.size)
            parts = [encoder.embed_window(pixels, boxes[full])] if full.any() else []
        else:
            patches = [patch for row in _rows(block) for patch in self._cut(*row)]
            full = np.array([patch is not None for patch in patches])
            parts = [encoder.embed(np.array(batch)) for batch in _batches(patches, encoder.batch)]
        vectors = np.vstack(parts) if parts else np.zeros((0, 0), np.float32)
        return Encoded(tiles[full], vectors, encoder.is_approximate)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()

    def _cut(self, scene: Scene, row: Row) -> list[Patch | None]:
        with reading(scene.path):
            return list(cut_row(self._dataset(scene), scene, row, self._encoder.size))

    def _dataset(self, scene: Scene) -> DatasetReader:
        thread = threading.get_ident()
        if thread not in self._open or self._open[thread][0] != scene.path:
            self._open[thread] = scene.path, open_dataset(scene.path)
        return self._open[thread][1]


def _batches(patches: Sequence[Patch | None], size: int) -> Iterator[list[Patch]]:
    """Batch by place in the plan, so that 8-bit rounding is the same for any size of block."""
    for start in range(0, len(patches), size):
        if batch := [patch for patch in patches[start : start + size] if patch is not None]:
            yield batch


def _rows(block: Block) -> Iterator[tuple[Scene, Row]]:
    rows = groupby(block.tiles.tolist(), lambda tile: (*tile[:2], *tile[3:]))
    for (source, level, top, width, height), tiles in rows:
        lefts = np.array([tile[2] for tile in tiles])
        yield block.scenes[source], Row(level, top, width, height, lefts)


def _groups(plan: Plan, skip: int, in_squares: bool) -> Iterator[Tiles]:
    for source, (grid, count) in enumerate(zip(plan.grids, plan.counts, strict=True)):
        if skip >= count:
            skip -= count
            continue
        for level, windows in _windows(grid, in_squares):
            if skip < len(windows):
                yield np.array([(source, level, *window) for window in windows[skip:]], TILE)
            skip = max(0, skip - len(windows))


def _windows(grid: Grid, in_squares: bool) -> Iterator[tuple[int, Sequence[Sequence[int]]]]:
    if in_squares:
        return ((level, square.tolist()) for level, square in grid.blocks(_TILES_ACROSS_WINDOW))
    return ((row.level, row.windows()) for row in grid.rows())


def _regrouped(groups: Iterator[Tiles], size: int) -> Iterator[Tiles]:
    held = np.empty(0, TILE)
    for tiles in groups:
        held = np.concatenate([held, tiles])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield held
