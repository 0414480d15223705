"""Read a raster of class codes."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..errors import LandSiftError
from .datasets import coarse_look, open_raster
from .raster import Raster
from .reader import NEAREST, RasterReader
from .xml_tree import elements

NO_CLASS = -1
MAX_CODE = 65534  # A 16-bit map needs its last value for no data.
CLASS_TAG = "CLASS_"
Codes = NDArray[np.int32]
"""Class codes, with `NO_CLASS` where there is none."""


class ClassReader(RasterReader):
    """Unless `zero_is_class` decides, zero is a class beside other nodata or in a 0/1 map."""

    def __init__(self, raster: Raster, zero_is_class: bool | None = None) -> None:
        super().__init__(raster, NEAREST)
        if zero_is_class is None:
            [band] = raster.bands
            # A look that meets only zeros may have missed sparse samples.
            zero_is_class = bool(
                band.nodata or coarse_look(band.path, band.number, 1024).max(initial=0) == 1
            )
        self._zero_is_class = zero_is_class

    def read_codes(self, window: Window) -> Codes:
        [values], [valid] = self.read_stored(window)
        if not self._zero_is_class:
            valid &= values != 0
        if values.dtype != np.uint8:
            valid &= values >= 0
            found = values[valid]
            if (found > MAX_CODE).any() or (found.dtype.kind == "f" and (found % 1).any()):
                raise LandSiftError(
                    f'"{self.raster.path}" does not hold class codes; '
                    f"choose a map of whole numbers up to {MAX_CODE}."
                )
        return np.where(valid, values, np.int32(NO_CLASS)).astype(np.int32, copy=False)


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


def stored_classes(path: str) -> dict[int, tuple[str, str]]:
    """Return the name and colour, either possibly empty, that a file gives its class codes."""
    colours, names = {}, {}
    with open_raster(path) as dataset, suppress(ValueError):  # It may have no palette.
        tags = dataset.tags(1)
        colours = {n: "#{:02x}{:02x}{:02x}".format(*c) for n, c in dataset.colormap(1).items()}
    with suppress(OSError, ValueError):  # rasterio does not read GDAL's category names.
        sidecar = elements(Path(f"{path}.aux.xml").read_text("utf-8", errors="replace"))
        names = dict(enumerate(each.text or "" for each in sidecar if each.tag == "Category"))
    return {
        code: (tags.get(f"{CLASS_TAG}{code}", names.get(code, "")), colours.get(code, ""))
        for code in {*colours, *names}
    }
