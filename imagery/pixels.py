"""Read a window of a scene as values or as an 8-bit colour picture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import LandSiftError
from .scene import Scene, Stretch

# Beyond any measurement: the float and integer extremes that tools write as fill.
_ABSURD = 1e15


@dataclass(frozen=True)
class Values:
    """`valid` is per band, like `data` (bands, rows, columns); `content` is per pixel."""

    data: NDArray[Any]
    valid: NDArray[np.bool_]
    content: NDArray[np.bool_]


@dataclass(frozen=True)
class Picture:
    """`colours` is (1 or 3, rows, columns). `content` leaves out no data and also likely fill."""

    colours: NDArray[np.uint8]
    valid: NDArray[np.bool_]
    content: NDArray[np.bool_]

    def columns(self, start: int, stop: int) -> Picture:
        part = np.s_[..., start:stop]
        return Picture(self.colours[part], self.valid[part], self.content[part])

    def image(self) -> Image.Image:
        """Paint no data in the mean colour: in black it would pass for water or shadow."""
        colours = self.colours
        if self.valid.any() and not self.valid.all():
            mean = colours.mean(axis=(1, 2), where=self.valid, keepdims=True).astype(np.uint8)
            colours = np.where(self.valid, colours, mean)
        planes = [Image.fromarray(plane) for plane in colours]
        return Image.merge("RGB", planes if len(planes) == 3 else planes * 3)


def read_picture(dataset: DatasetReader, scene: Scene, window: Window, shrink: int = 1) -> Picture:
    """Read `window` at 1/`shrink` of its size, with the scene's stretch."""
    if max(scene.bands) > dataset.count:
        raise LandSiftError(f'"{scene.path}" has no band {max(scene.bands)}; index it again.')
    has_palette = dataset.colorinterp[scene.bands[0] - 1] == ColorInterp.palette
    resampling = Resampling.nearest if has_palette else Resampling.average
    values = read_values(dataset, scene, window, shrink, resampling)
    valid = np.asarray(values.valid.any(axis=0))
    if has_palette:
        palette = np.array(list(dataset.colormap(scene.bands[0]).values()), np.uint8)
        colours = palette.T.take(values.data[0], axis=1, mode="clip")
        valid &= colours[3] > 0
        return Picture(colours[:3], valid, valid)
    if not scene.stretch:
        return Picture(values.data, valid, values.content)
    if len(scene.bands) == 3:  # No sensor measures zero in three bands at once.
        valid &= values.data.any(axis=0)
    colours = _stretch(np.where(values.valid, values.data, 0), scene.stretch)
    return Picture(colours, valid, values.content)


def read_values(
    dataset: DatasetReader,
    scene: Scene,
    window: Window,
    shrink: int = 1,
    resampling: Resampling = Resampling.nearest,
) -> Values:
    shape = (math.ceil(window.height / shrink), math.ceil(window.width / shrink))
    data = dataset.read(scene.bands, window=window, out_shape=shape, resampling=resampling)
    valid = is_measured(data, scene.nodata)
    roles = dataset.colorinterp
    if roles[-1] == ColorInterp.alpha and dataset.count not in scene.bands:
        valid &= dataset.read(dataset.count, window=window, out_shape=shape) > 0
    elif dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        valid &= dataset.read_masks(1, window=window, out_shape=shape) > 0
    return Values(data, valid, valid.any(axis=0) & ~_is_fill(data))


def is_measured(data: NDArray[Any], nodata: tuple[float, ...]) -> NDArray[np.bool_]:
    """Tell values from the declared nodata, from NaN and from absurd extremes."""
    valid = np.abs(data) < _ABSURD if data.itemsize >= 4 else np.ones(data.shape, bool)
    with np.errstate(over="ignore"):  # A declared value need not fit the data type.
        for value in nodata:
            # Comparing integers with an integer spares converting them all to floats.
            valid &= data != (int(value) if data.dtype.kind != "f" and value % 1 == 0 else value)
    return valid


def _is_fill(data: NDArray[Any]) -> NDArray[np.bool_]:
    """Find undeclared fill: all bands at zero, at -9999 or at a limit of their integer type."""
    fills = {0} if data.dtype.kind == "u" else {0, -9999}
    if data.dtype.kind != "f":
        fills |= {np.iinfo(data.dtype).min, np.iinfo(data.dtype).max}
    return np.asarray(np.any([(data == fill).all(axis=0) for fill in fills], axis=0))


def _stretch(data: NDArray[Any], stretch: Stretch) -> NDArray[np.uint8]:
    low, high = np.array([stretch.low, stretch.high], np.float32)[..., None, None]
    scaled = (data.astype(np.float32) - low) * (255 / np.where(high > low, high - low, 1))
    return np.asarray(scaled.clip(0, 255).round(), np.uint8)
