"""The stored values of some bands of one file, or of a mosaic of files, on any pixel grid."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ..cache import Cache
from ..errors import LandSiftError
from .datasets import open_dataset, reading
from .pixel_grid import PixelGrid, box_of
from .raster import Band
from .validity import Mask, is_measured

# The warper needs some CRS; which one does not matter when both sides get the same.
_ANY_CRS = "EPSG:3857"
# With seven band files a tile, this stays under macOS's limit of 256 open files.
_OPEN_TILES = 16
# Of pixel areas: sides within a factor of 1.5, as Landsat's 30 m and Sentinel-2's 20 m.
_ALIKE = 1.5**2


class Interpolation(NamedTuple):
    """The methods for pixels that are about as large, larger, and smaller."""

    alike: Resampling
    coarser: Resampling
    finer: Resampling

    def for_ratio(self, ratio: float) -> Resampling:
        """`ratio` is the area of a new pixel over that of an old one."""
        if 1 / _ALIKE <= ratio <= _ALIKE:
            return self.alike
        return self.coarser if ratio > 1 else self.finer


class BandFile:
    """Some bands of one file: read directly where its pixels match `grid`, and else warped."""

    def __init__(
        self,
        bands: Sequence[Band],
        grid: PixelGrid,
        interpolation: Interpolation,
        closer: ExitStack,
        **options: str,
    ) -> None:
        self.bands, self._grid, self._numbers = bands, grid, [band.number for band in bands]
        self._nodata = tuple(dict.fromkeys(value for band in bands for value in band.nodata))
        self.dataset = self._view = dataset = open_dataset(bands[0].path, **options)
        closer.callback(dataset.close)
        if (last := max(self._numbers)) > dataset.count:
            raise LandSiftError(f'"{bands[0].path}" has no band {last}; index it again.')
        offset = grid.offset_in(bands[0].grid)
        if offset is None:
            with reading(bands[0].path):
                self._view = self._warped(interpolation)
            closer.callback(self._view.close)
        self._left, self._top = offset or (0, 0)
        # The fourth of four 8-bit bands is tagged as alpha even where it is near infrared.
        view = self._view
        alphas = {n for n, tag in enumerate(view.colorinterp, 1) if tag == ColorInterp.alpha}
        self._alpha = max(alphas - set(self._numbers), default=None)
        self._has_mask = view is dataset and view.mask_flag_enums[0] == [MaskFlags.per_dataset]

    def read(
        self, window: Window, shrink: int = 1, resampling: Resampling = Resampling.nearest
    ) -> tuple[NDArray[Any], Mask]:
        view, grid = self._view, self._grid
        shape = (len(self.bands), *shrunk(window, shrink))
        values, valid = np.zeros(shape, view.dtypes[self._numbers[0] - 1]), np.zeros(shape, bool)
        left, top = max(window.col_off, 0, -self._left), max(window.row_off, 0, -self._top)
        right = min(window.col_off + window.width, grid.width, view.width - self._left)
        bottom = min(window.row_off + window.height, grid.height, view.height - self._top)
        if left >= right or top >= bottom:
            return values, valid
        source = Window(left + self._left, top + self._top, right - left, bottom - top)
        rows = slice((top - window.row_off) // shrink, -((window.row_off - bottom) // shrink))
        columns = slice((left - window.col_off) // shrink, -((window.col_off - right) // shrink))
        inside, seen = values[:, rows, columns], valid[:, rows, columns]
        with reading(self.bands[0].path):
            view.read(self._numbers, window=source, out=inside, resampling=resampling)
            seen[:] = is_measured(inside, self._nodata)
            if self._alpha:
                seen &= view.read(self._alpha, window=source, out_shape=inside.shape[1:]) > 0
            elif self._has_mask:
                seen &= view.read_masks(1, window=source, out_shape=inside.shape[1:]) > 0
        return values, valid

    def _warped(self, interpolation: Interpolation) -> WarpedVRT:
        own, grid, nodata = self.bands[0].grid, self._grid, next(iter(self._nodata), None)
        resampling = interpolation.for_ratio(grid.pixel_area() / own.pixel_area())
        if nodata is None and resampling == Resampling.average:
            nodata = 0  # Undeclared fill must not be averaged into the edge.
        crs = grid.crs or own.crs or _ANY_CRS
        has_alpha = ColorInterp.alpha in self.dataset.colorinterp
        return WarpedVRT(
            self.dataset,
            src_crs=own.crs or crs,
            src_transform=own.transform,
            src_nodata=nodata,
            crs=crs,
            transform=grid.transform,
            width=grid.width,
            height=grid.height,
            resampling=resampling,
            tolerance=0.01,  # In pixels. GDAL's own eighth would move class borders.
            add_alpha=not has_alpha,
            # GDAL refuses to fill with a nodata that is not there, as beside an added alpha.
            init_dest_nodata=has_alpha and nodata is not None,
        )


class Mosaic:
    """The same bands of several tiles. Where they overlap, the first that has data counts."""

    def __init__(
        self, bands: Sequence[Band], grid: PixelGrid, open_tile: Callable[[list[Band]], BandFile]
    ) -> None:
        self.bands, self._open_tile = bands, open_tile
        self._footprints = shapely.STRtree([grid.covered_by(tile.grid) for tile in bands[0].tiles])
        self.tiles: Cache[BandFile] = Cache(_OPEN_TILES)

    @property
    def dataset(self) -> DatasetReader:
        return self._tile(0).dataset

    def read(
        self, window: Window, shrink: int = 1, resampling: Resampling = Resampling.nearest
    ) -> tuple[NDArray[Any], Mask]:
        values = np.zeros((len(self.bands), *shrunk(window, shrink)), self.bands[0].dtype)
        valid = np.zeros(values.shape, bool)
        for number in sorted(self._footprints.query(box_of(window))):
            more, seen = self._tile(number).read(window, shrink, resampling)
            # A tile's collar is often zero without being declared.
            gaps = ~(valid & (values != 0)).any(axis=0) & seen.any(axis=0)
            np.copyto(values, more, where=gaps)
            np.copyto(valid, seen, where=gaps)
        return values, valid

    def _tile(self, number: int) -> BandFile:
        return self.tiles.get(
            number, lambda: self._open_tile([b.tiles[number] for b in self.bands])
        )


def open_bands(
    bands: Sequence[Band],
    grid: PixelGrid,
    interpolation: Interpolation,
    closer: ExitStack,
    **options: str,
) -> BandFile | Mosaic:
    if not bands[0].tiles:
        return BandFile(bands, grid, interpolation, closer, **options)
    # A tile closes when the mosaic lets go of it.
    mosaic = Mosaic(
        bands, grid, lambda tile: BandFile(tile, grid, interpolation, ExitStack(), **options)
    )
    closer.callback(mosaic.tiles.clear)
    return mosaic


def shrunk(window: Window, shrink: int) -> tuple[int, int]:
    return math.ceil(window.height / shrink), math.ceil(window.width / shrink)
