"""Cut the square pictures that an encoder takes: a grid's tiles, or any place a user points at."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from rasterio.io import DatasetReader
from rasterio.windows import Window

from .grid import Row
from .pixels import Picture, read_picture
from .scene import Scene

Patch = NDArray[np.uint8]
"""Shape (size, size, 3)."""

_MIN_CONTENT = 0.1
_TILES_PER_READ = 32
_MAX_SQUEEZE = 1.3


def cut_row(dataset: DatasetReader, scene: Scene, row: Row, size: int) -> Iterator[Patch | None]:
    """Yield each tile of the row, or None where it is empty. Neighbours share one read."""
    shrink = max(1, min(row.width, row.height) // size)
    aspect = float(scene.aspect(row.top + row.height / 2))
    for run in _runs(row):
        first = int(run.lefts[0])
        window = Window(first, row.top, int(run.lefts[-1]) + row.width - first, row.height)
        picture = read_picture(dataset, scene, window, shrink)
        scale = picture.valid.shape[1] / window.width
        for left in (run.lefts - first).tolist():
            start = int(left * scale)
            tile = picture.columns(start, start + round(row.width * scale))
            yield _square(tile.image(), aspect, size) if _has_data(tile.content) else None


def cut_block(
    dataset: DatasetReader, scene: Scene, windows: NDArray[np.int64], size: int
) -> tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.bool_]]:
    """Read (left, top, width, height) windows as one picture, in which each is about `size` wide.

    Also returns their (left, top, right, bottom) in it, and which of them hold data.
    """
    corners = np.hstack([windows[:, :2], windows[:, :2] + windows[:, 2:]])
    origin, end = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    shrink = max(1, int(windows[0, 2:].min()) // size)
    picture = read_picture(
        dataset, scene, Window(*origin.tolist(), *(end - origin).tolist()), shrink
    )
    shares = (corners - np.tile(origin, 2)) / np.tile(end - origin, 2)
    spans = (shares * np.tile(picture.valid.shape[::-1], 2)).round().astype(int).tolist()
    full = np.array([_has_data(picture.content[t:b, left:r]) for left, t, r, b in spans])
    sides = (size * (end - origin) / windows[0, 2:]).round().astype(int)
    image = picture.image().resize(tuple(sides.tolist()), Image.Resampling.BICUBIC)
    return np.asarray(image), shares * np.tile(sides, 2), full


def cut_window(dataset: DatasetReader, scene: Scene, window: Window, size: int) -> Patch | None:
    """Return the window as a square, or None if it holds no data at all."""
    picture = _read_for(dataset, scene, window, size)
    aspect = float(scene.aspect(window.row_off + window.height / 2))
    return _square(picture.image(), aspect, size) if picture.content.any() else None


def cut_shape(
    dataset: DatasetReader, scene: Scene, shape: shapely.Geometry, size: int
) -> Patch | None:
    """Return the rectangle around `shape`, given in pixels, or None if it holds no data at all.

    A rectangle drawn in another CRS lies askew on the raster. It is turned upright, so that the
    pixels around it stay out.
    """
    left, top, right, bottom = (round(edge) for edge in shape.bounds)
    left, top = min(left, scene.width - 1), min(top, scene.height - 1)
    window = Window(left, top, max(right - left, 1), max(bottom - top, 1))
    ground = (1 / float(scene.aspect(top + window.height / 2)), 1)
    rectangle = shapely.oriented_envelope(shapely.transform(shape, lambda points: points * ground))
    if not 0 < rectangle.area < 0.95 * shape.envelope.area * ground[0]:
        return cut_window(dataset, scene, window, size)
    picture = _read_for(dataset, scene, window, size)
    scale = np.divide(picture.valid.shape[::-1], (window.width, window.height))
    corners = _upright_corners(rectangle)
    sides = np.ceil(np.linalg.norm(corners[[3, 1]] - corners[0], axis=1) * scale[1]).astype(int)
    quad = ((corners / ground - (left, top)) * scale).ravel().tolist()
    warp = (tuple(sides.tolist()), Image.Transform.QUAD, quad)
    if not Image.fromarray(picture.content).transform(*warp).getbbox():
        return None
    return _square(picture.image().transform(*warp, Image.Resampling.BICUBIC), 1, size)


def _has_data(content: NDArray[np.bool_]) -> bool:
    return bool(np.count_nonzero(content) >= _MIN_CONTENT * content.size)


def _runs(row: Row) -> Iterator[Row]:
    for touching in np.split(row.lefts, np.flatnonzero(np.diff(row.lefts) > row.width) + 1):
        for start in range(0, len(touching), _TILES_PER_READ):
            yield replace(row, lefts=touching[start : start + _TILES_PER_READ])


def _read_for(dataset: DatasetReader, scene: Scene, window: Window, size: int) -> Picture:
    shrink = max(1, max(window.width, window.height) // size)
    return read_picture(dataset, scene, window, shrink)


def _upright_corners(rectangle: shapely.Geometry) -> NDArray[np.float64]:
    """Order the corners as Pillow wants them: top left, bottom left, bottom right, top right."""
    corners: NDArray[np.float64] = shapely.get_coordinates(rectangle)[:4]
    if shapely.is_ccw(rectangle.exterior):  # Rows grow downwards, which mirrors the sense.
        corners = corners[::-1]
    downwards = np.roll(corners, -1, axis=0) - corners
    first = np.argmax(downwards[:, 1] / np.linalg.norm(downwards, axis=1))
    return np.roll(corners, -first, axis=0)


def _square(image: Image.Image, aspect: float, size: int) -> Patch:
    """Resize to a square. A long shape is filled up with mirror images of itself.

    Squeezed all the way it would match streaks, and its surroundings are not what was asked for.
    """
    sides = (image.width / aspect, image.height)  # As on the ground; see `Scene.aspect`.
    scale = size * _MAX_SQUEEZE / max(sides)
    width, height = (min(size, max(1, round(side * scale))) for side in sides)
    patch = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    margins = [(gap // 2, gap - gap // 2) for gap in (size - height, size - width, 0)]
    return np.pad(patch, margins, "symmetric")
