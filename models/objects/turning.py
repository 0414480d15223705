"""Show the encoder an example at other angles, as its tokens change when an object turns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from shapely import affinity

from ...imagery.pixel_grid import around
from ..dense.dino import PATCH, SIDE, load_dino
from ..vectors import Vectors
from .scene import ObjectScene

# Nine copies of six patches, with one between them, fill a window of the encoder.
_ACROSS, _COPY = 3, 6


def turned_tokens(scene: ObjectScene, outlines: Sequence[shapely.Polygon]) -> list[Vectors]:
    """Return for each object the mean token under its copies."""
    encode = load_dino(scene.progress)

    def mean_token(outline: shapely.Polygon) -> Vectors:
        sheet, cover = _sheet(scene, outline)
        return np.tensordot(cover, encode(sheet[None])[0])

    return [*scene.pool.map(mean_token, outlines)]


def _sheet(scene: ObjectScene, outline: shapely.Polygon) -> tuple[NDArray[np.uint8], Vectors]:
    """Return a window of turned copies, every other one mirrored, and their share by patch."""
    middle, side = outline.centroid, _COPY * PATCH
    window = around(middle.x * scene.patch, middle.y * scene.patch, 2 * _COPY * scene.patch)
    ground = Image.fromarray(scene.pixels(window, 2 * side))
    sheet, copies = Image.new("RGB", (SIDE * PATCH,) * 2), []
    for number in range(_ACROSS**2):
        degrees, corner = 360 * number / _ACROSS**2, (_COPY + 1) * np.array(divmod(number, _ACROSS))
        copy = ground.rotate(degrees, Image.Resampling.BICUBIC).crop(
            (side // 2,) * 2 + (3 * side // 2,) * 2
        )
        shape = affinity.rotate(outline, -degrees, middle)
        if number % 2:
            copy = copy.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            shape = affinity.scale(shape, -1, 1, origin=middle)
        sheet.paste(copy, (PATCH * corner).tolist())
        shape = affinity.translate(shape, *(corner + _COPY / 2 - middle.coords[0]))
        copies.append(shape.buffer(0) & shapely.box(*corner, *(corner + _COPY)))
    y, x = np.indices((SIDE, SIDE))
    cover = shapely.area(shapely.box(x, y, x + 1, y + 1) & shapely.union_all(copies)) ** 2 + 1e-9
    return np.asarray(sheet), cover / cover.sum()
