"""Trace a class raster into polygons, and count its true areas."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes

from ...errors import LandSiftError
from ...imagery.datasets import open_raster
from ...imagery.pixel_grid import PixelGrid
from ...options.outlines import MAX_POLYGONS
from ...options.results import Outline
from ...progress import Progress


class AreaCount:
    """Adds up pixels and square kilometres by code, block after block."""

    def __init__(self, grid: PixelGrid, codes: int) -> None:
        self.pixels, self._km2 = np.zeros(codes, np.int64), np.zeros(codes)
        self._row_km2, self._is_placed = grid.pixel_areas() / 1e6, grid.resolution is not None

    def add(self, codes: NDArray[np.uint8], top: int) -> None:
        """Count a block whose first row is `top`. Codes beyond the last are not counted."""
        for code in range(int(codes.min()), min(int(codes.max()) + 1, len(self.pixels))):
            by_row = (codes == code).view(np.uint8).sum(axis=1, dtype=np.uint16)
            self.pixels[code] += by_row.sum()
            self._km2[code] += by_row @ self._row_km2[top : top + len(codes)]

    def km2(self, code: int) -> float | None:
        return float(self._km2[code]) if self._is_placed else None


def trace(path: Path, grid: PixelGrid, progress: Progress) -> Iterator[Outline]:
    """Yield each patch of a byte raster's codes above 0, in the grid's CRS.

    Edges are those of the pixels, so that neighbours share them and the areas are the raster's.
    """
    progress(0, "Tracing the outlines")
    row_areas, to_rows = grid.pixel_areas(), ~grid.transform
    with open_raster(str(path)) as dataset:
        band = rasterio.band(dataset, 1)
        for count, (geometry, code) in enumerate(shapes(band, band, transform=grid.transform)):
            if count % 1000 == 0:
                progress(0.5)
            if count == MAX_POLYGONS:
                raise LandSiftError(
                    f"The map has over {MAX_POLYGONS:,} patches; "
                    "raise the minimum mapping unit, map a smaller area, or skip the polygons."
                )
            outer, *holes = (np.array(ring) for ring in geometry["coordinates"])
            polygon = shapely.Polygon(outer, holes)
            _, row = to_rows @ polygon.centroid.coords[0]
            pixels = round(polygon.area / abs(grid.transform.determinant))
            hectares = float(pixels * row_areas[int(row)] / 1e4) if grid.resolution else None
            yield Outline(int(code) - 1, hectares, shapely.to_wkb(polygon, hex=True))
