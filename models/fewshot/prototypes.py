"""A prototype classifier from a few examples, text, and the unlabelled tiles of the scene.

A prototype is the mean of a class's examples, plus `alpha` times its text direction. The scene
helps in two ways, neither of which assumes that classes are equally common. Each prototype takes in
its nearest tiles as pseudo-labels, and distances are Mahalanobis distances under the within-class
covariance.

The defaults were chosen on ucmerced, resisc12, eurosat, anomaly5 and Santa Rosa
(docs/benchmarks.md).
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ..scenes.head import Head
from ..scenes.sample import SceneSample
from ..vectors import Vectors, unit

Matrix = NDArray[np.float32]

# Rounds of pseudo-labelling. Each lets a prototype drift further from its examples.
_STEPS = 3
# Tiles pseudo-labelled per class. More help on balanced scenes, but drag a rare class into the bulk
# of the scene.
_NEIGHBOURS = 10
# An example is certain, so it counts as this many pseudo-labelled tiles.
_EXAMPLE_WEIGHT = 3
# The inverse temperature. It sets how soft the pseudo-labels and the confidences are.
_LOGIT_SCALE = 20
# Holds the final logistic regression to the prototypes. Less obeys a correction more surely, and
# lets a wrong example move more of the map.
_L2_PENALTY = 0.02
# The background keeps the tiles within this many standard deviations of its median margin: 97.7 %
# of a normal. More trades the other classes' recall for precision.
_BACKGROUND_SIGMAS = 2
# Gives a class without members a probability of 0, and unlike -inf keeps the arithmetic finite.
_ABSENT_LOGIT = -1e4
# In a small scene a class takes at most one tile in this many, or it would take other classes'.
_TILES_PER_NEIGHBOUR = 7
# Softens the weights of pseudo-labels, so that an ambiguous tile counts less.
_PSEUDO_LABEL_TEMPERATURE = 2
# The ridge on the within-class scatter is its trace times 0.01 + 6 / tiles: the fewer the tiles,
# the more of their scatter is chance. A larger one tends to the Euclidean metric.
_SHRINKAGE, _SHRINKAGE_TILES = 0.01, 6
# Enough to estimate one mean, the within-class variance, and each costs a linear solve.
_VARIANCE_TILES = 100
# Caps the correction for a noisy mean, in squared radii of the prototypes, lest it outweigh the
# distances between classes that lie close together.
_MAX_NOISE = 2.4
# Of L-BFGS, which runs after every click in the dock and starts near its optimum.
_MAX_ITERATIONS = 20


def neighbour_count(sample: SceneSample) -> int:
    """Return how many tiles are pseudo-labelled per class: few enough for a rare class."""
    return min(_NEIGHBOURS, max(1, len(sample.vectors) // _TILES_PER_NEIGHBOUR))


@dataclass(frozen=True)
class TrainingSet:
    """What is known of k classes.

    Attributes:
        examples: (n, d) embeddings.
        labels: (n,) their class numbers.
        words: (k, d) text directions; zero for a class without a usable description.
        memberships: (tiles, k) initial pseudo-labels of the scene's sample, from 0 to 1.
        majority: The classes that cover most of the scene, and are learnt from all their tiles.
        fixed: The classes that are known to be rare, and keep their initial pseudo-labels.
        max_tiles: For some classes, the most tiles of the sample that they may take.
    """

    examples: Vectors
    labels: NDArray[np.intp]
    words: Vectors
    memberships: Matrix
    majority: list[int] = field(default_factory=list)
    fixed: list[int] = field(default_factory=list)
    max_tiles: dict[int, int] = field(default_factory=dict)


def fit_prototypes(training: TrainingSet, sample: SceneSample, alpha: float) -> Head:
    """Return a linear classifier of uncentred embeddings. See docs/disasters-method.md."""
    examples, tiles = training.examples - sample.centre, sample.centred
    labelled = np.eye(len(training.words), dtype=np.float32)[training.labels]
    points, memberships = np.vstack([examples, tiles]), training.memberships
    present = labelled.sum(axis=0) + memberships.sum(axis=0) > 0
    metric = _Metric(None, float(np.mean(np.square(points).sum(axis=1))))
    for step in range(_STEPS + 1):
        sample_weights = np.vstack([_EXAMPLE_WEIGHT * labelled, memberships])
        sample_weights /= sample_weights.sum(axis=0) + 1e-9
        means = sample_weights.T @ points
        weight, bias = _discriminant(means, sample_weights, alpha * training.words, metric, present)
        if step == _STEPS:
            break
        logits = tiles @ weight.T + bias
        posteriors = softmax(logits, axis=1)
        best = np.sort(logits, axis=0)[-neighbour_count(sample)]
        memberships = softmax(logits / _PSEUDO_LABEL_TEMPERATURE, axis=1) * (logits >= best)
        memberships[:, training.majority] = posteriors[:, training.majority] + 1e-4
        memberships[:, ~present] = 0
        memberships[:, training.fixed] = training.memberships[:, training.fixed]
        if step != 1:
            metric = _within_class_metric(
                sample, examples, np.vstack([labelled, posteriors]), points
            )
    bias -= _bias_penalties(tiles @ weight.T + bias, training)
    if len(examples):
        weight, bias = _fit_to_examples(weight, bias, examples, labelled, metric.variance)
    return Head(weight, bias - weight @ sample.centre, unit(means + sample.centre))


@dataclass(frozen=True)
class _Metric:
    """A Mahalanobis metric, given by the Cholesky `factor` of a covariance; None is Euclidean.

    `variance` is the mean squared distance, in this metric, of a tile from its class's mean.
    """

    factor: tuple[Matrix, bool] | None
    variance: float

    def dual(self, vectors: Vectors) -> Vectors:
        """Multiply (n, d) vectors by the inverse covariance."""
        if self.factor is None:
            return vectors
        return np.asarray(cho_solve(self.factor, vectors.T, check_finite=False).T)


def _within_class_metric(
    sample: SceneSample, examples: Vectors, posteriors: Matrix, points: Vectors
) -> _Metric:
    """Estimate the pooled covariance of (n, d) `points` from their (n, k) class `posteriors`."""
    counts = posteriors.sum(axis=0)[:, None] + 1e-6
    means = posteriors.T @ points / counts
    scatter = sample.scatter + examples.T @ examples - (counts * means).T @ means
    scatter /= (_SHRINKAGE + _SHRINKAGE_TILES / len(points)) * np.trace(scatter) + 1e-3
    scatter[np.diag_indices_from(scatter)] += 1
    metric = _Metric(cho_factor(scatter, overwrite_a=True, check_finite=False), 0)
    subset = np.s_[:: 1 + len(points) // _VARIANCE_TILES]
    residuals = points[subset] - posteriors[subset] @ means
    return _Metric(metric.factor, float(np.mean((metric.dual(residuals) * residuals).sum(axis=1))))


def _discriminant(
    means: Vectors,
    sample_weights: Matrix,
    words: Vectors,
    metric: _Metric,
    present: NDArray[np.bool_],
) -> tuple[Matrix, Vectors]:
    """Return (k, d) weights and (k,) biases that score closeness to each prototype, as in LDA.

    `means` and `words` are (k, d). `sample_weights` is (n, k), and each column sums to 1.
    """
    middle = means[present].mean(axis=0)
    offsets = means - middle
    duals, word_duals = np.split(metric.dual(np.vstack([offsets, words])), 2)
    squares = (duals * offsets).sum(axis=1).clip(0)
    radius = np.sqrt(squares[present]).mean() + 1e-6
    # A mean of few examples lies further from its own tiles than the true mean does.
    noise = np.minimum(
        metric.variance * np.square(sample_weights).sum(axis=0), _MAX_NOISE * radius**2
    )
    scale = _LOGIT_SCALE / np.sqrt(metric.variance + radius**2)
    weight = scale * (duals / radius + word_duals)
    bias = -scale * (squares - noise) / (2 * radius) - weight @ middle
    return weight, np.where(present, bias, _ABSENT_LOGIT).astype(np.float32)


def _bias_penalties(logits: Matrix, training: TrainingSet) -> Vectors:
    """Return the (k,) amounts to subtract from the biases, given (tiles, k) logits.

    They keep each class within its `max_tiles`, and out of the background's usual range.
    """
    penalties, last = np.zeros(logits.shape[1], np.float32), logits.shape[1] - 1
    for number, limit in training.max_tiles.items():
        margins = logits[:, number] - np.delete(logits, number, axis=1).max(axis=1)
        if limit < len(margins):
            penalties[number] = max(np.sort(margins)[-1 - limit] + 1e-3, 0)
    background = logits[logits.argmax(axis=1) == last]
    if training.majority == [last] and len(background):
        # No example says where the background ends, so its own spread does. The 16th percentile
        # lies one standard deviation below the median, on the side that no other class widens.
        margins = background[:, :last] - background[:, last:]
        low, middle = np.quantile(margins, (0.16, 0.5), axis=0)
        penalties[:last] = np.maximum(
            penalties[:last], middle + _BACKGROUND_SIGMAS * (middle - low)
        )
    return penalties


def _fit_to_examples(
    weight: Matrix, bias: Vectors, examples: Vectors, labelled: Matrix, variance: float
) -> tuple[Matrix, Vectors]:
    """Adjust weights and biases by logistic regression on the examples, penalising the change.

    `examples` is (n, d) and `labelled` (n, k), one-hot. A mean barely moves for one more example,
    but a user's correction must take effect.
    """
    scale = np.float32((variance + 1e-6) ** -0.5)
    inputs = np.hstack([scale * examples, np.ones((len(examples), 1), np.float32)])
    start = examples @ weight.T + bias

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = flat.reshape(len(bias), -1).astype(np.float32)
        logs = log_softmax(start + inputs @ change.T, axis=1)
        gradient = (np.exp(logs) - labelled).T @ inputs + _L2_PENALTY * change
        return _L2_PENALTY / 2 * flat @ flat - (labelled * logs).sum(), gradient.ravel()

    zero = np.zeros(len(bias) * inputs.shape[1])
    options = {"maxiter": _MAX_ITERATIONS}
    found = minimize(loss, zero, jac=True, method="L-BFGS-B", options=options).x
    change = found.reshape(len(bias), -1).astype(np.float32)
    return weight + scale * change[:, :-1], bias + change[:, -1]
