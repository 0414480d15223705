"""The multi-level grid of overlapping tiles that are square on the ground."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated

import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import Field

from ..options.grid import TILE_SIZE, GridOptions
from ..options.inputs import Region
from .pixel_grid import PixelGrid

# A search looks for things like a house with its plot; a scene class describes a city block.
_ROOF_METRES, _BLOCK_METRES = 25, 60
# One patch of the default encoder. A smaller tile has too few pixels to show a texture.
_SMALLEST_TILE = 32
# A photograph of 3:2 is still one tile.
_NEARLY_SQUARE = 1.5


@dataclass(frozen=True)
class TileRow:
    """Tiles side by side, in source pixels."""

    level: int
    top: int
    width: int
    height: int
    lefts: NDArray[np.int64]

    def windows(self) -> list[tuple[int, int, int, int]]:
        return [(left, self.top, self.width, self.height) for left in self.lefts.tolist()]


@dataclass(frozen=True)
class TileScale:
    """The height of a tile, also on the ground where the imagery has a CRS."""

    pixels: Annotated[int, Field(gt=0)]
    metres: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    @classmethod
    def of(cls, grid: PixelGrid, pixels: int) -> TileScale:
        # Rounded, as the exact size of a pixel in degrees would give away a site's latitude.
        return cls(pixels, grid.resolution and float(f"{pixels * grid.resolution:.3g}"))

    def on(self, grid: PixelGrid) -> int:
        """Return the tile size that shows as much ground, or else as many pixels."""
        metres, pixels = grid.resolution, self.pixels
        if metres and self.metres and abs(self.metres / metres / pixels - 1) > 0.02:
            pixels = max(round(self.metres / metres), _SMALLEST_TILE)
        return min(max(pixels, TILE_SIZE.low), TILE_SIZE.high)


def _search_tile_size(grid: PixelGrid, alone: bool) -> int:
    """A plain chip among others is a sample, and becomes one tile."""
    if grid.is_chip and not grid.crs and not alone:
        return max(grid.width, grid.height)
    return _size_for(grid, _ROOF_METRES, tiles_across=12 if alone else 0)


def scene_tile_size(grid: PixelGrid) -> int:
    """Return a size that shows what kind of place a tile is."""
    return _size_for(grid, _BLOCK_METRES, tiles_across=6)


def _size_for(grid: PixelGrid, metres: float, tiles_across: int) -> int:
    """Return a multiple of the smallest tile that is near `metres`, within 64 to 512 px."""
    step, size = _SMALLEST_TILE, 128
    if grid.resolution:
        size = min(max(step * round(metres / grid.resolution / step), 64), 512)
    if tiles_across:  # A small image needs enough tiles to be worth the work.
        size = min(size, step * max(1, min(grid.width, grid.height) // (step * tiles_across)))
    return size


def tile_around(point: shapely.Point, grid: PixelGrid, height: int) -> shapely.Polygon:
    """Return the tile centred on a point, moved to lie inside the grid. All is in pixels."""
    width = height * float(grid.aspect(point.y))
    left, top = max(point.x - width / 2, 0), max(point.y - height / 2, 0)
    right, bottom = min(left + width, grid.width), min(top + height, grid.height)
    return shapely.box(right - width, bottom - height, right, bottom)


@dataclass(frozen=True)
class TileGrid:
    """The tiles of one raster. With `area`, in pixels, only the tiles needed to cover it."""

    pixels: PixelGrid
    tile_size: int
    overlap: float
    levels: int
    area: shapely.Geometry | None = None

    @classmethod
    def over(
        cls,
        pixels: PixelGrid,
        options: GridOptions,
        area: Sequence[Region] = (),
        alone: bool = True,
    ) -> TileGrid:
        """`alone` says that no other raster is indexed with this one."""
        inside = None
        if area:
            parts = [pixels.place(region) for region in area]
            inside = shapely.union_all(parts) & pixels.outline
        size = options.tile_size or _search_tile_size(pixels, alone)
        return cls(pixels, size, options.overlap, options.levels, inside)

    def estimate(self) -> float:
        """Return roughly how many tiles there are, at no cost however many that is."""
        covered = self.pixels.width * self.pixels.height if self.area is None else self.area.area
        return sum(covered / self._step(height) ** 2 / self._aspect() for height in self.heights())

    def rows(self) -> Iterator[TileRow]:
        pixels = self.pixels
        if self.area is not None and self.area.area == 0:
            return
        if self._is_one_tile():
            yield TileRow(0, 0, pixels.width, pixels.height, np.zeros(1, np.int64))
            return
        for level, height in enumerate(self.heights()):
            tops = self._starts(pixels.height, height)
            # In degrees, a tile needs more columns the further it lies from the equator.
            widths = (height * pixels.aspect(tops + height / 2)).round().clip(1, pixels.width)
            borders = _borders(tops, height, pixels.height)
            for number, width in enumerate(widths.astype(int).tolist()):
                lefts = self._lefts(width, borders[number], borders[number + 1])
                if len(lefts):
                    yield TileRow(level, int(tops[number]), width, height, lefts)

    def blocks(self, across: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Group the tiles into squares, each a level and its (left, top, width, height) windows."""
        for (level, _), band in groupby(
            self.rows(), lambda r: (r.level, r.top // (across * r.height))
        ):
            windows = np.array([window for row in band for window in row.windows()])
            columns = windows[:, 0] // (across * windows[0, 2])
            yield from ((level, windows[columns == column]) for column in np.unique(columns))

    def _aspect(self) -> float:
        return float(self.pixels.aspect(self.pixels.height / 2))

    def _sides(self) -> tuple[float, float]:
        """Return the raster's shorter and longer side on the ground, counted in rows."""
        sides = self.pixels.width / self._aspect(), self.pixels.height
        return min(sides), max(sides)

    def _is_one_tile(self) -> bool:
        shorter, longer = self._sides()
        return longer <= min(self.tile_size, shorter * _NEARLY_SQUARE)

    def heights(self) -> list[int]:
        """Return the tile height of each level that fits the raster."""
        room = max(1, round(self._sides()[0]))
        heights = [self.tile_size << level for level in range(self.levels)]
        return [height for height in heights if height <= room] or [room]

    def _step(self, size: int) -> int:
        return max(1, round(size * (1 - self.overlap / 100)))

    def _starts(self, length: int, size: int) -> NDArray[np.int64]:
        """Step along an axis; the last tile moves back to end on the edge."""
        return np.append(np.arange(0, length - size, self._step(size)), length - size)

    def _lefts(self, width: int, top: float, bottom: float) -> NDArray[np.int64]:
        if self.area is None:
            return self._starts(self.pixels.width, width)
        parts = shapely.get_parts(self.area & shapely.box(0, top, self.pixels.width, bottom))
        spans = shapely.bounds(parts[shapely.area(parts) > 0])[:, ::2]
        if not len(spans):
            return np.empty(0, np.int64)
        lefts = self._starts(self.pixels.width, width)
        borders = _borders(lefts, width, self.pixels.width)
        needed = (borders[:-1] < spans[:, 1:]) & (borders[1:] > spans[:, :1])
        return np.compress(needed.any(axis=0), lefts)


def _borders(starts: NDArray[np.int64], size: int, length: int) -> NDArray[np.float64]:
    """Divide an axis among its tiles: each owns the part that is nearest to its centre."""
    return np.concatenate([[0], (starts[:-1] + starts[1:] + size) / 2, [length]])
