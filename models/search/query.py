"""Rank an index for an encoded query, by the method that suits the query and the hash code."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ...options.search import Query
from ..index.index import Index, Numbers
from ..vectors import Vectors, unit
from .feedback import Feedback
from .ranking import at_places, distinct_places, rank_places

# Results at the place of a wrong mark are dropped, so this many more are asked for per mark.
_SPARE_PER_REJECTED = 4


def _no_vectors() -> Vectors:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class EncodedQuery:
    """A query as embeddings: `examples`, `right` and `wrong` are (n, d), and uncentred.

    `key` is its integer for an integer index, and `words` the (d,) direction of its text.
    """

    examples: Vectors
    key: int | None = None
    words: Vectors | None = None
    right: Vectors = field(default_factory=_no_vectors)
    wrong: Vectors = field(default_factory=_no_vectors)


@dataclass(frozen=True)
class Ranking:
    """Tiles and their scores, best first. `direction` is the (d,) unit query, for the heat map."""

    numbers: Numbers
    scores: Vectors
    direction: Vectors
    threshold: float | None = None


def rank(
    index: Index, encoded: EncodedQuery, query: Query, among: Numbers | None = None
) -> Ranking:
    """Rank the tiles of `index`, or only those `among`, with one tile for each place."""
    examples, count = index.centred(encoded.examples), query.count
    words = [] if encoded.words is None else [encoded.words]
    if len(encoded.right) or len(encoded.wrong) or query.find_all:
        right = np.vstack([examples, index.centred(encoded.right), *words])
        feedback = Feedback.fit(index, right, index.centred(encoded.wrong))
        rejected = np.array(query.wrong, np.intp)
        if query.find_all:
            numbers, scores = feedback.matches(among)
        else:
            numbers, scores = feedback.rank(count + _SPARE_PER_REJECTED * len(rejected), among)
        shown = np.flatnonzero(~at_places(index, numbers, rejected))
        shown = shown if query.find_all else shown[:count]
        threshold = feedback.threshold() if query.find_all else None
        return Ranking(numbers[shown], scores[shown], unit(feedback.weights), threshold)
    # Words weigh as much as all examples together.
    direction = unit(unit(examples.sum(axis=0)) + sum(words))
    if words or index.code.kind == "planes":
        return Ranking(*rank_places(index, direction, count, among), direction)
    nearest = partial(index.nearest_codes, encoded.examples.mean(axis=0), encoded.key, among=among)
    return Ranking(*distinct_places(index, nearest, count), direction)
