"""The ground that each tile stands for. Tiles may overlap; their cells never do."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.features
from affine import Affine
from numpy.typing import NDArray
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.outputs import Layout, create_rasters
from ...imagery.pixel_grid import PixelGrid
from ..index.index import Index
from ..index.shard import Tiles, by_source

# About the width of the largest screens.
_MAX_SIDE = 4096
# Where the cells do not fit the extent, pixels this much finer keep their borders in place.
# A raster past this side gets half of that, since it is written again at each click.
_FINER, _SMALL_SIDE = 4, 256


def cells_of(index: Index, tiles: Tiles) -> Tiles:
    """Shrink each tile to the middle of its overlaps. The last of a row takes what is left."""
    sizes = index.placement.sizes[tiles["source"]]
    cells = tiles.copy()
    for start, extent, length in zip(("left", "top"), ("width", "height"), sizes.T, strict=True):
        first, size = tiles[start], tiles[extent]
        step = np.maximum(1, (size * (1 - index.contents.grid.overlap / 100)).round()).astype(int)
        regular = -(-first // step) * step + (size - step) // 2
        cells[start] = np.where(first == 0, 0, regular)
        cells[extent] = np.where(first + size == length, length, regular + step) - cells[start]
    return cells


class Cells:
    """`finest` marks the tiles that cover the ground once, which areas and rasters are made of.

    `observed` is the share of each cell that holds data, and counts towards areas.
    """

    def __init__(
        self, index: Index, tiles: Tiles, finest: NDArray[np.bool_], observed: NDArray[Any]
    ) -> None:
        self._index, self._cells, self.finest = index, cells_of(index, tiles), finest
        self.crs, self._observed = index.placement.crs, observed

    @cached_property
    def corners(self) -> NDArray[np.float64]:
        return self._index.placement.corners(self._cells)

    @cached_property
    def km2(self) -> NDArray[np.float64] | None:
        if not self.crs:
            return None
        cells, areas = self._cells, np.zeros(len(self._cells))
        for number, own in by_source(cells).items():
            rows = self._index.sources[number].scene.grid.pixel_areas()
            areas[own] = rows[cells["top"][own] + cells["height"][own] // 2] / 1e6
        return np.asarray(areas * cells["width"] * cells["height"] * self._observed)

    def at(self, source: int, column: int, row: int) -> list[int]:
        """Return the position of the finest cell that holds a raster's pixel, if there is one."""
        tops, bottoms = self._rows
        positions = np.flatnonzero((tops <= row) & (row < bottoms) & self.finest)
        cells = self._cells[positions]
        holds = (cells["left"] <= column) & (column < cells["left"] + cells["width"])
        return list(positions[holds & (cells["source"] == source)].tolist())

    @cached_property
    def _rows(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return self._cells["top"].copy(), self._cells["top"] + self._cells["height"]

    def write(self, values: NDArray[Any], path: Path, layout: Layout) -> None:
        """Write a value per tile as a GeoTIFF of about the grid's resolution."""
        grid, positions = self._raster
        painted = np.append(values, layout.storage()[1])[positions]
        with create_rasters(grid, {"map": (path, layout)}) as writers:
            writers["map"].write(painted, Window(0, 0, grid.width, grid.height))

    @cached_property
    def _raster(self) -> tuple[PixelGrid, NDArray[np.int32]]:
        """Return a north-up grid, and the position of the tile at each pixel or else -1."""
        if not self._index.placement.is_one_map and np.ptp(self._cells["source"]):
            raise LandSiftError("The indexed images share no map; ask for polygons only.")
        positions, corners = np.flatnonzero(self.finest), self.corners[self.finest]
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        # Half a cell, because overlapping tiles meet halfway between two steps of the grid.
        size = np.maximum(np.median(np.ptp(corners, axis=1), axis=0) / 2, (high - low) / _MAX_SIDE)
        width, height = np.ceil((high - low) / size - 1e-3).astype(int).clip(1).tolist()
        # A last pixel that overhangs by more than half would have its centre on no tile.
        if not np.allclose(size * (width, height), high - low, rtol=1e-6, atol=0):
            finer = _FINER if max(width, height) <= _SMALL_SIDE else _FINER // 2
            width, height = (min(finer * side, _MAX_SIDE) for side in (width, height))
            size = (high - low) / (width, height)
        transform = Affine(size[0], 0, low[0], 0, -size[1], high[1])
        rings = ({"type": "Polygon", "coordinates": [[*c, c[0]]]} for c in corners.tolist())
        burnt = rasterio.features.rasterize(
            zip(rings, positions.tolist(), strict=True),
            (height, width),
            fill=-1,
            transform=transform,
            dtype="int32",
        )
        return PixelGrid(transform, self.crs, width, height), burnt
