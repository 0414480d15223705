"""Estimate the background class, "normal" or "other", from the unlabelled tiles of the scene.

The defaults were chosen on ucmerced, resisc12, eurosat, anomaly5 and Santa Rosa
(docs/benchmarks.md).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..scenes.sample import SceneSample
from ..vectors import Vectors
from .prototypes import TrainingSet

# Fewer examples cannot tell a scene full of damage from one where damage is hard to see.
_MIN_EXAMPLES = 3
# People pick clear examples, which rank higher than random ones would. The prevalence that their
# ranks suggest is therefore raised by this factor.
_SELECTION_BIAS = 1.4
# Of the text direction from normal to the classes, beside the mean of the examples. It is small, so
# that it decides only where the examples hardly differ from the scene.
_TEXT_WEIGHT = 0.1
# Even a scene that seems destroyed throughout must give the background some tiles to learn from.
_MIN_BACKGROUND_SHARE = 0.05
# Where the background is the majority, it starts without this share of tiles most like the
# examples. More keeps damage out of it more surely, but biases its mean.
_EXCLUDED_SHARE = 0.2
# Where it is the minority, the weight of being unlike the examples, per unit of its share. That
# equals the weight of being an outlier at a share of 1/8, and dominates above.
_DISSIMILARITY_WEIGHT = 8
# The mean of n random tiles lies 1/n of the variance from the scene's, in squared distance. If that
# of the examples lies this much further out, their class is taken to be rare.
_RARE_OFFSET = 0.15
# In logits. Tiles just short of looking ruined are partly so, and would draw damage to "normal".
_INTACT_MARGIN = -2


def with_background(
    training: TrainingSet,
    sample: SceneSample,
    normal: Vectors,
    zero_shot_share: float,
    ruin_margins: Vectors | None = None,
) -> TrainingSet:
    """Append the background class, with the tiles of the sample that start as its members.

    `normal` is its (d,) text direction, or zeros. `zero_shot_share` is the fraction of the scene
    that zero-shot classification gives to the classes without examples. `ruin_margins` (tiles,) are
    positive where the words see ash or rubble, if the scene is full of that.
    """
    count, tiles = len(training.words), sample.centred
    pseudo_labelled = tiles[training.memberships.any(axis=1)]
    examples = np.vstack([training.examples - sample.centre, pseudo_labelled])
    text_direction = _TEXT_WEIGHT * (training.words.mean(axis=0) - normal)
    dissimilarity = -_z_scores(
        tiles @ (examples.sum(axis=0) / max(len(examples), 1) + text_direction)
    )
    prevalence = _prevalence(examples[: len(training.examples)], tiles, text_direction)
    background_share = max(1 - zero_shot_share - prevalence, _MIN_BACKGROUND_SHARE)
    if ruin_margins is not None:
        # Examples that lie close together say nothing of how far the damage reaches.
        share = max((ruin_margins < _INTACT_MARGIN).mean(), _MIN_BACKGROUND_SHARE)
        is_background, majority = (
            ruin_margins <= np.quantile(ruin_margins, share),
            list(range(count)),
        )
        training = replace(training, fixed=[count])
    elif background_share > 0.5:
        is_background = dissimilarity >= np.quantile(dissimilarity, _EXCLUDED_SHARE)
        majority = [count]
    else:
        # The smaller the background, the less the examples differ from the scene's mean, and the
        # more the background consists of outliers.
        scores = _z_scores(np.square(tiles).sum(axis=1)) - _z_scores(tiles @ text_direction)
        scores += _DISSIMILARITY_WEIGHT * background_share * dissimilarity
        is_background = scores >= np.quantile(scores, 1 - background_share)
        majority = list(range(count))
        training = replace(training, fixed=[count])
    memberships = np.column_stack([training.memberships, is_background]).astype(np.float32)
    return replace(
        training,
        words=np.vstack([training.words, normal]),
        memberships=memberships,
        majority=majority,
    )


def _prevalence(examples: Vectors, tiles: Vectors, text_direction: Vectors) -> float:
    """Estimate the fraction of the scene that is like the examples, or 0 if they are rare.

    `examples` are (n, d) and `tiles` (tiles, d) embeddings, centred on the scene's mean.
    """
    count, variance = len(examples), np.square(tiles).sum(axis=1).mean()
    if (
        count < _MIN_EXAMPLES
        or np.square(examples.mean(axis=0)).sum() > (_RARE_OFFSET + 1 / count) * variance
    ):
        return 0
    # Search for each example with the mean of the others. On average it ranks halfway down its own
    # class, so the class is twice the share of tiles that outrank it.
    queries = (examples.sum(axis=0) - examples) / (count - 1) + text_direction
    outranks = tiles @ queries.T > (examples * queries).sum(axis=1)
    return _SELECTION_BIAS * 2 * float(outranks.mean())


def _z_scores(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray((values - values.mean()) / (values.std() + 1e-9))
