"""Polygons with class codes, read like a map."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.windows import Window

from .classes import NO_CLASS, Codes


class Polygons:
    """`shapes` are in a grid's pixels. A pixel takes the code of the last that holds its centre."""

    def __init__(self, shapes: NDArray[Any], codes: Codes) -> None:
        self._tree, self._codes = shapely.STRtree(shapes), codes

    def read_codes(self, window: Window) -> Codes:
        left, top, width, height = window.flatten()
        near = np.sort(self._tree.query(shapely.box(left, top, left + width, top + height)))
        codes = np.full((height, width), NO_CLASS, np.int32)
        if len(near):
            shapes = zip(self._tree.geometries[near], self._codes[near], strict=True)
            rasterize(shapes, out=codes, transform=Affine.translation(left, top))
        return codes
