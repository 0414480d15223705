"""Describe masks by what lies under them and by their shape, whichever way they are turned."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy import ndimage, sparse

from ...imagery.validity import Mask
from ..dense.dino import WIDTH
from ..sam.mask_decoder import DETAIL
from ..sam.masks import Masks
from ..vectors import Vectors, unit
from .background import COLOUR_WIDTH, Background
from .scene import ObjectScene

DESCRIPTOR = np.dtype(
    [
        ("token", np.float16, WIDTH),  # The mean under the mask, as the encoder gave it.
        ("turned", np.float16, WIDTH),  # For a drawn example, that of its turned copies.
        ("colour", np.float32, COLOUR_WIDTH),
        ("tint", np.float32, 2),  # How far its mean colour is from grey, and which way.
        ("contrast", np.float32),  # Of its colours with those round it.
        ("shape", np.float32, 3),  # Logarithms of area, of elongation, and of its ellipse's fill.
        ("extent", np.float32, 2),  # Its upright box's width and height, in patches.
        ("quality", np.float32),
        ("stability", np.float32),  # How little it changes with the cut of its logits.
        ("boxed", np.float32),  # 1 if a box prompted it: SAM finds something in any box.
        ("seen", np.float32),  # The share of it that shows the ground.
    ]
)
Descriptors = NDArray[Any]
"""Records of `DESCRIPTOR`."""

# In a mask's cells: half a patch.
_RING = 2
# In grey levels. Added to the brightness, as the tint of a shadow is mostly noise.
_DARK = 30


def describe(scene: ObjectScene, background: Background, masks: Masks) -> Descriptors:
    """Describe masks that lie near each other, none of them empty."""
    cells, inside = cells_under(masks), masks.logits > 0
    count, side = len(inside), inside.shape[1] // DETAIL
    corners = masks.corners - (cells.col_off, cells.row_off)
    colours, seen = scene.colours(cells)
    codes = background.code(colours).reshape(-1, COLOUR_WIDTH)
    ring = ndimage.maximum_filter(inside, (1, 2 * _RING + 1, 2 * _RING + 1)) & ~inside
    within, around = (as_rows(m, DETAIL * corners, seen.shape) for m in (inside, ring))
    # Squared, so that patches which the object only grazes count for little.
    cover = inside.reshape(count, side, DETAIL, side, DETAIL).mean(axis=(2, 4)) ** 2
    cover = as_rows(
        cover / cover.sum(axis=(1, 2), keepdims=True), corners, (cells.height, cells.width)
    )

    found = np.zeros(count, DESCRIPTOR)
    found["token"] = found["turned"] = cover @ scene.tokens(cells).reshape(-1, WIDTH)
    found["colour"] = unit(within @ codes)
    found["tint"] = tint(within @ colours.reshape(-1, 3) / inside.sum(axis=(1, 2))[:, None])
    found["contrast"] = 1 - (found["colour"] * unit(around @ codes)).sum(axis=1)
    found["shape"], found["extent"] = _shapes(inside), extents(inside)
    found["quality"], found["stability"] = masks.quality, stability(masks)
    found["seen"] = within @ seen.ravel() / inside.sum(axis=(1, 2))
    return found


def tint(colours: Vectors) -> Vectors:
    """Turn (..., 3) opponent colours into (..., 2), as shares of their brightness."""
    return np.asarray(colours[..., 1:] / (colours[..., :1] / 3 + _DARK))


def at_any_angle(about: Descriptors) -> Vectors:
    return np.asarray((about["token"].astype(np.float32) + about["turned"]) / 2)


def shifted(about: Descriptors, offset: Vectors) -> Descriptors:
    """Return a copy whose tokens have moved, as a whole scene's do with its sensor and season."""
    about = about.copy()
    about["token"] += offset
    about["turned"] += offset
    return about


def cells_under(masks: Masks) -> Window:
    first, side = masks.corners.min(axis=0), masks.logits.shape[1] // DETAIL
    return Window(*first.tolist(), *(masks.corners.max(axis=0) - first + side).tolist())


def as_rows(squares: NDArray[Any], corners: NDArray[np.intp], shape: tuple[int, ...]) -> Any:
    """Lay (n, side, side) values on a grid at (n, 2) x and y: a sparse row of its cells each."""
    owners, rows, columns = np.nonzero(squares)
    cells = (rows + corners[owners, 1]) * shape[1] + columns + corners[owners, 0]
    starts = np.searchsorted(owners, np.arange(len(squares) + 1))
    values = squares[owners, rows, columns].astype(np.float32)
    return sparse.csr_array((values, cells, starts), (len(squares), shape[0] * shape[1]))


def extents(inside: Mask) -> Vectors:
    """Return (n, 2) widths and heights of connected masks, in patches."""
    sides = [inside.any(axis=axis).sum(axis=1) for axis in (1, 2)]
    return np.asarray(np.column_stack(sides) / DETAIL, np.float32)


def stability(masks: Masks) -> Vectors:
    sure, possible = ((masks.logits > cut).sum(axis=(1, 2)) for cut in (1, -1))
    return np.asarray(sure / np.maximum(possible, 1), np.float32)


def _shapes(inside: Mask) -> Vectors:
    """Measure each mask by the ellipse that has its second moments."""
    y, x = np.indices(inside.shape[1:], np.float32).reshape(2, -1) - inside.shape[1] / 2
    powers = np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * y])
    area, *sums = (inside.reshape(len(inside), -1) @ powers).T
    x, y, xx, yy, xy = sums / area
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    # A cell has a variance of its own, 1 / 12.
    mean, half_gap = (xx + yy) / 2 + 1 / 12, np.hypot((xx - yy) / 2, xy)
    length, width = np.sqrt(mean + half_gap), np.sqrt(mean - half_gap)
    fill = area / (4 * np.pi * length * width)
    return np.asarray(np.log(np.column_stack([area, length / width, fill])))
