"""Turn a window's stored values into the range that an encoder takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window

from .raster import Stretch
from .reader import RasterReader
from .validity import USUAL_FILL, Mask, is_blank


@dataclass(frozen=True)
class Picture:
    """`planes` is (bands, rows, columns): bytes, or reflectance for a multispectral encoder.

    `valid` and `content` are (rows, columns); the latter also leaves out likely fill.
    """

    planes: NDArray[Any]
    valid: Mask
    content: Mask

    def columns(self, start: int, stop: int) -> Picture:
        part = np.s_[..., start:stop]
        return Picture(self.planes[part], self.valid[part], self.content[part])

    def resampled(self, resample: Callable[[Image.Image], Image.Image]) -> NDArray[Any]:
        """Return (rows, columns, bands) after a Pillow operation. Grey fills three bands."""
        planes = self.planes
        if self.valid.any() and not self.valid.all():
            # Painted black, no data would pass for water or shadow.
            mean = planes.mean(axis=(1, 2), where=self.valid, keepdims=True).astype(planes.dtype)
            planes = np.where(self.valid, planes, mean)
        images = [Image.fromarray(plane) for plane in planes]
        if planes.dtype != np.uint8:
            return np.dstack([np.asarray(resample(image)) for image in images])
        return np.asarray(resample(Image.merge("RGB", images if len(images) == 3 else images * 3)))


def read_picture(reader: RasterReader, window: Window, shrink: int = 1) -> Picture:
    """Read `window` at 1/`shrink` of its size, with the raster's stretch."""
    if reader.palette is not None:
        [codes], [valid] = reader.read_stored(window, shrink)
        colours = np.asarray(reader.palette.take(codes, axis=1, mode="clip"))
        valid &= colours[3] > 0
        return Picture(colours[:3], valid, valid)
    values, measured = reader.read_stored(window, shrink, Resampling.average)
    valid = np.asarray(measured.any(axis=0))
    content = valid & ~is_blank(values)
    if stretch := reader.raster.stretch:
        if len(values) > 1:  # No sensor measures zero in several bands at once.
            valid &= values.any(axis=0)
        if values.dtype.kind != "u":
            valid &= (values != USUAL_FILL).any(axis=0)
        values = apply_stretch(np.where(measured, values, 0), stretch)
    return Picture(values, valid, content)


def apply_stretch(values: NDArray[Any], stretch: Stretch) -> NDArray[Any]:
    low, high = np.array([stretch.low, stretch.high], np.float32)[..., None, None]
    top = 255 if stretch.is_8_bit else 1
    scaled = (values.astype(np.float32) - low) * (top / np.where(high > low, high - low, 1))
    return np.asarray(scaled.clip(0, top).round(), np.uint8) if stretch.is_8_bit else scaled
