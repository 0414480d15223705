"""Small classification tasks drawn from labelled examples, to train and to measure on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...options.results import EpisodeScore

Positions = NDArray[np.intp]
# The usual number in few-shot benchmarks, and that of docs/benchmarks.md.
QUERIES_PER_CLASS = 15
# Half the width of a normal's 95 % interval, in standard deviations.
_Z_95 = 1.96


@dataclass(frozen=True)
class Episode:
    """An N-way K-shot task. `support` is (ways, shots) and `queries` (n,) positions of examples.

    `classes` is (ways,), and `answers` gives each query's true class as an index into it.
    """

    classes: Positions
    support: Positions
    queries: Positions
    answers: Positions


def draw_episodes(
    labels: Positions,
    classes: Sequence[int],
    ways: int,
    shots: int,
    queries: int = QUERIES_PER_CLASS,
    seed: int = 0,
    groups: Positions | None = None,
) -> Iterator[Episode]:
    """Yield episodes without end. No query shares a group with the support."""
    rng = np.random.default_rng(seed)
    groups = np.arange(len(labels)) if groups is None else groups
    while True:
        chosen = rng.choice(classes, min(ways, len(classes)), replace=False)
        members = [rng.permutation(np.flatnonzero(labels == label)) for label in chosen]
        support = np.array([positions[:shots] for positions in members])
        query_sets = [
            positions[~np.isin(groups[positions], groups[support])][:queries]
            for positions in members
        ]
        answers = np.repeat(np.arange(len(chosen)), [len(positions) for positions in query_sets])
        yield Episode(chosen, support, np.concatenate(query_sets), answers)


def summarise(method: str, accuracies: Sequence[float]) -> EpisodeScore:
    """Return the mean accuracy over episodes, with the half-width of its 95 % interval."""
    margin = _Z_95 * np.std(accuracies) / np.sqrt(len(accuracies))
    return EpisodeScore(method, float(np.mean(accuracies)), float(margin))
