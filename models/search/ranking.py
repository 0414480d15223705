"""Rank tiles, with non-maximum suppression of overlapping ones and re-ranking of the best.

The method was designed on ucmerced, resisc12 and eurosat (docs/benchmarks.md).
"""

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
# Twice the default number of results, so that re-ranking can lift tiles into the list.
_RERANKED = 100
# Averaged into each vector. More smooth more, but mix other classes into a rare one.
_NEIGHBOURS = 8
# The share of its gain in cosine that a tile is given. Below 1, its own cosine still counts.
_RERANK_WEIGHT = 0.8
# Neighbours weigh by this power of their cosine, so that distant ones hardly count.
SIMILARITY_POWER = 3
# Overlapping tiles are suppressed, so several are fetched per place, and this many times more if
# too few remain. They affect speed, and hardly the result.
_TILES_PER_PLACE, _GROWTH = 5, 3
# One tree query per tile is slow, and one for all wastes time on suppressed tiles.
_SUPPRESSION_BLOCK = 128


def rank_places(
    index: Index, direction: Vectors, count: int, among: Numbers | None = None
) -> tuple[Numbers, Vectors]:
    """Return up to `count` tiles that do not overlap, and their scores, best first."""
    nearest = partial(index.nearest, direction, among=among)
    numbers, scores = distinct_places(index, nearest, max(count, _RERANKED))
    best = slice(_RERANKED)
    candidates = index.centred(index.embeddings(numbers[best]))
    scores[best] = _rerank(direction, candidates, scores[best])
    order = np.argsort(-scores, kind="stable")[:count]
    return numbers[order], scores[order].clip(-1, 1)


def distinct_places(
    index: Index, nearest: Callable[[int], tuple[Numbers, Vectors]], count: int
) -> tuple[Numbers, Vectors]:
    """Ask `nearest` for ever more tiles, until `count` places are found or it has no more."""
    wanted = _TILES_PER_PLACE * count
    while True:
        numbers, scores = nearest(wanted)
        selected = _suppress_overlaps(index.placement.boxes(index.tiles(numbers)), count)
        if len(selected) == count or len(numbers) < wanted:
            return numbers[selected], scores[selected]
        wanted *= _GROWTH


def at_places(index: Index, numbers: Numbers, places: Numbers) -> NDArray[np.bool_]:
    """Tell which tiles are at the same place as any of these others."""
    own, others = (shapely.box(*index.placement.boxes(index.tiles(n)).T) for n in (numbers, places))
    tile, place = shapely.STRtree(others).query(own)
    shared = shapely.area(shapely.intersection(own[tile], others[place]))
    smaller = np.minimum(shapely.area(own[tile]), shapely.area(others[place]))
    return np.isin(np.arange(len(numbers)), tile[shared > _SAME_PLACE * smaller])


def _suppress_overlaps(boxes: NDArray[np.float64], count: int) -> list[int]:
    """Return up to `count` rows of ranked (n, 4) bounds, by greedy non-maximum suppression."""
    shapes = shapely.box(*boxes.T)
    tree = shapely.STRtree(shapes)
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    suppressed, selected = np.zeros(len(boxes), bool), []
    for start in range(0, len(boxes), _SUPPRESSION_BLOCK):
        block = start + np.flatnonzero(~suppressed[start : start + _SUPPRESSION_BLOCK])
        rows, other = tree.query(shapes[block])
        one = block[rows]
        sides = np.minimum(boxes[one, 2:], boxes[other, 2:]) - np.maximum(
            boxes[one, :2], boxes[other, :2]
        )
        same = sides.prod(axis=1) > _SAME_PLACE * np.minimum(areas[one], areas[other])
        bounds = np.searchsorted(rows[same], np.arange(len(block) + 1)).tolist()
        other = other[same]
        for place, tile in enumerate(block.tolist()):
            if not suppressed[tile]:
                selected.append(tile)
                if len(selected) == count:
                    return selected
                suppressed[other[bounds[place] : bounds[place + 1]]] = True
    return selected


def _rerank(query: Vectors, candidates: Vectors, cosines: Vectors) -> Vectors:
    """Return new (n,) scores for (n, d) candidates, from their cosines with the (d,) query.

    Each vector is averaged with its nearest among the candidates, weighted by cosine cubed:
    query expansion and database augmentation (Arandjelović and Zisserman 2012) on the shortlist
    alone. No score falls, so the re-ranked tiles stay above all others.
    """
    vectors = np.vstack([query, candidates])
    similarity = vectors @ vectors.T
    kth = np.sort(similarity, axis=1)[:, -min(_NEIGHBOURS + 1, len(vectors)), None]
    averaged = unit(
        np.where(similarity >= kth, similarity.clip(0) ** SIMILARITY_POWER, 0) @ vectors
    )
    gain = (averaged[1:] @ averaged[0] - cosines).clip(0)
    return np.asarray(cosines + _RERANK_WEIGHT * gain)
