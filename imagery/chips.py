"""Cut the square chips that an encoder takes: a grid's tiles, or any place a user points at."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from rasterio.windows import Window

from .picture import Picture, apply_stretch, read_picture
from .reader import RasterReader
from .stretch import percentile_stretch
from .tile_grid import TileRow
from .validity import Mask

Chip = NDArray[Any]
"""(size, size, bands): red, green and blue bytes, or a multispectral encoder's reflectances."""

# With less data than this share, a tile is all but flat paint.
_MIN_CONTENT = 0.1
# Bounds the memory of one read, however wide the raster is.
_TILES_PER_READ = 32
# About the distortion of the random crops that encoders are trained on, which reach 4:3.
_MAX_SQUEEZE = 1.3
_BICUBIC = Image.Resampling.BICUBIC


def cut_row(reader: RasterReader, row: TileRow, size: int) -> Iterator[Chip | None]:
    """Yield each tile of the row, or None where it is empty. Neighbours share one read."""
    shrink = max(1, min(row.width, row.height) // size)
    aspect = float(reader.raster.grid.aspect(row.top + row.height / 2))
    for run in _runs(row):
        first = int(run.lefts[0])
        window = Window(first, row.top, int(run.lefts[-1]) + row.width - first, row.height)
        picture = read_picture(reader, window, shrink)
        scale = picture.valid.shape[1] / window.width
        for left in (run.lefts - first).tolist():
            start = int(left * scale)
            tile = picture.columns(start, start + round(row.width * scale))
            yield _upright_chip(tile, aspect, size) if _has_data(tile.content) else None


def cut_block(
    reader: RasterReader, windows: NDArray[np.int64], size: int
) -> tuple[NDArray[Any], NDArray[np.float64], Mask]:
    """Read (left, top, width, height) windows as one picture, in which each is about `size` wide.

    Also returns their (left, top, right, bottom) in it, and which of them hold data.
    """
    corners = np.hstack([windows[:, :2], windows[:, :2] + windows[:, 2:]])
    origin, end = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    shrink = max(1, int(windows[0, 2:].min()) // size)
    picture = read_picture(reader, Window(*origin.tolist(), *(end - origin).tolist()), shrink)
    shares = (corners - np.tile(origin, 2)) / np.tile(end - origin, 2)
    spans = (shares * np.tile(picture.valid.shape[::-1], 2)).round().astype(int).tolist()
    full = np.array([_has_data(picture.content[t:b, left:r]) for left, t, r, b in spans])
    sides = (size * (end - origin) / windows[0, 2:]).round().astype(int)
    pixels = picture.resampled(lambda image: image.resize(tuple(sides.tolist()), _BICUBIC))
    return pixels, shares * np.tile(sides, 2), full


def cut_window(reader: RasterReader, window: Window, size: int) -> Chip | None:
    """Return the window as a square, or None if it holds no data at all."""
    picture = _read_for(reader, window, size)
    aspect = float(reader.raster.grid.aspect(window.row_off + window.height / 2))
    return _upright_chip(picture, aspect, size) if picture.content.any() else None


def cut_shape(reader: RasterReader, shape: shapely.Geometry, size: int) -> Chip | None:
    """Return the rectangle around `shape`, given in pixels, or None if it holds no data at all.

    A rectangle drawn in another CRS lies askew on the raster. It is turned upright, so that the
    pixels around it stay out.
    """
    grid, (left, top, right, bottom) = reader.raster.grid, (round(edge) for edge in shape.bounds)
    left, top = min(left, grid.width - 1), min(top, grid.height - 1)
    window = Window(left, top, max(right - left, 1), max(bottom - top, 1))
    ground = (1 / float(grid.aspect(top + window.height / 2)), 1)
    rectangle = shapely.oriented_envelope(shapely.transform(shape, lambda points: points * ground))
    if not 0 < rectangle.area < 0.95 * shape.envelope.area * ground[0]:
        return cut_window(reader, window, size)
    picture = _read_for(reader, window, size)
    scale = np.divide(picture.valid.shape[::-1], (window.width, window.height))
    corners = _upright_corners(rectangle)
    sides = np.ceil(np.linalg.norm(corners[[3, 1]] - corners[0], axis=1) * scale[1]).astype(int)
    quad = ((corners / ground - (left, top)) * scale).ravel().tolist()
    warp = (tuple(sides.tolist()), Image.Transform.QUAD, quad)
    if not Image.fromarray(picture.content).transform(*warp).getbbox():
        return None
    fitted = _fitted(sides[0], sides[1], size)
    turned = picture.resampled(lambda i: i.transform(*warp, _BICUBIC).resize(fitted, _BICUBIC))
    return _mirrored(turned, size)


def as_rgb(chip: Chip) -> NDArray[np.uint8]:
    """Return a chip to look at. Of other bands than colours, the first three are blue to red."""
    if chip.dtype == np.uint8:
        return chip
    planes = np.moveaxis(chip, -1, 0).take([2, 1, 0], axis=0, mode="clip")
    stretch = percentile_stretch(planes.reshape(3, -1).astype(float))
    return np.moveaxis(apply_stretch(planes, stretch), 0, -1)


def _has_data(content: Mask) -> bool:
    return bool(np.count_nonzero(content) >= _MIN_CONTENT * content.size)


def _runs(row: TileRow) -> Iterator[TileRow]:
    for touching in np.split(row.lefts, np.flatnonzero(np.diff(row.lefts) > row.width) + 1):
        for start in range(0, len(touching), _TILES_PER_READ):
            yield replace(row, lefts=touching[start : start + _TILES_PER_READ])


def _read_for(reader: RasterReader, window: Window, size: int) -> Picture:
    return read_picture(reader, window, max(1, max(window.width, window.height) // size))


def _upright_corners(rectangle: shapely.Geometry) -> NDArray[np.float64]:
    """Order the corners as Pillow wants them: top left, bottom left, bottom right, top right."""
    corners: NDArray[np.float64] = shapely.get_coordinates(rectangle)[:4]
    if shapely.is_ccw(rectangle.exterior):  # Rows grow downwards, which mirrors the sense.
        corners = corners[::-1]
    downwards = np.roll(corners, -1, axis=0) - corners
    first = np.argmax(downwards[:, 1] / np.linalg.norm(downwards, axis=1))
    return np.roll(corners, -first, axis=0)


def _upright_chip(picture: Picture, aspect: float, size: int) -> Chip:
    rows, columns = picture.valid.shape
    fitted = _fitted(columns / aspect, rows, size)
    return _mirrored(picture.resampled(lambda image: image.resize(fitted, _BICUBIC)), size)


def _fitted(width: float, height: float, size: int) -> tuple[int, int]:
    """Return the sides to resize to. Squeezed to a square, a long shape would match streaks."""
    scale = size * _MAX_SQUEEZE / max(width, height)
    return min(size, max(1, round(width * scale))), min(size, max(1, round(height * scale)))


def _mirrored(pixels: NDArray[Any], size: int) -> Chip:
    """Fill the square with mirror images: a shape's surroundings are not what was asked for."""
    gaps = (size - pixels.shape[0], size - pixels.shape[1], 0)
    return np.pad(pixels, [(gap // 2, gap - gap // 2) for gap in gaps], "symmetric")
