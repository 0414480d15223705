"""Small classification tasks drawn from labelled examples, to train and to measure on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...options.results import EpisodeScore

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Episode:
    """`support` is (ways, shots). `answers` gives each query's position in `classes`."""

    classes: Positions
    support: Positions
    queries: Positions
    answers: Positions


def draw_episodes(
    labels: Positions,
    classes: Sequence[int],
    ways: int,
    shots: int,
    queries: int = 15,
    seed: int = 0,
    groups: Positions | None = None,
) -> Iterator[Episode]:
    """Yield episodes without end. No query shares a group with the support."""
    rng = np.random.default_rng(seed)
    groups = np.arange(len(labels)) if groups is None else groups
    while True:
        chosen = rng.choice(classes, min(ways, len(classes)), replace=False)
        members = [rng.permutation(np.flatnonzero(labels == label)) for label in chosen]
        support = np.array([some[:shots] for some in members])
        asked = [some[~np.isin(groups[some], groups[support])][:queries] for some in members]
        answers = np.repeat(np.arange(len(chosen)), [len(some) for some in asked])
        yield Episode(chosen, support, np.concatenate(asked), answers)


def summarise(method: str, accuracies: Sequence[float]) -> EpisodeScore:
    margin = 1.96 * np.std(accuracies) / np.sqrt(len(accuracies))
    return EpisodeScore(method, float(np.mean(accuracies)), float(margin))
