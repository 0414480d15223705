"""Read any window of any raster, on any pixel grid."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Resampling
from rasterio.windows import Window

from .band_files import BandFile, Interpolation, Mosaic, open_bands, shrunk
from .raster import Band, Raster
from .validity import CONVENTIONS, Mask, is_white, lacks_a_band

NEAREST = Interpolation(*[Resampling.nearest] * 3)
BILINEAR = Interpolation(*[Resampling.bilinear] * 3)
# At a like resolution any interpolation would blur one date, which then looks changed.
SPECTRAL = Interpolation(Resampling.nearest, Resampling.average, Resampling.nearest)
VISUAL = Interpolation(Resampling.nearest, Resampling.average, Resampling.cubic)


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
        """Return reflectance or decibels, valid where every band has it and no mask hides it."""
        values = np.empty((len(self.raster.bands), window.height, window.width), np.float32)
        valid, planes = ~self.obscured(window), iter(values)
        for file in self._files:
            stored, measured = file.read(window)
            valid &= ~lacks_a_band(stored) & ~is_white(stored, self.raster.white_fill)
            for band, raw, seen in zip(file.bands, stored, measured, strict=True):
                plane = next(planes)
                with np.errstate(over="ignore"):  # Fill need not fit 32 bits.
                    plane[:] = raw
                _calibrate(band, plane, seen)
                valid &= seen
        np.copyto(values, 0, where=~valid)
        return Spectra(values, valid)

    def read_stored(
        self, window: Window, shrink: int = 1, resampling: Resampling = Resampling.nearest
    ) -> tuple[NDArray[Any], Mask]:
        """Return the files' own values and which are valid, both (bands, rows, columns).

        Quality bands are not applied, but radar is in decibels. `shrink` divides the sides.
        """
        parts = [file.read(window, shrink, resampling) for file in self._files]
        values, valid = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        for place, band in enumerate(self.raster.bands):
            if band.unit:
                values = values.astype(np.float32, copy=False)
                _calibrate(band, values[place], valid[place])
        return values, valid

    def obscured(self, window: Window, shrink: int = 1) -> Mask:
        """Return (rows, columns): where the quality bands report cloud, shadow or fill."""
        hidden = np.zeros(shrunk(window, shrink), bool)
        for file in self._masks:
            flags, _ = file.read(window, shrink)
            hidden |= CONVENTIONS[file.bands[0].role].hides(*np.nan_to_num(flags))
        return hidden

    @cached_property
    def palette(self) -> NDArray[np.uint8] | None:
        """The (4, codes) red, green, blue and alpha that the first band's values stand for."""
        dataset, number = self._files[0].dataset, self.raster.bands[0].number
        if dataset.colorinterp[number - 1] != ColorInterp.palette:
            return None
        return np.array(list(dataset.colormap(number).values()), np.uint8).T

    @cached_property
    def _files(self) -> list[BandFile | Mosaic]:
        groups, grid = groupby(self.raster.bands, lambda band: band.path), self.raster.grid
        return [open_bands([*bands], grid, self._interpolation, self) for _, bands in groups]

    @cached_property
    def _masks(self) -> list[BandFile | Mosaic]:
        groups, grid = groupby(self.raster.masks, lambda b: (b.path, b.role)), self.raster.grid
        # Pyramids mostly hold averages, and an average of flags means nothing.
        return [
            open_bands([*bands], grid, NEAREST, self, OVERVIEW_LEVEL="NONE")
            for (_, role), group in groups
            for bands in ([group] if CONVENTIONS[role].bands > 1 else zip(group))
        ]


def _calibrate(band: Band, plane: NDArray[np.float32], valid: Mask) -> None:
    """Turn stored values into measurements, in place."""
    if (band.scale, band.offset) != (1, 0):
        plane *= band.scale
        plane += band.offset
    if band.unit:
        valid &= plane > 0
        plane[:] = (10 if band.unit == "power" else 20) * np.log10(np.where(valid, plane, 1))
