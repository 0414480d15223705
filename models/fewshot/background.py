"""Learn from the scene itself what is not like the examples: normal, or "other"."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..scenes.sample import SceneSample
from ..vectors import Vectors
from .prototypes import Evidence

# Fewer examples cannot tell a scene full of damage from one where damage is hard to see.
_ENOUGH = 3
# People pick clear examples, which rank higher than random ones would.
_GENEROSITY = 1.4


def with_background(
    evidence: Evidence, sample: SceneSample, normal: Vectors, claimed: float
) -> Evidence:
    """Add the class of all that is not like the examples, with the words `normal`.

    `claimed` is the share of the scene that the classes without examples describe best.
    """
    count, tiles = len(evidence.words), sample.centred
    stand_ins = tiles[evidence.shares.any(axis=1)]
    examples = np.vstack([evidence.examples - sample.centre, stand_ins])
    harm = 0.1 * (evidence.words.mean(axis=0) - normal)
    unlike = -_standard(tiles @ (examples.sum(axis=0) / max(len(examples), 1) + harm))
    spared = max(1 - claimed - _prevalence(examples[: len(evidence.examples)], tiles, harm), 0.05)
    if spared > 0.5:
        rest, broad = unlike >= np.quantile(unlike, 0.2), [count]
    else:
        # The less is spared, the less the examples differ from the scene, and the more it is odd.
        outlier_scores = _standard(np.square(tiles).sum(axis=1)) - _standard(tiles @ harm)
        outlier_scores += 8 * spared * unlike
        rest, broad = outlier_scores >= np.quantile(outlier_scores, 1 - spared), list(range(count))
        evidence = replace(evidence, fixed=[count])
    shares = np.column_stack([evidence.shares, rest]).astype(np.float32)
    return replace(evidence, words=np.vstack([evidence.words, normal]), shares=shares, broad=broad)


def _prevalence(examples: Vectors, tiles: Vectors, harm: Vectors) -> float:
    """Return roughly the share of the scene that is like the examples, or 0 if it is small."""
    count, variance = len(examples), np.square(tiles).sum(axis=1).mean()
    if count < _ENOUGH or np.square(examples.mean(axis=0)).sum() > (0.15 + 1 / count) * variance:
        return 0
    # In a search by the others, an example ranks on average halfway down its own kind.
    queries = (examples.sum(axis=0) - examples) / (count - 1) + harm
    beaten = tiles @ queries.T > (examples * queries).sum(axis=1)
    return _GENEROSITY * 2 * float(beaten.mean())


def _standard(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9))
