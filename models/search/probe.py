"""The one way in to every search: choose how to rank, by what is asked and what is indexed."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ...options.search import Query
from ..index.index import Index, Numbers
from ..vectors import Vectors, unit
from .feedback import Feedback
from .ranking import at_places, distinct_places, rank_places


def _none() -> Vectors:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class Probe:
    """One ranking's embeddings. `key` is for an integer index, and `words` is a direction."""

    examples: Vectors
    key: int | None = None
    words: Vectors | None = None
    right: Vectors = field(default_factory=_none)
    wrong: Vectors = field(default_factory=_none)


@dataclass(frozen=True)
class Ranking:
    numbers: Numbers
    scores: Vectors
    direction: Vectors
    threshold: float | None = None


def rank(index: Index, probe: Probe, query: Query, among: Numbers | None = None) -> Ranking:
    examples, count = index.centred(probe.examples), query.count
    words = [] if probe.words is None else [probe.words]
    if len(probe.right) or len(probe.wrong) or query.find_all:
        right = np.vstack([examples, index.centred(probe.right), *words])
        feedback = Feedback.fit(index, right, index.centred(probe.wrong))
        rejected = np.array(query.wrong, np.intp)
        if query.find_all:
            numbers, scores = feedback.matches(among)
        else:
            numbers, scores = feedback.rank(count + 4 * len(rejected), among)
        kept = np.flatnonzero(~at_places(index, numbers, rejected))[
            : None if query.find_all else count
        ]
        threshold = feedback.threshold() if query.find_all else None
        return Ranking(numbers[kept], scores[kept], unit(feedback.weights), threshold)
    # Words weigh as much as all examples together.
    direction = unit(unit(examples.sum(axis=0)) + sum(words))
    if words or index.code.kind == "planes":
        return Ranking(*rank_places(index, direction, count, among), direction)
    nearest = partial(index.nearest_codes, probe.examples.mean(axis=0), probe.key, among=among)
    return Ranking(*distinct_places(index, nearest, count), direction)
