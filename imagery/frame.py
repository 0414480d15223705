"""A grid of pixels on which rasters from different grids meet."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import LandSiftError
from ..options.inputs import RasterInput, Region
from .coordinates import (
    effective_crs,
    on_either_side,
    parse_crs,
    pixel_size,
    project,
    reproject,
    to_pixels,
)
from .files import open_raster

BLOCK = 512
_EQUAL_AREA = "EPSG:6933"
_EQUAL_AREA_WIDTH = 34_735_060.890_322_76


@dataclass(frozen=True)
class Frame:
    name: str
    transform: Affine
    crs: str | None
    width: int
    height: int

    @classmethod
    def of(cls, raster: RasterInput, dataset: DatasetReader | None = None) -> Frame:
        if dataset is None:
            with open_raster(raster.path) as opened:
                return cls.of(raster, opened)
        transform = Affine.scale(1, -1) if dataset.transform.is_identity else dataset.transform
        wkt = effective_crs(raster, dataset)
        return cls(Path(raster.path).name, transform, wkt, dataset.width, dataset.height)

    def place(self, region: Region) -> shapely.Geometry:
        """Return a region in this frame's pixels."""
        return to_pixels(self._project(region), self.transform)

    def _project(self, region: Region) -> shapely.Geometry:
        xs = [(self.transform @ (x, y))[0] for x in (0, self.width) for y in (0, self.height)]
        return on_either_side(project(region, self.crs), self.crs, (min(xs), max(xs)))

    def footprint(self) -> Region:
        corners = [(0, 0), (self.width, 0), (self.width, self.height), (0, self.height)]
        outline = shapely.Polygon([self.transform @ corner for corner in corners])
        return Region(shapely.geometry.mapping(outline), self.crs)

    def within(self, *others: Frame) -> Frame:
        """Cut this frame down to the part that all the others cover."""
        common = shapely.box(0, 0, self.width, self.height)
        for other in others:
            # Through the other's CRS: a global map has no outline in a local one.
            own = other._project(self.footprint())
            covered = project(other.footprint(), other.crs)
            shared = own & covered if self._extent() <= other._extent() else covered
            region = Region(shapely.geometry.mapping(shared), other.crs)
            if not shared.is_empty:
                shared = self.place(region)
            common &= shared
            if common.area < 0.5:
                raise LandSiftError(
                    f'"{self.name}" and "{other.name}" do not overlap; '
                    "choose rasters of one place, and check their CRS."
                )
        left, top = (math.floor(edge + 0.01) for edge in common.bounds[:2])
        right, bottom = (math.ceil(edge - 0.01) for edge in common.bounds[2:])
        transform = self.transform @ Affine.translation(left, top)
        return replace(self, transform=transform, width=right - left, height=bottom - top)

    def blocks(self) -> Iterator[Window]:
        for top in range(0, self.height, BLOCK):
            for left in range(0, self.width, BLOCK):
                yield Window(
                    left, top, min(BLOCK, self.width - left), min(BLOCK, self.height - top)
                )

    def pixel_size(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.float64], ...]:
        return pixel_size(self.transform, self.crs, self.width, rows + 0.5)

    def pixel_areas(self) -> NDArray[np.float64]:
        """Return each row's true pixel area in m², on the ellipsoid and at the middle column."""
        rows = np.arange(self.height)
        crs = parse_crs(self.crs) if self.crs else None
        if not crs or not (crs.is_projected or crs.is_geographic):
            return np.asarray(np.multiply(*self.pixel_size(rows)))
        columns = self.width // 2 + np.array([[0], [1], [0]]) + 0 * rows
        points = np.stack(self.transform @ (columns, rows + np.array([[0], [0], [1]])), axis=-1)
        corner, across, down = reproject(points, self.crs, _EQUAL_AREA)
        (a, b), (c, d) = (across - corner).T, (down - corner).T
        # The middle column may straddle the antimeridian, where the map jumps by its whole width.
        a, c = (step - _EQUAL_AREA_WIDTH * np.round(step / _EQUAL_AREA_WIDTH) for step in (a, c))
        return np.asarray(np.abs(a * d - b * c))

    def km2(self, window: Window) -> NDArray[np.float64]:
        """Return the true area of each pixel of `window`, row after row."""
        return np.repeat(self._row_km2[window.toslices()[0]], window.width)

    @cached_property
    def _row_km2(self) -> NDArray[np.float64]:
        return self.pixel_areas() / 1e6

    def pixel_area(self) -> float:
        """Return roughly the area of the middle pixel."""
        return float(np.multiply(*self.pixel_size(np.array([self.height // 2])))[0])

    def _extent(self) -> float:
        return self.pixel_area() * self.width * self.height


def grown(window: Window, halo: int) -> Window:
    left, top, width, height = window.flatten()
    return Window(left - halo, top - halo, width + 2 * halo, height + 2 * halo)
