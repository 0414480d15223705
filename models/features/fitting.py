"""Fit a classifier of features to whatever was given: marks, names, or just two dates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...errors import LandSiftError
from ...options.outlines import OutlineScene
from ..outlines.classes import Classes
from ..outlines.described import described_labels
from ..outlines.fitting import UNLABELLED, learn_classes
from ..outlines.learning import VARIANCE, best_blend, standardising_gains
from ..outlines.linear import Labels, Linear, Pixels
from ..outlines.scene import Recipe, Scene
from ..vectors import Vectors
from .classes import damage_grades
from .classifier import FeatureClassifier
from .shapes import Shapes
from .table import SAMPLE, Table, group_widths

# Shares of the spectra, the tokens and the change. The first was best on average for damage,
# vehicles and land cover; marks can show that another suits their classes.
_BLENDS = ((0.3, 0.45, 0.25), (0.1, 0.85, 0.05), (0.7, 0.2, 0.1), (0.1, 0.3, 0.6))
# The change's own proposal helps to teach while a class has fewer marks than this, or while this
# share of the marks agree with it. A flooded house is damaged, and hardly changed.
_FEW_MARKS, _AGREEMENT = 3, 0.8


def fit_classifier(
    given: OutlineScene,
    scene: Scene,
    shapes: Shapes,
    classes: Classes,
    marks: Sequence[tuple[Table, Mapping[int, int]]],
    descriptions: str | None,
) -> FeatureClassifier:
    """`marks` holds each scene's table and its marked features' classes, this scene first."""
    table = marks[0][0]
    values, labels = _marked_rows(marks, classes)
    grades = damage_grades(classes.names) if table.change is not None else []
    damaged = grades[0] if len(grades) == 1 and classes.background is not None else None
    metres = scene.grid.resolution
    patch = scene.patch * metres if metres and table.recipe.token_axes is not None else None
    rules = Recipe(classes.rules)
    model = FeatureClassifier(classes.names, classes.kinds, classes.background, rules)
    model = replace(model, damaged=damaged, patch=patch)
    told = {*labels.tolist(), classes.background, damaged}
    untold = [n for n, kind in enumerate(classes.kinds) if not kind and n not in told]
    for grade in sorted({*untold} & {*grades}):
        raise LandSiftError(f'Change alone cannot tell "{classes.names[grade]}"; mark one or two.')
    if not len(labels) and not untold:
        return model
    sample = np.s_[:: 1 + len(table.rows) // SAMPLE]
    first = _first_guess(model, table, values, labels, bool(grades))[sample]
    if untold:
        names = [classes.names[number] for number in untold]
        centres = shapes.centres[table.rows[sample], ::-1].astype(np.intp)
        found = described_labels(given, scene, names, descriptions, centres)
        first = np.where((first == UNLABELLED) & (found >= 0), np.take(untold, found), first)
    linear = _learn(table, sample, values, labels, first, classes)
    return replace(model, recipe=table.recipe, linear=linear)


def _marked_rows(
    marks: Sequence[tuple[Table, Mapping[int, int]]], classes: Classes
) -> tuple[Vectors, Labels]:
    parts = []
    for table, marked in marks:
        features, own = np.array([*marked.items()], np.intp).reshape(-1, 2).T
        rows = table.row_of(features)
        parts.append((table.values[rows[rows >= 0]], own[rows >= 0]))
    values, labels = map(np.concatenate, zip(*parts, strict=True))
    # A class whose only mark was overruled waits for another, if something else can tell it.
    for number in sorted({*classes.labels} - {*labels.tolist(), classes.background}):
        if number not in damage_grades(classes.names) and not classes.kinds[number]:
            raise LandSiftError(
                f'No example of "{classes.names[number]}" marks a feature that the image shows; '
                "move them onto features, and check their CRS."
            )
    return values, labels


def _first_guess(
    model: FeatureClassifier, table: Table, values: Vectors, labels: Labels, is_damage: bool
) -> Labels:
    """Label the rows by the rules, and by the change unless the marks contradict it."""
    counts = np.bincount(labels, minlength=len(model.names))
    guesses, _ = replace(model, damaged=None, background=UNLABELLED).decide(table)
    if not is_damage or table.change is None or model.background is None:
        return guesses
    told = [n for n in (model.background, model.damaged) if n is not None]
    agrees = (values[:, -1] > 0) == (labels != model.background)
    if counts[told].min() < _FEW_MARKS or agrees.mean() >= _AGREEMENT:
        changed = UNLABELLED if model.damaged is None else model.damaged
        by_change = np.where(table.change > 0, changed, model.background)
        return np.where(guesses == UNLABELLED, by_change, guesses)
    return guesses


def _learn(
    table: Table, sample: slice, values: Vectors, labels: Labels, first: Labels, classes: Classes
) -> Linear:
    centres, gains = _standardising(table.values[sample], table.recipe)
    groups = np.repeat(np.arange(3), group_widths(table.recipe))
    blends = np.array(_BLENDS)
    blends /= blends[:, np.unique(groups)].sum(axis=1, keepdims=True)
    # Ten marks judge poorly, so another blend must win clearly.
    handicaps = [1, *[1 + 5 / max(len(labels), 1)] * (len(blends) - 1)]
    blend = best_blend((values - centres) * gains, labels, blends[:, groups], handicaps)
    gains = (gains * np.sqrt(blends[blend or 0, groups])).astype(np.float32)
    marked = Pixels((values - centres) * gains, labels, np.ones(len(labels), np.float32))
    model = learn_classes(marked, (table.values[sample] - centres) * gains, first, classes)
    return model.on_raw(centres, gains)


def _standardising(values: Vectors, recipe: Recipe) -> tuple[Vectors, Vectors]:
    """Return the centres, and the gains that give each group of columns `VARIANCE`."""
    spectral, deep, change = group_widths(recipe)
    # A plane's spread within a feature is noisier than its mean.
    weights = np.outer((1, 0.5), recipe.plane_weights()).ravel()
    gains = standardising_gains(values.std(axis=0)[: spectral + deep], weights)
    # The scale of the change is the same in every scene.
    return values.mean(axis=0), np.append(gains, np.full(int(change), VARIANCE**0.5))
