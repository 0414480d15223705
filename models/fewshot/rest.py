"""Learn from the scene itself what is not like the examples: normal, or "other"."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...progress import Progress
from ..vectors import Vectors
from .prototypes import Crowd, Evidence

# Fewer examples cannot tell a scene full of damage from one where damage is hard to see.
_ENOUGH = 3


def with_rest(evidence: Evidence, crowd: Crowd, normal: Vectors, progress: Progress) -> Evidence:
    """Add the class of all that is not like the examples, with the words `normal`."""
    count, tiles = len(evidence.words), crowd.centred
    stand_ins = tiles[evidence.shares.any(axis=1)]
    examples = np.vstack([evidence.examples - crowd.centre, stand_ins])
    harm = 0.1 * (evidence.words.mean(axis=0) - normal)
    if _are_typical(examples[: len(evidence.examples)], tiles, harm):
        progress(0, "The examples look like most of the scene; mark some other ground to be sure")
        oddness = _standard(np.square(tiles).sum(axis=1)) - _standard(tiles @ harm)
        rest, broad = oddness >= np.quantile(oddness, 0.95), list(range(count))
    else:
        likeness = tiles @ (examples.sum(axis=0) / max(len(examples), 1) + harm)
        rest, broad = likeness <= np.quantile(likeness, 0.6), [count]
    shares = np.column_stack([evidence.shares, rest]).astype(np.float32)
    return replace(evidence, words=np.vstack([evidence.words, normal]), shares=shares, broad=broad)


def _are_typical(examples: Vectors, tiles: Vectors, harm: Vectors) -> bool:
    """Tell whether the examples could have been picked from the scene at random.

    Then the damage is everywhere, and normal must be sought among the odd tiles.
    """
    count, variance = len(examples), np.square(tiles).sum(axis=1).mean()
    if count < _ENOUGH or np.square(examples.mean(axis=0)).sum() > (0.2 + 1 / count) * variance:
        return False
    # Were they rare, each example would rank near the top in a search by the others.
    queries = (examples.sum(axis=0) - examples) / (count - 1) + harm
    beaten = tiles @ queries.T > (examples * queries).sum(axis=1)
    return bool(beaten.mean() > 0.15 + 0.25 / count)


def _standard(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9))
