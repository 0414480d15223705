"""Read a map as class codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..errors import LandSiftError
from .raster import Raster
from .reader import NEAREST, RasterReader
from .validity import Mask

NO_CLASS = -1
MAX_CODE = 65534  # A 16-bit map needs its last value for no data.
CLASS_TAG = "CLASS_"
Codes = NDArray[np.int32]
"""Class codes, with `NO_CLASS` where there is none."""

# In each of red, green and blue. It allows for JPEG, and most classes lie twice as far apart.
_COLOUR_TOLERANCE = 12
# The side of a first look at a map, which shows any class that covers a part in 100,000.
_LOOK_PIXELS = 1024


class ClassReader(RasterReader):
    """`dropped` counts, by the reason, the pixels that have a value and yet get no class.

    Args:
        zero_is_class: By default it is beside another nodata value, or in a map of 0 and 1.
        no_data: Codes that stand for no class.
        colours: The code of each "#rrggbb", to read a picture of a map.
    """

    def __init__(
        self,
        raster: Raster,
        zero_is_class: bool | None = None,
        no_data: Collection[int] = (),
        colours: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(raster, NEAREST)
        self._no_data, self._colours, self.dropped = list(no_data), colours, Counter[str]()
        if len(raster.bands) > 1 and not colours:
            raise LandSiftError(
                f'"{raster.name}" is a colour picture, not a map of codes; choose the legend whose '
                "colours it has, or give your own with a column of colours."
            )
        self.zero_is_class = self._takes_zero() if zero_is_class is None else zero_is_class

    def read_codes(self, window: Window) -> Codes:
        if self._colours:
            return self._match(*self.read_colours(window), self._colours)
        [values], [valid] = self.read_stored(window)
        if not self.zero_is_class:
            self._drop(valid, values == 0, "are 0")
        if self._no_data:
            self._drop(valid, np.isin(values, self._no_data), "have the legend's codes for no data")
        if values.dtype != np.uint8:
            top = np.iinfo(values.dtype).max if values.dtype.kind != "f" else MAX_CODE + 1
            self._drop(valid, (values < 0) | (values == top), "are negative or their type's limit")
            found = values[valid]
            if (found > MAX_CODE).any() or (found.dtype.kind == "f" and (found % 1).any()):
                raise LandSiftError(
                    f'"{self.raster.path}" does not hold class codes; '
                    f"choose a map of whole numbers up to {MAX_CODE}."
                )
        return np.where(valid, values, np.int32(NO_CLASS)).astype(np.int32, copy=False)

    def read_colours(self, window: Window, shrink: int = 1) -> tuple[NDArray[Any], Mask]:
        """Return (3, rows, columns) red, green and blue, and where the picture is not clear."""
        values, valid = self.read_stored(window, shrink)
        if self.palette is None:
            return values, np.asarray(valid.any(axis=0))
        colours = np.asarray(self.palette.take(values[0], axis=1, mode="clip"))
        return colours[:3], valid[0] & (colours[3] > 0)

    def look(self) -> NDArray[Any]:
        """Return (rows, columns) of a coarse look at the first band's file, with -1 for no data."""
        grid = self.raster.bands[0].grid
        with RasterReader(self.raster.on(grid), NEAREST) as reader:
            values, valid = reader.read_stored(grid.window, _shrink(grid.width, grid.height))
        return np.where(valid[0], values[0], np.int8(NO_CLASS))

    def _takes_zero(self) -> bool:
        # A look that meets only zeros may have missed sparse samples.
        return bool(self.raster.bands[0].nodata or self.look().max() == 1)

    def _drop(self, valid: Mask, unwanted: Mask, reason: str) -> None:
        if count := np.count_nonzero(unwanted := unwanted & valid):
            self.dropped[reason] += int(count)
            valid ^= unwanted

    def _match(self, colours: NDArray[Any], valid: Mask, codes: Mapping[str, int]) -> Codes:
        found = match_colours(colours, codes)
        is_paper = (colours == 0).all(axis=0) | (colours == 255).all(axis=0)
        self._drop(valid, (found == NO_CLASS) & is_paper, "are black or white")
        self._drop(valid, found == NO_CLASS, "have colours that the legend lacks")
        return np.where(valid, found, np.int32(NO_CLASS))


class MapReader(ClassReader):
    """Reads a map of all the ground. Unlike in a raster of samples, 0 is then often a class."""

    def _takes_zero(self) -> bool:
        """Legends that count from 0 go on with small codes, and fill lies in a map's corners."""
        if self.raster.bands[0].nodata or self.raster.bands[0].title == "label":  # Dynamic World.
            return True
        codes = self.look()
        is_collar = np.count_nonzero(codes[:: max(len(codes) - 1, 1), [0, -1]] == 0) > 2
        return bool(codes.max() == 1 or (((codes > 0) & (codes < 10)).any() and not is_collar))


class ChangeReader(ClassReader):
    """Reads a mask of 0 for unchanged and 1 for changed."""

    def __init__(self, raster: Raster) -> None:
        super().__init__(raster, zero_is_class=True)

    def read_codes(self, window: Window) -> Codes:
        if (codes := super().read_codes(window)).max() > 1:
            raise LandSiftError(
                f'"{self.raster.path}" is not a change mask; '
                "choose one with 0 for unchanged and 1 for changed."
            )
        return codes


def match_colours(colours: NDArray[Any], codes: Mapping[str, int]) -> Codes:
    """Return the code of the "#rrggbb" nearest to each of (3, ...) colours, if one is near."""
    red, green, blue = colours.astype(np.int32)
    distinct, places = np.unique(red << 16 | green << 8 | blue, return_inverse=True)
    known = np.array([list(bytes.fromhex(colour[1:])) for colour in codes], np.int16)
    seen = (distinct[:, None, None] >> np.array([16, 8, 0]) & 255).astype(np.int16)
    gaps = np.abs(seen - known).max(axis=2)
    nearest = np.array(list(codes.values()), np.int32)[gaps.argmin(axis=1)]
    nearest[gaps.min(axis=1) > _COLOUR_TOLERANCE] = NO_CLASS
    return np.asarray(nearest[places].reshape(red.shape))


def common_colours(raster: Raster) -> NDArray[Any]:
    """Return (3, n) colours from all over a picture or a paletted map, without black and white."""
    with ClassReader(raster, True, colours={"#000000": 0}) as reader:
        grid = raster.grid
        colours, valid = reader.read_colours(grid.window, 4 * _shrink(grid.width, grid.height))
    return np.asarray(colours[:, valid & colours.any(axis=0) & (colours != 255).any(axis=0)])


def _shrink(width: int, height: int) -> int:
    return -(-max(width, height) // _LOOK_PIXELS)
