"""Read a raster of class codes on a frame."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.windows import Window

from ..errors import LandSiftError
from ..options.inputs import RasterInput
from .aligned import Aligned
from .files import open_raster
from .frame import Frame

NO_CLASS = -1
MAX_CODE = 65534
Codes = NDArray[np.int32]
"""Class codes, with `NO_CLASS` where there is none."""


class ClassReader:
    """Unless `zero_is_class` decides, zero is a class beside other nodata or in a 0/1 map."""

    def __init__(
        self,
        raster: RasterInput,
        frame: Frame,
        closer: ExitStack,
        zero_is_class: bool | None = None,
    ) -> None:
        self._path = raster.path
        self._file = Aligned(raster, frame, closer, Resampling.nearest, Resampling.nearest)
        if zero_is_class is None:
            zero_is_class = bool(self._file.nodata) or _is_binary(raster.path)
        self._zero_is_class = zero_is_class

    def read(self, window: Window) -> Codes:
        [values], valid = self._file.read([1], window)
        if not self._zero_is_class:
            valid &= values != 0
        if values.dtype != np.uint8:
            valid &= values >= 0
            found = values[valid]
            if (found > MAX_CODE).any() or (found.dtype.kind == "f" and (found % 1).any()):
                raise LandSiftError(
                    f'"{self._path}" does not hold class codes; '
                    f"choose a map of whole numbers up to {MAX_CODE}."
                )
        return np.where(valid, values, np.int32(NO_CLASS)).astype(np.int32, copy=False)


def _is_binary(path: str) -> bool:
    """Judge by a coarse look. One that meets only zeros may have missed sparse samples."""
    with open_raster(path) as dataset:
        shape = (min(dataset.height, 1024), min(dataset.width, 1024))
        return bool(dataset.read(1, out_shape=shape).max() == 1)
