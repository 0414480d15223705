"""Turn a box, a polygon or a point into an outlined and described object."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from numpy.typing import NDArray

from ...imagery.pixel_grid import around
from ...imagery.raster import Raster
from ...progress import Progress, counted
from ..sam.mask_decoder import DETAIL
from ..sam.masks import Masks
from .background import Background
from .candidates import Candidates, trace
from .descriptors import Descriptors, describe, extents, stability
from .proposals import Proposer, is_whole, keep_largest_part
from .scene import ObjectScene
from .scoring import Scorer
from .turning import turned_tokens

# Examples are encoded side by side, but no more than whose windows stay in memory.
_AT_ONCE = 8
# A mask that fills less of its box is a detail of the object, and the box is a better outline.
_LEAST_FILL = 0.1
# SAM's own picture has this many patches. A longer example is taken as it was drawn.
_LARGEST_SIDE = 64
# The scales at which the objects under points are sought: from 10 to 300 pixels across.
_TRIAL_PATCHES = (6, 12, 24, 48)
_TRIAL_SIDE, _TRIAL_SIZES = 12, (1.7, 6.5)
# In logarithms: how much the sizes of one kind of object differ.
_SIZE_SPREAD = 0.4


@dataclass(frozen=True)
class Example:
    """`outline` is in patches, and `about` holds one descriptor."""

    outline: shapely.Polygon
    about: Descriptors


def drawn_examples(
    scene: ObjectScene, get_background: Callable[[], Background], shapes: Sequence[shapely.Polygon]
) -> Iterator[Example]:
    """Outline the object in each rectangle, given in patches. Any other polygon is its outline."""
    for start in range(0, len(shapes), _AT_ONCE):
        scene.progress(start / len(shapes))
        some = shapes[start : start + _AT_ONCE]
        middles = shapely.get_coordinates(shapely.centroid(shapely.envelope(some))).round()
        # SAM encodes ahead, as fitting the background leaves cores idle.
        scene.start(partial(scene.prepare_masks, map(around, *middles.T, map(_side, some))))
        outline = partial(_outlined, scene, get_background())
        examples = [each.result() for each in [scene.start(partial(outline, s)) for s in some]]
        turned = turned_tokens(scene, [example.outline for example in examples])
        for example, token in zip(examples, turned, strict=True):
            example.about["turned"] = token
            yield example


def _side(drawn: shapely.Polygon) -> int:
    """Return the patches along a square that holds an example, with some of its surroundings."""
    left, top, right, bottom = drawn.bounds
    return min(max(2 * math.ceil(0.65 * max(right - left, bottom - top)) + 2, 10), _LARGEST_SIDE)


def _outlined(scene: ObjectScene, background: Background, drawn: shapely.Polygon) -> Example:
    masks = scene.masks(np.reshape(drawn.bounds, (1, 2, 2)), side := _side(drawn))[:1]
    [logits], [corner] = masks.logits, masks.corners
    y, x = (np.indices(logits.shape) + 0.5) / DETAIL + corner[::-1, None, None]
    inside = shapely.contains_xy(drawn.buffer(0.5 / DETAIL), x, y)
    inside[len(inside) // 2, len(inside) // 2] |= not inside.any()
    logits[~inside] = logits[~inside].clip(max=-1)
    keep_largest_part(logits)
    is_box = drawn.area > 0.98 * drawn.oriented_envelope.area
    if is_box and side < _LARGEST_SIDE and (logits > 0).sum() > _LEAST_FILL * inside.sum():
        drawn = trace(logits, corner)
    else:
        logits[:] = np.where(inside, 2, -2)
    return Example(drawn, describe(scene, background, masks))


def clicked_example(
    scene: ObjectScene, proposer: Proposer, scorer: Scorer, point: shapely.Point
) -> Example:
    """Take the mask under a point that is most like the other examples, or else a box round it."""
    place = shapely.get_coordinates(point)
    if len(records := proposer.at(scene, place, place)):
        found = Candidates(records, proposer.background)
        near = np.flatnonzero(found.overlaps.shared_with(point.buffer(1 / DETAIL)))
        if len(near):
            best = near[scorer.first_logits(found.about, found.tokens)[near].argmax()]
            return Example(found.outline(best), found.about[best : best + 1])
    return _outlined(scene, proposer.background, point.buffer(proposer.box / 2).envelope)


def boxes_round(
    picture: Raster, points: Sequence[shapely.Point], pool: Executor, progress: Progress
) -> list[shapely.Polygon]:
    """Guess the box of the object under each point, in pixels; none if there is nothing distinct.

    Of SAM's masks at several scales, those win that are clear and have one size at all the points.
    """
    boxes: list[list[NDArray[np.floating]]] = [[] for _ in points]
    for patch in counted(_TRIAL_PATCHES, len(_TRIAL_PATCHES), "scales", progress):
        with ObjectScene(picture, patch, pool, progress) as scene:
            for found, point in zip(boxes, points, strict=True):
                prompt = shapely.get_coordinates(point)[None] / patch
                found += _rated_boxes(scene.masks(prompt, _TRIAL_SIDE), patch)
    if not all(boxes):
        return []
    rated = [np.array(found) for found in boxes]
    sizes = [np.log(each[:, 2:4] - each[:, :2]).mean(axis=1) for each in rated]
    trials = np.concatenate(sizes)[:, None]
    fits = [
        each[:, 4] * np.exp(-(((size - trials) / _SIZE_SPREAD) ** 2) / 2)
        for each, size in zip(rated, sizes, strict=True)
    ]
    best = np.sum([fit.max(axis=1) for fit in fits], axis=0).argmax()
    return [
        shapely.box(*each[fit[best].argmax(), :4]) for each, fit in zip(rated, fits, strict=True)
    ]


def _rated_boxes(masks: Masks, patch: int) -> list[NDArray[np.floating]]:
    """Return the bounds and a rating of each mask whose size suits this scale."""
    for logits in masks.logits:
        keep_largest_part(logits)
    sizes, ratings = extents(masks.logits > 0).prod(axis=1) ** 0.5, masks.quality * stability(masks)
    suited = is_whole(masks) & (_TRIAL_SIZES[0] < sizes) & (sizes < _TRIAL_SIZES[1])
    return [
        np.append(patch * np.array(trace(masks.logits[n], masks.corners[n]).bounds), ratings[n])
        for n in np.flatnonzero(suited)
    ]
