"""Read a raster of class codes on a frame."""

from __future__ import annotations

import html
import re
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import LandSiftError
from ..options.inputs import RasterInput
from .aligned import Aligned
from .files import open_raster
from .frame import Frame

NO_CLASS = -1
MAX_CODE = 65534
CLASS_TAG = "CLASS_"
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
        self._file = Aligned(raster, frame, closer)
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


class ChangeReader(ClassReader):
    """Reads a mask of 0 for unchanged and 1 for changed."""

    def __init__(self, raster: RasterInput, frame: Frame, closer: ExitStack) -> None:
        super().__init__(raster, frame, closer, zero_is_class=True)

    def read(self, window: Window) -> Codes:
        if (codes := super().read(window)).max() > 1:
            raise LandSiftError(
                f'"{self._path}" is not a change mask; '
                "choose one with 0 for unchanged and 1 for changed."
            )
        return codes


def stored_classes(dataset: DatasetReader) -> dict[int, tuple[str, str]]:
    """Return the name and colour, either possibly empty, that a file gives its class codes."""
    colours = {}
    with suppress(ValueError):  # It has no palette.
        colours = {
            code: "#{:02x}{:02x}{:02x}".format(*c) for code, c in dataset.colormap(1).items()
        }
    names = {}
    with suppress(OSError):  # rasterio does not read GDAL's category names.
        sidecar = Path(f"{dataset.name}.aux.xml").read_text("utf-8", errors="replace")
        found = re.findall(r"<Category ?(?:/>|>([^<]*)<)", sidecar)
        names = dict(enumerate(map(html.unescape, found)))
    tags = dataset.tags(1)
    return {
        code: (tags.get(f"{CLASS_TAG}{code}", names.get(code, "")), colours.get(code, ""))
        for code in {*colours, *names}
    }


def _is_binary(path: str) -> bool:
    """Judge by a coarse look. One that meets only zeros may have missed sparse samples."""
    with open_raster(path) as dataset:
        shape = (min(dataset.height, 1024), min(dataset.width, 1024))
        return bool(dataset.read(1, out_shape=shape).max() == 1)
