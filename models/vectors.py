"""Arithmetic on embeddings."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def lengths(vectors: Vectors) -> Vectors:
    """Return the length along the last axis, never zero, so that it can divide."""
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)) + 1e-12)


def unit(vectors: Vectors) -> Vectors:
    return vectors / lengths(vectors)[..., None]
