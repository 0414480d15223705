"""Random Fourier features, on which a linear head acts like a kernel machine (Rahimi & Recht 2007).

Every site derives the same ones from a fixed seed, so they never need to be exchanged.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..vectors import Vectors

FREQUENCIES = 1400
"""As many as keep the statistics of a site under 20 MB."""

# The class means of the four scene sets have settled after half as many.
_PHASE_STEPS = 30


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


def embeddings_behind(means: Vectors, dimensions: int) -> Vectors:
    """Return the (n, d) mean embeddings of classes from their (n, 2 x frequencies) mean features.

    A mean feature's phase is the mean embedding times the frequency, up to full turns.
    """
    cosines, sines = np.split(means, 2, axis=1)
    phases, matrix = np.arctan2(sines, cosines), projection(dimensions, cosines.shape[1])
    inverse = np.linalg.solve(matrix @ matrix.T, matrix).T
    found = np.zeros((len(means), dimensions), np.float32)
    for _ in range(_PHASE_STEPS):  # The sine makes a full turn count for nothing.
        found += np.sin(phases - found @ matrix) @ inverse
    return found
