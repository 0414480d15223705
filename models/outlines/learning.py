"""From a few labelled pixels and a sample of the scene to a classifier.

Clicks lie in the purest part of their class, so a boundary halfway between them is off, and
differently so for each user. The scene's own pixels move it to where the classes really part.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors
from .examples import Example
from .linear import Labels, Linear, Pixels, blank, fit_logistic, softmax

VARIANCE = 16
"""The features' total variance, on which the penalty and the shrinkage below depend."""
# A plane of a rule that finds nothing is flat, and must not be blown up.
_MIN_SPREAD = 0.05
_PENALTY = 6
_SHRINKAGE = 0.3
ANCHOR = 0.5
"""The examples' share in their class's mean. With less, a rare class drifts into a common one."""
LOOSE_ANCHOR = 0.2
"""The same where the background is a guess, and the examples may all be of one spot."""
# More rounds changed the maps by under a point of IoU.
_ROUNDS = 4
# In the last step the scene weighs as much as this many clicks, so that many clicks overrule it.
_SCENE_WEIGHT = 30
_MAX_SPLITS = 4
# The border divides the gap between two classes as their spreads to this power. At 1 it reached
# too far into the narrow class, whose tails are longer than a normal's.
_SPREAD_POWER = 0.8
# A class under this share of the scene keeps its border, or that tail would outnumber it.
_RARE = 0.04
# At full weight the priors let a class that is hard to tell shrink further in every round.
_PRIOR_WEIGHT = 0.25
# How much the other directions count, beside that from the scene's mean to the examples.
_ACROSS = 0.1
# The tokens' shares of the variance from which each scene chooses.
_TOKEN_SHARES = (0, 0.5, 0.8)


def pixels_of(examples: Sequence[Example], width: int) -> Pixels:
    counts = [len(example.features) for example in examples]
    return Pixels(
        np.vstack([np.zeros((0, width), np.float32), *(each.features for each in examples)]),
        np.repeat([example.label for example in examples], counts).astype(np.intp),
        np.repeat([e.weight / len(e.features) for e in examples], counts).astype(np.float32),
    )


def learn(labelled: Pixels, scene: Vectors, anchor: float | None = ANCHOR) -> Linear:
    """Fit to pixels whose `rows` are classes, and with an `anchor` to the `scene` too."""
    owners, rows = np.unique(labelled.rows, return_inverse=True)
    labelled, model = _with_subclasses(replace(labelled, rows=rows), owners)
    if anchor is None or len(owners) == 1:
        return model
    for _ in range(_ROUNDS):
        model = _discriminant(labelled, scene, model, anchor)
    model = _with_spreads(model, scene)
    guesses = softmax(model.scores(scene)) * np.float32(_SCENE_WEIGHT / len(scene))
    targets = np.hstack([labelled.targets(len(model.owners)), guesses])
    return fit_logistic(np.vstack([labelled.features, scene]), targets, model, 1)


def token_share(examples: Sequence[Example], spectral: int) -> float:
    """Choose how much the tokens count, by how well each example is told from the others.

    The first `spectral` features and the rest each have `VARIANCE`.
    """
    means = np.array([example.features.mean(axis=0) for example in examples])
    labels = np.array([example.label for example in examples])
    is_token = np.arange(means.shape[1]) >= spectral
    blends = np.array([np.where(is_token, share, 1 - share) for share in _TOKEN_SHARES])
    # Ten examples judge poorly, so spectra alone must win clearly.
    best = best_blend(means, labels, blends, (1 + 5 / len(labels), 1, 1))
    return _TOKEN_SHARES[1 if best is None else best]


def best_blend(
    features: Vectors, labels: Labels, blends: Vectors, handicaps: Sequence[float]
) -> int | None:
    """Return which row of (k, features) shares of variance errs least, if the examples can tell.

    The estimate is the leave-one-out error of ridge regression, which needs no refitting.
    """
    some = np.s_[:: 1 + len(labels) // 300]
    features, labels = features[some].astype(float), labels[some]
    if ((counts := np.bincount(labels)) > 1).sum() < 2:
        return None
    targets, errors = np.eye(len(counts))[labels] - counts / len(labels), []
    for blend in blends:
        kernel = (features * blend) @ features.T + 1
        inverse = np.linalg.inv(kernel + _PENALTY * np.eye(len(labels)))
        errors.append(np.square(inverse @ targets / np.diag(inverse)[:, None]).mean())
    return int(np.argmin(np.multiply(errors, handicaps)))


def unlike(labelled: Pixels, scene: Vectors) -> NDArray[np.bool_]:
    """Find the pixels of the scene that are like none of the examples."""
    far = np.ones(len(scene), bool)
    for row in np.unique(labelled.rows):
        own = labelled.rows == row
        mean = np.average(labelled.features[own], axis=0, weights=labelled.weights[own])
        # Examples that lie close together show little of their class's range. So what counts is
        # mostly the one direction in which they differ from the scene.
        direction = (mean - scene.mean(axis=0)) / (np.linalg.norm(mean - scene.mean(axis=0)) + 1e-9)
        along = (mean - scene) @ direction
        across = np.square(scene - mean).sum(axis=1) - along**2
        distances = np.sqrt(along.clip(0) ** 2 + _ACROSS * across.clip(0))
        near, cut = np.sqrt(_ACROSS * max(np.quantile(across, 0.02), 0)), distances.mean()
        for _ in range(10):  # Settles halfway between the nearest pixels and the typical far one.
            if (distances > cut).any():
                cut = (near + np.median(distances[distances > cut])) / 2
        far &= distances > cut
    return far


def _with_subclasses(labelled: Pixels, owners: Labels) -> tuple[Pixels, Linear]:
    """Split a class in two while that halves the error: "other" may be both lighter and darker."""
    model, errors = _fit(labelled, owners)
    total = float(labelled.weights.sum())
    for _ in range(_MAX_SPLITS):
        # One odd click among ten is noise, and five among a hundred are a kind of ground.
        if errors.sum() < 1.2 + 0.02 * total:
            break
        worst = np.argsort(-errors)[:2]
        splits = [_split(labelled, row, len(model.owners)) for row in worst]
        trials = [
            (split, *_fit(split, np.append(model.owners, model.owners[row])))
            for row, split in zip(worst, splits, strict=True)
            if split
        ]
        best = min(trials, key=lambda trial: trial[2].sum(), default=None)
        if not best or errors.sum() - best[2].sum() < errors[worst].sum() / 2:
            break
        labelled, model, errors = best
    return labelled, model


def _fit(labelled: Pixels, owners: Labels) -> tuple[Linear, NDArray[np.float64]]:
    """Return a logistic regression, and the weight that it gets wrong in each row."""
    start = blank(owners, labelled.features.shape[1])
    model = fit_logistic(labelled.features, labelled.targets(len(owners)), start, _PENALTY)
    is_wrong = model.classes(labelled.features) != owners[labelled.rows]
    return model, np.asarray(np.bincount(labelled.rows, labelled.weights * is_wrong, len(owners)))


def _split(labelled: Pixels, row: int, new_row: int) -> Pixels | None:
    """Cut a row's pixels across their main direction."""
    own = np.flatnonzero(labelled.rows == row)
    centred = labelled.features[own] - labelled.features[own].mean(axis=0)
    side = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    if side.all() or not side.any():
        return None
    rows = labelled.rows.copy()
    rows[own[side]] = new_row
    return replace(labelled, rows=rows)


def _discriminant(labelled: Pixels, scene: Vectors, model: Linear, anchor: float) -> Linear:
    """Let `model` label the scene, and fit Fisher's discriminant to that and the examples."""
    count = len(model.owners)
    found = model.scores(scene).argmax(axis=0) == np.arange(count)[:, None]
    priors = (found.sum(axis=1) + 1) / (len(scene) + count)
    parts = [
        share * part / np.maximum(part.sum(axis=1, keepdims=True), 1e-9)
        for share, part in ((anchor, labelled.targets(count)), (1 - anchor, found))
    ]
    members = np.hstack(parts).astype(np.float32)
    members /= members.sum(axis=1, keepdims=True)
    features = np.vstack([labelled.features, scene])
    means, mass = members @ features, (priors @ members).astype(np.float32)
    covariance = (features.T * mass) @ features - (means.T * priors) @ means
    weights = np.linalg.solve(covariance + _SHRINKAGE * np.eye(len(covariance)), means.T).T
    biases = _PRIOR_WEIGHT * np.log(priors) - (weights * means).sum(axis=1) / 2
    return Linear(weights.astype(np.float32), biases.astype(np.float32), model.owners)


def _with_spreads(model: Linear, scene: Vectors) -> Linear:
    """Move each row's border with the commonest towards the one that varies less.

    The discriminant takes all classes to vary alike. But change is of many kinds and no change of
    one, and radar's water is noisier than its land.
    """
    scores = model.scores(scene)
    best = scores.argmax(axis=0)
    common, biases = int(np.bincount(best).argmax()), model.biases.copy()
    for row in set(best.tolist()) - {common}:
        margins = scores[row] - scores[common]
        if (fade := min((best == row).mean() / _RARE - 1, 1)) > 0:
            (a, low, b), (c, high, d) = (
                np.quantile(margins[best == r], (0.25, 0.5, 0.75)) for r in (common, row)
            )
            narrow, wide = (b - a + 1e-6) ** _SPREAD_POWER, (d - c + 1e-6) ** _SPREAD_POWER
            biases[row] -= fade * (high - low) * (narrow / (narrow + wide) - 0.5)
    return replace(model, biases=biases)


def standardising_gains(spreads: Vectors, weights: NDArray[np.float64]) -> Vectors:
    """Return gains that give the planes with these `weights`, and the tokens after, `VARIANCE`."""
    planes, tokens = np.split(spreads, [len(weights)])
    of_planes = weights / np.linalg.norm(weights) / np.maximum(planes, _MIN_SPREAD)
    of_tokens = np.full(len(tokens), 1 / max(float(np.linalg.norm(tokens)), _MIN_SPREAD))
    return np.asarray(np.append(of_planes, of_tokens) * VARIANCE**0.5)
