"""The last layer of every tile classifier: linear scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors

UNKNOWN = -1
ABSENT = -1e4
"""The bias of a class that a head knows nothing of, and never chooses."""

# Of the tiles that belong to a class, about 1 % lie further out than this many typical distances.
_FAR = 2.35
# A floor for the typical distance, which in an even scene is little more than rounding. For one
# class it is a low quantile, which still holds if most of its tiles are strangers.
_MIN_DISTANCE, _CLASS_QUANTILE = 0.02, 0.3


@dataclass(frozen=True)
class Head:
    """Scores are `features @ weight.T + bias`. With `prototypes`, a tile can be like no class."""

    weight: Vectors
    bias: Vectors
    prototypes: Vectors | None = None

    def tensors(self) -> dict[str, Vectors]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    def scores(self, features: Vectors) -> Vectors:
        """Return (n, classes) for (n, features)."""
        return features @ self.weight.T + self.bias

    def classify(self, features: Vectors) -> tuple[NDArray[np.intp], Vectors]:
        return self.decide(lambda vectors: features @ vectors.T)

    def decide(self, products: Callable[[Vectors], Vectors]) -> tuple[NDArray[np.intp], Vectors]:
        """Return the class and its probability for each tile of a scene.

        `products(vectors)` gives `features @ vectors.T`, which an index computes undecoded.
        """
        count = len(self.bias)
        vectors = [self.weight] if self.prototypes is None else [self.weight, self.prototypes]
        found = np.ascontiguousarray(products(np.vstack(vectors)).T)
        scores = found[:count] + self.bias[:, None]
        labels = scores.argmax(axis=0)
        confidence = 1 / np.exp(scores - scores.max(axis=0)).sum(axis=0)
        if self.prototypes is not None:
            labels[_is_far(1 - found[count:].max(axis=0), labels)] = UNKNOWN
        return labels, confidence


def _is_far(distances: Vectors, labels: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Judge by this scene's own distances, as examples from elsewhere are far from every tile."""
    limits = np.full(labels.max() + 1, max(float(np.median(distances)), _MIN_DISTANCE))
    for label in np.unique(labels):
        # A rare and varied class must not be measured by a common and even one, such as the sea.
        limits[label] = max(limits[label], np.quantile(distances[labels == label], _CLASS_QUANTILE))
    return np.asarray(distances > _FAR * limits[labels])
