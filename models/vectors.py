"""Arithmetic on embeddings."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def lengths(vectors: Vectors) -> Vectors:
    """Return the Euclidean norms of (..., d) vectors, plus 1e-12 so that they can divide."""
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)) + 1e-12)


def unit(vectors: Vectors) -> Vectors:
    """Scale (..., d) vectors to length 1. A zero vector stays zero."""
    return vectors / lengths(vectors)[..., None]
