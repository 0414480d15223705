"""Rank places: one tile for each, in an order refined by how the best ones relate to each other."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
from numpy.typing import NDArray

from ..index.index import Index, Numbers
from ..vectors import Vectors, unit

# Two tiles are one place if they share more than this of the smaller one. At 50 % overlap,
# diagonal neighbours share a quarter.
_SAME_PLACE = 0.2
_REFINED = 100
_NEIGHBOURS = 8
_REFINEMENT_WEIGHT = 0.8


def rank_places(
    index: Index, direction: Vectors, count: int, among: Numbers | None = None
) -> tuple[Numbers, Vectors]:
    """Return up to `count` tiles that do not overlap, and their scores, best first."""
    nearest = partial(index.nearest, direction, among=among)
    numbers, scores = distinct_places(index, nearest, max(count, _REFINED))
    best = slice(_REFINED)
    candidates = index.centred(index.embeddings(numbers[best]))
    scores[best] = _refined(direction, candidates, scores[best])
    order = np.argsort(-scores, kind="stable")[:count]
    return numbers[order], scores[order].clip(-1, 1)


def distinct_places(
    index: Index, nearest: Callable[[int], tuple[Numbers, Vectors]], count: int
) -> tuple[Numbers, Vectors]:
    """Ask `nearest` for ever more tiles, until `count` places are found or it has no more."""
    asked = 5 * count
    while True:
        numbers, scores = nearest(asked)
        kept = _first_of_each_place(index.placement.boxes(index.tiles(numbers)), count)
        if len(kept) == count or len(numbers) < asked:
            return numbers[kept], scores[kept]
        asked *= 3


def at_places(index: Index, numbers: Numbers, places: Numbers) -> NDArray[np.bool_]:
    """Tell which tiles are at the same place as any of these others."""
    own, others = (shapely.box(*index.placement.boxes(index.tiles(n)).T) for n in (numbers, places))
    tile, place = shapely.STRtree(others).query(own)
    shared = shapely.area(shapely.intersection(own[tile], others[place]))
    smaller = np.minimum(shapely.area(own[tile]), shapely.area(others[place]))
    return np.isin(np.arange(len(numbers)), tile[shared > _SAME_PLACE * smaller])


def _first_of_each_place(boxes: NDArray[np.float64], count: int) -> list[int]:
    """Suppress non-maxima: go down the (n, 4) bounds, passing over places already taken."""
    shapes = shapely.box(*boxes.T)
    tree = shapely.STRtree(shapes)
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    taken, kept = np.zeros(len(boxes), bool), []
    # In blocks: one call per tile is slow, and one for all wastes time on suppressed tiles.
    for start in range(0, len(boxes), 128):
        block = start + np.flatnonzero(~taken[start : start + 128])
        asking, other = tree.query(shapes[block])
        one = block[asking]
        sides = np.minimum(boxes[one, 2:], boxes[other, 2:]) - np.maximum(
            boxes[one, :2], boxes[other, :2]
        )
        same = sides.prod(axis=1) > _SAME_PLACE * np.minimum(areas[one], areas[other])
        bounds = np.searchsorted(asking[same], np.arange(len(block) + 1)).tolist()
        other = other[same]
        for place, tile in enumerate(block.tolist()):
            if not taken[tile]:
                kept.append(tile)
                if len(kept) == count:
                    return kept
                taken[other[bounds[place] : bounds[place + 1]]] = True
    return kept


def _refined(query: Vectors, candidates: Vectors, cosines: Vectors) -> Vectors:
    """Raise the tiles whose neighbourhood resembles the query's.

    Each vector is averaged with its nearest among the candidates, weighted by cosine cubed:
    query expansion and database augmentation (Arandjelović and Zisserman 2012) on the shortlist
    alone. No score falls, so the refined tiles stay above all others.
    """
    vectors = np.vstack([query, candidates])
    likeness = vectors @ vectors.T
    cut = np.sort(likeness, axis=1)[:, -min(_NEIGHBOURS + 1, len(vectors)), None]
    averaged = unit(np.where(likeness >= cut, likeness.clip(0) ** 3, 0) @ vectors)
    gain = (averaged[1:] @ averaged[0] - cosines).clip(0)
    return np.asarray(cosines + _REFINEMENT_WEIGHT * gain)
