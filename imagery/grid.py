"""The multi-level grid of overlapping tiles that are square on the ground."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import shapely
from numpy.typing import NDArray

from ..options.grid import GridOptions
from ..options.inputs import Region
from .scene import Scene

_ROOF_METRES = 25
_BLOCK_METRES = 60
_NEARLY_SQUARE = 1.5


@dataclass(frozen=True)
class Row:
    """Tiles side by side, in source pixels."""

    level: int
    top: int
    width: int
    height: int
    lefts: NDArray[np.int64]

    def windows(self) -> list[tuple[int, int, int, int]]:
        return [(left, self.top, self.width, self.height) for left in self.lefts.tolist()]


def _suitable_tile_size(scene: Scene, alone: bool) -> int:
    """Return a size that holds a house and its plot, where the resolution shows one.

    A plain chip among others is a sample, and becomes one tile.
    """
    if scene.is_chip and not scene.crs and not alone:
        return max(scene.width, scene.height)
    return _size_for(scene, _ROOF_METRES, tiles_across=12 if alone else 0)


def scene_tile_size(scene: Scene) -> int:
    """Return a size that shows what kind of place a tile is: a block rather than a house."""
    return _size_for(scene, _BLOCK_METRES, tiles_across=6)


def _size_for(scene: Scene, metres: float, tiles_across: int) -> int:
    size = 128
    if scene.crs and scene.geotransform:
        pixels = metres / float(scene.pixel_size(scene.height / 2)[1])
        size = min(max(32 * round(pixels / 32), 64), 512)
    if tiles_across:  # A small image needs enough tiles to be worth the work.
        size = min(size, max(32, min(scene.width, scene.height) // (32 * tiles_across) * 32))
    return size


def tile_around(point: shapely.Point, scene: Scene, height: int) -> shapely.Polygon:
    width = height * float(scene.aspect(point.y))
    left, top = max(point.x - width / 2, 0), max(point.y - height / 2, 0)
    right, bottom = min(left + width, scene.width), min(top + height, scene.height)
    return shapely.box(right - width, bottom - height, right, bottom)


@dataclass(frozen=True)
class Grid:
    """The tiles of one scene. With `area`, in pixels, only the tiles needed to cover it."""

    scene: Scene
    tile_size: int
    overlap: float
    levels: int
    area: shapely.Geometry | None = None

    @classmethod
    def over(
        cls, scene: Scene, options: GridOptions, area: Sequence[Region] = (), alone: bool = True
    ) -> Grid:
        inside = None
        if area:
            parts = [scene.frame.place(region) for region in area]
            inside = shapely.union_all(parts) & scene.outline
        size = options.tile_size or _suitable_tile_size(scene, alone)
        return cls(scene, size, options.overlap, options.levels, inside)

    def estimate(self) -> float:
        """Return roughly how many tiles there are, at no cost however many that is."""
        pixels = self.scene.width * self.scene.height if self.area is None else self.area.area
        return sum(pixels / self._step(height) ** 2 / self._aspect() for height in self.heights())

    def rows(self) -> Iterator[Row]:
        scene = self.scene
        if self.area is not None and self.area.area == 0:
            return
        if self._is_one_tile():
            yield Row(0, 0, scene.width, scene.height, np.zeros(1, np.int64))
            return
        for level, height in enumerate(self.heights()):
            tops = self._starts(scene.height, height)
            # In degrees, a tile needs more columns the further it lies from the equator.
            widths = (height * scene.aspect(tops + height / 2)).round().clip(1, scene.width)
            borders = _borders(tops, height, scene.height)
            for number, width in enumerate(widths.astype(int).tolist()):
                lefts = self._lefts(width, borders[number], borders[number + 1])
                if len(lefts):
                    yield Row(level, int(tops[number]), width, height, lefts)

    def blocks(self, across: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Group the tiles into squares, each a level and its (left, top, width, height) windows."""
        for (level, _), band in groupby(
            self.rows(), lambda r: (r.level, r.top // (across * r.height))
        ):
            windows = np.array([window for row in band for window in row.windows()])
            columns = windows[:, 0] // (across * windows[0, 2])
            yield from ((level, windows[columns == column]) for column in np.unique(columns))

    def _aspect(self) -> float:
        return float(self.scene.aspect(self.scene.height / 2))

    def _sides(self) -> tuple[float, float]:
        """Return the raster's shorter and longer side on the ground, counted in rows."""
        sides = self.scene.width / self._aspect(), self.scene.height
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
            return self._starts(self.scene.width, width)
        parts = shapely.get_parts(self.area & shapely.box(0, top, self.scene.width, bottom))
        spans = shapely.bounds(parts[shapely.area(parts) > 0])[:, ::2]
        if not len(spans):
            return np.empty(0, np.int64)
        lefts = self._starts(self.scene.width, width)
        borders = _borders(lefts, width, self.scene.width)
        needed = (borders[:-1] < spans[:, 1:]) & (borders[1:] > spans[:, :1])
        return np.compress(needed.any(axis=0), lefts)


def _borders(starts: NDArray[np.int64], size: int, length: int) -> NDArray[np.float64]:
    """Divide an axis among its tiles: each owns the part that is nearest to its centre."""
    return np.concatenate([[0], (starts[:-1] + starts[1:] + size) / 2, [length]])
