"""Read any window of any raster, on any pixel grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ..errors import LandSiftError
from .datasets import open_dataset, reading
from .pixel_grid import PixelGrid
from .raster import Band, Raster
from .validity import CONVENTIONS, Mask, is_measured, lacks_a_band


class Interpolation(NamedTuple):
    """How to resample onto pixels that are about as large, larger, and smaller."""

    alike: Resampling
    coarser: Resampling
    finer: Resampling


NEAREST = Interpolation(*[Resampling.nearest] * 3)
BILINEAR = Interpolation(*[Resampling.bilinear] * 3)
# At a like resolution any interpolation would blur one date, which then looks changed.
SPECTRAL = Interpolation(Resampling.nearest, Resampling.average, Resampling.nearest)
VISUAL = Interpolation(Resampling.nearest, Resampling.average, Resampling.cubic)
# Of pixel areas: sides within a factor of 1.5, as Landsat's 30 m and Sentinel-2's 20 m.
_ALIKE = 1.5**2
# The warper needs some CRS; which one does not matter when both sides get the same.
_ANY_CRS = "EPSG:3857"


@dataclass(frozen=True)
class Spectra:
    """`values` is (bands, rows, columns), and zero where `valid` (rows, columns) is false."""

    values: NDArray[np.float32]
    valid: Mask


class RasterReader(ExitStack):
    """Keeps a raster's files open, for one thread. Windows may reach beyond the grid."""

    def __init__(self, raster: Raster, interpolation: Interpolation = SPECTRAL) -> None:
        super().__init__()
        self.raster, self._interpolation = raster, interpolation

    def read(self, window: Window) -> Spectra:
        """Return scaled measurements, valid where every band has one and no mask hides it."""
        values = np.empty((len(self.raster.bands), window.height, window.width), np.float32)
        valid, planes = ~self.obscured(window), iter(values)
        for file in self._files:
            stored, measured = file.read(window)
            valid &= measured.all(axis=0) & ~lacks_a_band(stored)
            for band, raw in zip(file.bands, stored, strict=True):
                plane = next(planes)
                with np.errstate(over="ignore"):  # Fill need not fit 32 bits.
                    plane[:] = raw
                if (band.scale, band.offset) != (1, 0):
                    plane *= band.scale
                    plane += band.offset
        np.copyto(values, 0, where=~valid)
        return Spectra(values, valid)

    def read_stored(
        self, window: Window, shrink: int = 1, resampling: Resampling = Resampling.nearest
    ) -> tuple[NDArray[Any], Mask]:
        """Return the files' own values and which are valid, both (bands, rows, columns).

        Quality bands are not applied. `shrink` divides the sides, rounding up.
        """
        parts = [file.read(window, shrink, resampling) for file in self._files]
        values, valid = zip(*parts, strict=True)
        return parts[0] if len(parts) == 1 else (np.concatenate(values), np.concatenate(valid))

    def obscured(self, window: Window, shrink: int = 1) -> Mask:
        """Return (rows, columns): where the quality bands report cloud, shadow or fill."""
        hidden = np.zeros(_shape(window, shrink), bool)
        for file in self._masks:
            [flags], _ = file.read(window, shrink)
            hidden |= CONVENTIONS[file.bands[0].role](np.nan_to_num(flags))
        return hidden

    @cached_property
    def palette(self) -> NDArray[np.uint8] | None:
        """The (4, codes) red, green, blue and alpha that the first band's values stand for."""
        dataset, number = self._files[0].dataset, self.raster.bands[0].number
        if dataset.colorinterp[number - 1] != ColorInterp.palette:
            return None
        return np.array(list(dataset.colormap(number).values()), np.uint8).T

    @cached_property
    def _files(self) -> list[_File]:
        groups = groupby(self.raster.bands, lambda band: band.path)
        return [_File([*bands], self.raster.grid, self._interpolation, self) for _, bands in groups]

    @cached_property
    def _masks(self) -> list[_File]:
        # Pyramids mostly hold averages, and an average of flags means nothing.
        grid, masks = self.raster.grid, self.raster.masks
        return [_File([mask], grid, NEAREST, self, OVERVIEW_LEVEL="NONE") for mask in masks]


class _File:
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
        self._has_alpha = view.colorinterp[-1] == ColorInterp.alpha and view.count > last
        self._has_mask = view is dataset and view.mask_flag_enums[0] == [MaskFlags.per_dataset]

    def read(
        self, window: Window, shrink: int = 1, resampling: Resampling = Resampling.nearest
    ) -> tuple[NDArray[Any], Mask]:
        view, grid = self._view, self._grid
        shape = (len(self.bands), *_shape(window, shrink))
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
            if self._has_alpha:
                seen &= view.read(view.count, window=source, out_shape=inside.shape[1:]) > 0
            elif self._has_mask:
                seen &= view.read_masks(1, window=source, out_shape=inside.shape[1:]) > 0
        return values, valid

    def _warped(self, interpolation: Interpolation) -> WarpedVRT:
        own, grid, nodata = self.bands[0].grid, self._grid, next(iter(self._nodata), None)
        ratio, resampling = grid.pixel_area() / own.pixel_area(), interpolation.alike
        if not 1 / _ALIKE <= ratio <= _ALIKE:
            resampling = interpolation.coarser if ratio > 1 else interpolation.finer
        if nodata is None and resampling == Resampling.average:
            nodata = 0  # Undeclared fill must not be averaged into the edge.
        crs = grid.crs or own.crs or _ANY_CRS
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
            add_alpha=ColorInterp.alpha not in self.dataset.colorinterp,
        )


def _shape(window: Window, shrink: int) -> tuple[int, int]:
    return math.ceil(window.height / shrink), math.ceil(window.width / shrink)
