"""A multispectral image, and reading it scaled and masked on a frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.windows import Window

from ..options.inputs import RasterInput
from .aligned import Aligned
from .frame import Frame

ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
TM_BANDS = dict(zip("123457", ROLES, strict=True))
OLI_BANDS = dict(zip("234567", ROLES, strict=True))
SENTINEL2_BANDS = dict(
    zip(("2", "3", "4", "8", "8a", "11", "12"), (*ROLES[:4], *ROLES[3:]), strict=True)
)


def _obscured_in_bqa(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Find fill, and the pairs of bits that give a high confidence of cloud, shadow or cirrus."""
    flags = values.astype(np.uint16)
    high = flags & (flags >> 1)
    # Before Collection 1, cloud had the top two bits, which were never both 0.
    wanted = np.where(flags >> 14, 1 << 14 | 1 << 12, 1 << 5 | 1 << 7 | 1 << 11)
    return np.asarray((high & wanted | flags & 1) > 0)


# Each tells where a quality band hides the ground. Snow is ground.
OBSCURED: dict[str, Callable[[NDArray[Any]], NDArray[np.bool_]]] = {
    # Bits 0 to 4: fill, dilated cloud, cirrus, cloud, shadow.
    "qa_pixel": lambda flags: flags.astype(np.uint16) & 0b11111 > 0,
    "bqa": _obscured_in_bqa,
    # No data, defective, shadow, two grades of cloud, cirrus.
    "scl": lambda codes: np.isin(codes, (0, 1, 3, 8, 9, 10)),
    "fmask": lambda codes: np.isin(codes, (2, 4, 255)),
    "mask": lambda values: values != 0,
}


@dataclass(frozen=True)
class Band:
    """`role` is one of `ROLES`, a key of `OBSCURED`, or empty where it is not known."""

    raster: RasterInput
    index: int
    role: str = ""
    scale: float = 1
    offset: float = 0


@dataclass(frozen=True)
class Image:
    """`notes` say what was assumed or found missing; `is_guessed`, that the roles were assumed."""

    name: str
    bands: tuple[Band, ...]
    masks: tuple[Band, ...] = ()
    sensor: str = ""
    notes: tuple[str, ...] = ()
    is_guessed: bool = False

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(band.role for band in self.bands)

    @property
    def rasters(self) -> list[RasterInput]:
        return list(dict.fromkeys(band.raster for band in (*self.bands, *self.masks)))

    def frame(self) -> Frame:
        """Return the grid of the finest band, as far as all bands cover it."""
        frames = [Frame.of(raster) for raster in dict.fromkeys(b.raster for b in self.bands)]
        finest = min(frames, key=lambda frame: frame.pixel_area())
        return finest.within(*(frame for frame in frames if frame is not finest))


@dataclass(frozen=True)
class Spectra:
    """`values` is (bands, rows, columns), and zero where the ground was not seen."""

    values: NDArray[np.float32]
    valid: NDArray[np.bool_]


class MaskReader:
    def __init__(self, masks: Sequence[Band], frame: Frame, closer: ExitStack) -> None:
        self._masks = [(Aligned(mask.raster, frame, closer), mask) for mask in masks]

    def obscured(self, window: Window) -> NDArray[np.bool_]:
        hidden = np.zeros((window.height, window.width), bool)
        for file, mask in self._masks:
            flags, _ = file.read([mask.index], window)
            hidden |= OBSCURED[mask.role](np.nan_to_num(flags[0]))
        return hidden


class ImageReader:
    def __init__(self, image: Image, frame: Frame, closer: ExitStack) -> None:
        self._image = image
        self._files = [
            # Nearest neighbour keeps spectra as they were measured.
            (Aligned(raster, frame, closer, coarsen=Resampling.average), list(bands))
            for raster, bands in groupby(image.bands, lambda band: band.raster)
        ]
        self._masks = MaskReader(image.masks, frame, closer)

    def read(self, window: Window) -> Spectra:
        values = np.empty((len(self._image.bands), window.height, window.width), np.float32)
        valid, planes = np.ones(values.shape[1:], bool), iter(values)
        for file, bands in self._files:
            data, measured = file.read([band.index for band in bands], window)
            valid &= measured & ~_is_fill(data)
            for band, raw in zip(bands, data, strict=True):
                plane = next(planes)
                with np.errstate(over="ignore"):  # Fill need not fit 32 bits.
                    plane[:] = raw
                if (band.scale, band.offset) != (1, 0):
                    plane *= band.scale
                    plane += band.offset
        valid &= ~self._masks.obscured(window)
        np.copyto(values, 0, where=~valid)
        return Spectra(values, valid)


def _is_fill(data: NDArray[Any]) -> NDArray[np.bool_]:
    """Find undeclared fill. Digital numbers start at 1, but one band's reflectance can be 0."""
    zero = data == 0
    fill = zero.any(axis=0) if data.dtype == np.uint8 else zero.all(axis=0)
    if data.dtype.kind != "u":
        fill |= (data <= -9999).any(axis=0)
    return np.asarray(fill)
