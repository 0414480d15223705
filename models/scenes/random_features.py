"""Random Fourier features, on which a linear head acts like a kernel machine (Rahimi & Recht 2007).

Every site derives the same ones from a fixed seed, so they never need to be exchanged.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..vectors import Vectors

FREQUENCIES = 1400
"""As many as keep the statistics of a site under 20 MB."""


@lru_cache(maxsize=2)
def projection(dimensions: int, frequencies: int) -> Vectors:
    """Return the frequencies of the kernel exp(-|x - y|²). They are part of the model format."""
    # NumPy promises never to change RandomState's numbers; Generator's may change.
    drawn = np.random.RandomState(0).standard_normal((dimensions, frequencies))
    return np.asarray(drawn * np.sqrt(2), np.float32)


def random_fourier_features(embeddings: Vectors, frequencies: int) -> Vectors:
    """Return (n, 2 x frequencies) unit features; without frequencies, the embeddings."""
    if not frequencies:
        return embeddings
    angles = embeddings @ projection(embeddings.shape[1], frequencies)
    return np.asarray(np.hstack([np.cos(angles), np.sin(angles)]) * frequencies**-0.5)
