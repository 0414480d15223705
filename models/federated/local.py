"""Turn one site's examples into the file that it sends."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.federated import NOT_PRIVATE, LocalOptions
from ...options.results import SiteFile
from ...options.scenes import Examples, SceneInput
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import identify
from ..guard import writes
from ..model_file import Header, check_model_name, write_model
from ..scenes.classify import read_scene_classifier
from ..scenes.examples import embed_examples, examples_on, scale_of
from ..scenes.model_scale import rasters_for_model
from ..scenes.names import merge_names
from ..scenes.placing import LabelledWindow
from ..scenes.random_features import FREQUENCIES
from ..scenes.statistics import Statistics
from ..scenes.tiles import offered_encoder
from .ground import Footprints
from .privacy import explain
from .rounds import LocalExamples, gradient_round, private_round

_DEFAULTS = LocalOptions()
# An eighth of a tile is the lattice's step, so less than this beyond a whole number is rounding.
_SLIVER = 0.2


@writes("output")
@with_cpu_fallback
def train_local_model(
    examples: Examples,
    output: Path,
    scene: SceneInput | None = None,
    global_model: Path | None = None,
    options: LocalOptions = _DEFAULTS,
    progress: Progress = silent,
) -> SiteFile:
    """Write this site's file, for a first exchange or for a round after `global_model`.

    The result gives the true numbers of tiles, which a private file does not hold.
    """
    check_model_name(output)
    if not examples:
        raise LandSiftError("There are no examples; give points or polygons, or a folder of them.")
    if global_model and options.training == "statistics":
        raise LandSiftError("Statistics do not start from a global model; leave one of them out.")
    is_private = options.training not in NOT_PRIVATE
    start = read_scene_classifier(global_model) if global_model else None
    offered = offered_encoder(scene) if scene and scene.index else identify(options.encoder)
    encoder = start.encoder(offered) if start else offered
    sources = (
        rasters_for_model(scene, encoder, start.header.scale if start else None) if scene else []
    )
    windows = examples_on(examples, sources, encoder, progress, independent=is_private)
    if not is_private:  # There, weights make repeats count once.
        windows = _without_repeats(windows)
    ground = Footprints.of(windows)
    _check_counts(windows, ground, options)
    precise = options.encoder.full_precision
    given = embed_examples(windows, encoder, precise, progress, independent=is_private)
    own, counts = LocalExamples(windows, given, encoder, start), tuple(given.counts().tolist())
    header = Header(
        "statistics", encoder, tuple(given.names), counts, scale_of(windows), FREQUENCIES
    )
    warnings: list[str] = []
    if is_private:
        source = sources[0] if examples.places and examples.places.regions else None
        header, tensors, warnings = private_round(own, ground, source, options.epsilon, progress)
    elif options.training == "statistics":
        tensors = Statistics.of(given.vectors, given.labels, len(counts), FREQUENCIES).tensors()
    else:
        header, tensors = gradient_round(own, header, options, progress)
    write_model(output, header, tensors)
    names, numbers = merge_names([*header.classes, *(example.name for example in windows)])
    tiles = np.bincount(numbers[len(names) :], minlength=len(names)).tolist()
    classes = dict(zip(names, tiles, strict=True))
    summary = SiteFile(str(output), header.kind, classes, sum(counts), warnings=warnings)
    epsilon = options.epsilon if is_private else None
    return replace(summary, epsilon=epsilon, privacy=explain(header.kind, header.privacy))


def _without_repeats(windows: Sequence[LabelledWindow]) -> list[LabelledWindow]:
    labels, spots = (
        merge_names(each.name for each in windows)[1],
        Footprints.of(windows).spots[:, 0],
    )
    boxes = [example.window for example in windows]
    first = np.unique(np.c_[labels, spots, boxes], axis=0, return_index=True)[1]
    return [windows[number] for number in np.sort(first)]


def _check_counts(
    windows: Sequence[LabelledWindow], ground: Footprints, options: LocalOptions
) -> None:
    names, labels = merge_names(example.name for example in windows)
    for name, area in zip(names, ground.areas(np.array(labels), len(names)), strict=True):
        if (count := math.ceil(area - _SLIVER)) < options.min_examples:
            raise LandSiftError(
                f'The class "{name}" has only {count} distinct examples, as those that overlap '
                f"count once; give at least {options.min_examples}, or leave it out."
            )
