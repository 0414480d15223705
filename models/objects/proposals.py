"""Propose masks wherever the ground is somewhat like the examples. Most of them are wrong."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy import ndimage

from ...imagery.pixel_grid import grown
from ..sam.mask_decoder import DETAIL, MASKS
from ..sam.masks import Masks
from ..vectors import Vectors
from .background import Background
from .descriptors import DESCRIPTOR, Descriptors, describe
from .overlap import Overlaps, suppress
from .scene import ObjectScene
from .similarity import Similarity

LOGIT_STEPS = 8
"""Stored logits are bytes, in steps of an eighth."""

# Similarities from which every other patch gets a point, and a peak gets a box.
_POINT_FROM, _BOX_FROM = 0.3, 0.15
# Twice the size is four times the area, and masks are a little off.
_AREA_RANGE = 6
_LEAST_QUALITY = 0.15
# Masks with a greater IoU are one proposal.
_SAME = 0.8
# A mask with more cells on the edge of its square goes on beyond it.
_CELLS_ON_EDGE = 3
# Of the squares that are decoded, in patches. The time goes with their area.
_SMALLEST_SIDE, _LARGEST_SIDE = 10, 24


@dataclass(frozen=True)
class Proposer:
    """All that the examples tell about where to look, and for what size.

    Attributes:
        side: Of the squares that are decoded, in patches: room for twice an example's length.
        box: The side of a box that prompts, in patches.
        areas: The least and the greatest area of a mask, in its cells.
    """

    background: Background
    similarity: Similarity
    side: int
    box: float
    areas: tuple[float, float]

    @classmethod
    def fit(cls, background: Background, examples: Descriptors) -> Proposer:
        length, areas = np.median(examples["extent"].max(axis=1)), np.exp(examples["shape"][:, 0])
        return cls(
            background,
            Similarity.fit(background, examples),
            min(max(2 * math.ceil(length) + 2, _SMALLEST_SIDE), _LARGEST_SIDE),
            float(np.exp(np.log(examples["extent"]).mean())),
            (areas.min() / _AREA_RANGE, areas.max() * _AREA_RANGE),
        )

    @property
    def record(self) -> np.dtype[Any]:
        square = (DETAIL * self.side,) * 2
        return np.dtype([("about", DESCRIPTOR), ("corner", int, 2), ("logits", np.int8, square)])

    def in_block(self, scene: ObjectScene, cells: Window) -> NDArray[Any]:
        """Return a `record` for each mask that a prompt in these patches gives."""
        # The margin lets neighbouring blocks agree on the peaks along their border.
        similarity = self.similarity.read(scene, grown(cells, 3))
        corner, inner = np.array([cells.col_off, cells.row_off]), np.s_[3:-3, 3:-3]
        points = np.argwhere(similarity[inner].T > _POINT_FROM) + corner
        points = points[points.sum(axis=1) % 2 == 0] + 0.5
        return self.at(scene, points, _peaks(similarity, 3) + corner)

    def at(self, scene: ObjectScene, points: NDArray[Any], middles: NDArray[Any]) -> NDArray[Any]:
        """Return the distinct masks at (n, 2) points, and in boxes round (m, 2) middles."""
        boxes = middles[:, None] + self.box * np.array([[-0.5], [0.5]])
        parts = [
            scene.masks(prompts, self.side) for prompts in (points[:, None], boxes) if len(prompts)
        ]
        if not parts:
            return np.zeros(0, self.record)
        masks = sum(parts[1:], parts[0])
        areas = (masks.logits > 0).sum(axis=(1, 2))
        is_sized = (self.areas[0] < areas) & (areas < self.areas[1])
        chosen = np.flatnonzero(is_sized & is_whole(masks) & (masks.quality > _LEAST_QUALITY))
        if not len(chosen):
            return np.zeros(0, self.record)
        chosen = chosen[suppress(Overlaps(masks[chosen]).ious() > _SAME, masks.quality[chosen])]
        masks = masks[chosen]
        for logits in masks.logits:
            keep_largest_part(logits)
        found = np.zeros(len(chosen), self.record)
        found["about"], found["corner"] = describe(scene, self.background, masks), masks.corners
        found["about"]["boxed"] = chosen >= MASKS * len(points)
        found["logits"] = np.ceil(LOGIT_STEPS * masks.logits).clip(-127, 127)
        return np.asarray(found[found["about"]["seen"] > 0.5])


def is_whole(masks: Masks) -> NDArray[np.bool_]:
    inside = masks.logits > 0
    return np.asarray(
        inside.sum(axis=(1, 2)) - inside[:, 1:-1, 1:-1].sum(axis=(1, 2)) <= _CELLS_ON_EDGE
    )


def keep_largest_part(logits: Vectors) -> None:
    parts, count = ndimage.label(logits > 0, np.ones((3, 3)))
    if count > 1:
        logits[(parts > 0) & (parts != np.bincount(parts.ravel())[1:].argmax() + 1)] = -1


def _peaks(similarity: Vectors, margin: int) -> NDArray[np.float64]:
    """Return x and y of the peaks, finer than a patch and counted from inside the margin."""
    smooth = ndimage.gaussian_filter(similarity, 0.7, radius=2)
    is_peak = (smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > _BOX_FROM)
    y, x = np.argwhere(is_peak[margin:-margin, margin:-margin]).T + margin
    top = smooth[y, x]
    # The top of the parabola through a peak and its two neighbours.
    shifts = [
        (after - before) / (2 * (2 * top - before - after) + 1e-6)
        for before, after in (
            (smooth[y, x - 1], smooth[y, x + 1]),
            (smooth[y - 1, x], smooth[y + 1, x]),
        )
    ]
    return np.asarray(np.column_stack([x + shifts[0], y + shifts[1]]) + 0.5 - margin)
