"""Map the similarity of every place to a query, at the resolution of the grid."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.outputs import Layout, check_geotiff, create_rasters
from ...imagery.pixel_grid import PixelGrid
from ...imagery.sources.files import HEATMAP_TAG
from ...options.results import Heatmap, HeatmapRequest
from ...progress import Progress, silent
from ..guard import writes
from ..index.index import Index, Numbers
from ..index.shard import Shard
from ..index.store import open_index

# In cells. It holds the two float64 sums to 270 MB; a larger map gets coarser cells.
_MAX_SIDE = 4096
# Tiles scored at a time, which bounds the memory and the wait for a cancel.
_CHUNK_ROWS = 8192
# The range of the colour ramp: most of the map stays clear, and one peak does not set the top.
_RAMP_PERCENTILES = (80, 99.5)


@writes("output")
def write_heatmap(
    index: Path, request: HeatmapRequest | None, output: Path, progress: Progress = silent
) -> Heatmap:
    """Write a GeoTIFF whose cells hold the mean cosine of the tiles that cover them.

    It shows one level of the grid. With several queries, a tile counts with its best.
    """
    opened = open_index(index)
    if request is None:
        raise LandSiftError("The indexed images share no map; search without a heat map.")
    check_geotiff(output)
    queries = np.array([np.frombuffer(b64decode(text), "<f4") for text in request.vectors])
    transform, (height, width) = _heatmap_grid(opened, request.level)
    # Each tile adds to the corners of its box; two running sums then fill all boxes at once.
    sums, layers = np.zeros((2, height + 1, width + 1)), np.arange(2)[:, None]
    for done, shard, rows, boxes in _tiles_at(opened, request.level):
        progress(done)
        values = np.stack([shard.cosines(queries, rows).max(axis=0), np.ones(len(rows))])
        left, top = _cells(transform, boxes[:, 0], boxes[:, 3], (width - 1, height - 1))
        right, bottom = _cells(transform, boxes[:, 2], boxes[:, 1], (width, height))
        for row, row_sign in ((top, 1), (np.maximum(bottom, top + 1), -1)):
            for column, column_sign in ((left, 1), (np.maximum(right, left + 1), -1)):
                np.add.at(sums, (layers, row, column), row_sign * column_sign * values)
    total, cover = sums.cumsum(axis=1, out=sums).cumsum(axis=2, out=sums)[:, :-1, :-1]
    scores = np.full((height, width), np.nan, np.float32)
    np.divide(total, cover, out=scores, where=cover > 0.5)
    grid = PixelGrid(transform, opened.placement.crs, width, height)
    layout = Layout(("similarity",), tags={HEATMAP_TAG: "yes"})
    with create_rasters(grid, {"heatmap": (output, layout)}) as writers:
        writers["heatmap"].write(scores, Window(0, 0, width, height))
    low, high = np.nanpercentile(scores, _RAMP_PERCENTILES)
    return Heatmap(str(output), float(low), float(high))


def _tiles_at(
    index: Index, level: int
) -> Iterator[tuple[float, Shard, Numbers, NDArray[np.float64]]]:
    """Yield the level's tiles in chunks. A raster too small for it gives its coarsest instead."""
    levels = np.zeros(len(index.sources), np.int32)
    for shard in index.shards:
        np.maximum.at(levels, shard.tiles["source"], shard.tiles["level"].clip(max=level))
    for number, shard in enumerate(index.shards):
        chosen = np.flatnonzero(shard.tiles["level"] == levels[shard.tiles["source"]])
        for start in range(0, len(chosen), _CHUNK_ROWS):
            rows = chosen[start : start + _CHUNK_ROWS]
            yield number / len(index.shards), shard, rows, index.placement.boxes(shard.tiles[rows])


def _heatmap_grid(index: Index, level: int) -> tuple[Affine, tuple[int, int]]:
    """Return the transform and shape of a north-up raster with a cell per step of the grid."""
    corners, sizes = [], []
    for *_, boxes in _tiles_at(index, level):
        corners += [boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]
        sizes.append(np.median(boxes[:, 2:] - boxes[:, :2], axis=0))
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    step = np.median(sizes, axis=0) * (1 - index.contents.grid.overlap / 100)
    cell = np.maximum(step, (high - low) / _MAX_SIDE)
    width, height = np.ceil((high - low) / cell - 1e-3).astype(int).clip(1).tolist()
    return Affine(cell[0], 0, low[0], 0, -cell[1], high[1]), (height, width)


def _cells(
    transform: Affine, x: NDArray[np.float64], y: NDArray[np.float64], limits: tuple[int, int]
) -> NDArray[np.intp]:
    """Return the column and row borders nearest to these points, as (2, n)."""
    cells = np.column_stack(~transform @ (x, y)).round()
    return np.asarray(cells.clip(0, limits).T, np.intp)
