"""A classifier from a few examples, words, and the unlabelled tiles of the scene.

A class is a prototype: the mean of its examples, plus `alpha` times the meaning of its words. The
scene helps in two ways, neither of which assumes that classes are equally common. Each prototype
takes in the few tiles that match it best, and distances are discounted along the directions in
which tiles of one class vary.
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

_STEPS = 3
_RECRUITS = 10
_EXAMPLE_WEIGHT = 3
_SHARPNESS = 20
_STIFFNESS = 0.02
_SIGMAS = 2
_ABSENT = -1e4


def neighbour_count(sample: SceneSample) -> int:
    """Return how many tiles a class may take in: few enough for a rare class to have them."""
    return min(_RECRUITS, max(1, len(sample.vectors) // 7))


@dataclass(frozen=True)
class Evidence:
    """What is known of k classes.

    Attributes:
        examples: (n, d) embeddings.
        labels: (n,) their class numbers.
        words: (k, d) directions of each class's words; zero where they say nothing.
        shares: (tiles, k) how far each tile of the sample starts as a member of each class.
        broad: The classes that hold the bulk of the scene, and are learnt from all their tiles.
        fixed: The classes that are known to be rare, and keep the members they start with.
        limits: For some classes, the most tiles of the sample that they may take.
    """

    examples: Vectors
    labels: NDArray[np.intp]
    words: Vectors
    shares: Matrix
    broad: list[int] = field(default_factory=list)
    fixed: list[int] = field(default_factory=list)
    limits: dict[int, int] = field(default_factory=dict)


def fit_prototypes(evidence: Evidence, sample: SceneSample, alpha: float) -> Head:
    examples, tiles = evidence.examples - sample.centre, sample.centred
    labelled = np.eye(len(evidence.words), dtype=np.float32)[evidence.labels]
    points, shares = np.vstack([examples, tiles]), evidence.shares
    present = labelled.sum(axis=0) + shares.sum(axis=0) > 0
    metric = _Metric(None, float(np.mean(np.square(points).sum(axis=1))))
    for step in range(_STEPS + 1):
        members = np.vstack([_EXAMPLE_WEIGHT * labelled, shares])
        members /= members.sum(axis=0) + 1e-9
        means = members.T @ points
        weight, bias = _discriminant(means, members, alpha * evidence.words, metric, present)
        if step == _STEPS:
            break
        logits = tiles @ weight.T + bias
        belonging = softmax(logits, axis=1)
        best = np.sort(logits, axis=0)[-neighbour_count(sample)]
        shares = softmax(logits / 2, axis=1) * (logits >= best)
        shares[:, evidence.broad] = belonging[:, evidence.broad] + 1e-4
        shares[:, ~present] = 0
        shares[:, evidence.fixed] = evidence.shares[:, evidence.fixed]
        if step != 1:
            metric = _within_classes(sample, examples, np.vstack([labelled, belonging]), points)
    bias -= _restraint(tiles @ weight.T + bias, evidence)
    if len(examples):
        weight, bias = _heed_examples(weight, bias, examples, labelled, metric.spread)
    return Head(weight, bias - weight @ sample.centre, unit(means + sample.centre))


@dataclass(frozen=True)
class _Metric:
    """A Mahalanobis metric, and the mean squared distance in it of a tile from its class."""

    factor: tuple[Matrix, bool] | None
    spread: float

    def dual(self, vectors: Vectors) -> Vectors:
        """Return the rows whose plain products with others are this metric's inner products."""
        if self.factor is None:
            return vectors
        return np.asarray(cho_solve(self.factor, vectors.T, check_finite=False).T)


def _within_classes(
    sample: SceneSample, examples: Vectors, belonging: Matrix, points: Vectors
) -> _Metric:
    counts = belonging.sum(axis=0)[:, None] + 1e-6
    means = belonging.T @ points / counts
    scatter = sample.scatter + examples.T @ examples - (counts * means).T @ means
    # The fewer the tiles, the more of their scatter is chance.
    scatter /= (0.01 + 6 / len(points)) * np.trace(scatter) + 1e-3
    scatter[np.diag_indices_from(scatter)] += 1
    metric = _Metric(cho_factor(scatter, overwrite_a=True, check_finite=False), 0)
    some = np.s_[:: 1 + len(points) // 100]
    residuals = points[some] - belonging[some] @ means
    return _Metric(metric.factor, float(np.mean((metric.dual(residuals) * residuals).sum(axis=1))))


def _discriminant(
    means: Vectors, members: Matrix, words: Vectors, metric: _Metric, present: NDArray[np.bool_]
) -> tuple[Matrix, Vectors]:
    """Return the linear scores of nearness to each prototype."""
    middle = means[present].mean(axis=0)
    offsets = means - middle
    duals, word_duals = np.split(metric.dual(np.vstack([offsets, words])), 2)
    squares = (duals * offsets).sum(axis=1).clip(0)
    reach = np.sqrt(squares[present]).mean() + 1e-6
    # A mean of few examples lies further from its own tiles than the true mean does.
    noise = np.minimum(metric.spread * np.square(members).sum(axis=0), 2.4 * reach**2)
    scale = _SHARPNESS / np.sqrt(metric.spread + reach**2)
    weight = scale * (duals / reach + word_duals)
    bias = -scale * (squares - noise) / (2 * reach) - weight @ middle
    return weight, np.where(present, bias, _ABSENT).astype(np.float32)


def _restraint(logits: Matrix, evidence: Evidence) -> Vectors:
    """Return how far to lower each class, to keep it within its limit and out of the rest."""
    lowering, last = np.zeros(logits.shape[1], np.float32), logits.shape[1] - 1
    for number, limit in evidence.limits.items():
        leads = logits[:, number] - np.delete(logits, number, axis=1).max(axis=1)
        if limit < len(leads):
            lowering[number] = max(np.sort(leads)[-1 - limit] + 1e-3, 0)
    rest = logits[logits.argmax(axis=1) == last]
    if evidence.broad == [last] and len(rest):
        # No example says where the rest ends, so it keeps all that is within its usual spread.
        low, middle = np.quantile(rest[:, :last] - rest[:, last:], (0.16, 0.5), axis=0)
        lowering[:last] = np.maximum(lowering[:last], middle + _SIGMAS * (middle - low))
    return lowering


def _heed_examples(
    weight: Matrix, bias: Vectors, examples: Vectors, labelled: Matrix, spread: float
) -> tuple[Matrix, Vectors]:
    """Bend the scores as little as gets the examples right: logistic regression from a prior.

    A mean barely moves for one more example, but a user's correction must take effect.
    """
    scale = np.float32((spread + 1e-6) ** -0.5)
    inputs = np.hstack([scale * examples, np.ones((len(examples), 1), np.float32)])
    start = examples @ weight.T + bias

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = flat.reshape(len(bias), -1).astype(np.float32)
        logs = log_softmax(start + inputs @ change.T, axis=1)
        gradient = (np.exp(logs) - labelled).T @ inputs + _STIFFNESS * change
        return _STIFFNESS / 2 * flat @ flat - (labelled * logs).sum(), gradient.ravel()

    zero = np.zeros(len(bias) * inputs.shape[1])
    found = minimize(loss, zero, jac=True, method="L-BFGS-B", options={"maxiter": 20}).x
    change = found.reshape(len(bias), -1).astype(np.float32)
    return weight + scale * change[:, :-1], bias + change[:, -1]
