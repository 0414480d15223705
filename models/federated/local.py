"""Turn one site's examples into the file that it sends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...imagery.fingerprint import sampled_digest
from ...options.federated import LocalOptions
from ...options.results import SiteFile
from ...options.scenes import Examples, SceneInput
from ...progress import Progress, silent
from ..encoders.device import best_device, with_cpu_fallback
from ..encoders.identity import EncoderIdentity, identify
from ..guard import writes
from ..model_file import Header, ModelFile, Tensors, check_model_name, write_model
from ..scenes.classify import head_of, read_classifier
from ..scenes.examples import (
    Labelled,
    LabelledWindow,
    embed_examples,
    examples_on,
    read_chips,
    scale_of,
)
from ..scenes.head import Head
from ..scenes.names import merge_names
from ..scenes.random_features import FREQUENCIES, random_fourier_features
from ..scenes.rasters import find_rasters
from ..scenes.statistics import Statistics
from ..scenes.tiles import offered_encoder

_DEFAULTS = LocalOptions()
_DIGEST_BYTES = 64 * 2**20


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
    """Write this site's statistics, or its weights after a round that starts at `global_model`."""
    check_model_name(output)
    if not examples:
        raise LandSiftError("There are no examples; give points or polygons, or a folder of them.")
    if global_model and options.training == "statistics":
        raise LandSiftError("Statistics do not start from a global model; leave one of them out.")
    start = read_classifier(global_model) if global_model else None
    offered = offered_encoder(scene) if scene and scene.index else identify(options.encoder)
    encoder = start.encoder(offered) if start else offered
    sources = find_rasters(scene, encoder, start.header.scale if start else None) if scene else []
    windows = examples_on(examples, sources, encoder, progress)
    _check_counts(*merge_names(example.name for example in windows), options)
    given = embed_examples(windows, encoder, options.encoder.full_precision, progress)
    distinct = np.sort(np.unique(np.c_[given.labels, given.vectors], axis=0, return_index=True)[1])
    windows, given = [windows[number] for number in distinct], given.subset(distinct)
    _check_counts(given.names, given.labels.tolist(), options)

    counts = tuple(given.counts().tolist())
    header = Header(
        "statistics", encoder, tuple(given.names), counts, scale_of(windows), FREQUENCIES
    )
    if start or options.training in ("head", "network"):
        header, tensors = _next_round(header, start, given, windows, encoder, options, progress)
    else:
        tensors = Statistics.of(given.vectors, given.labels, len(counts), FREQUENCIES).tensors()
    write_model(output, header, tensors)
    classes = dict(zip(header.classes, header.counts, strict=True))
    return SiteFile(str(output), header.kind, classes, sum(counts))


def _check_counts(names: Sequence[str], labels: Sequence[int], options: LocalOptions) -> None:
    for name, count in zip(names, np.bincount(labels, minlength=len(names)), strict=True):
        if count < options.min_examples:
            raise LandSiftError(
                f'The class "{name}" has only {count} distinct examples, which the '
                f"file would give away; give at least {options.min_examples}, or leave it out."
            )


def _next_round(
    own: Header,
    start: ModelFile | None,
    given: Labelled,
    windows: Sequence[LabelledWindow],
    encoder: EncoderIdentity,
    options: LocalOptions,
    progress: Progress,
) -> tuple[Header, Tensors]:
    """Classes that the global model lacks start at zero, as all do without one."""
    import torch

    from ..encoders.trainable import TrainableEncoder
    from .gradient import Batch, lifted, train_round

    base = start.header if start else own
    names, numbers = merge_names([*base.classes, *given.names])
    labels = np.array(numbers[len(base.classes) :])[given.labels]
    features = random_fourier_features(given.vectors, base.frequencies)
    head = Head(np.zeros((len(names), features.shape[1]), "f4"), np.zeros(len(names), "f4"))
    if start:
        known, rows = head_of(start, given.vectors.shape[1]), numbers[: len(base.classes)]
        head.weight[rows], head.bias[rows] = known.weight, known.bias
    if options.training == "network":
        network = TrainableEncoder(encoder, progress).to(best_device(progress))

        def fetch(batch: Batch) -> torch.Tensor:
            patches = read_chips([windows[number] for number in batch], network.size)
            turned = [np.rot90(patch, turns) for turns, patch in enumerate(patches)]
            return lifted(network.forward(np.stack(turned)), base.frequencies)

        head = train_round(head, features, labels, options, 0, (network, fetch), progress)
        tuned = network.tensors()
    else:
        head = train_round(head, features, labels, options, progress=progress)
        tuned = start.tuned_tensors() if start else {}
    header = replace(
        base,
        kind="classifier",
        classes=tuple(names),
        counts=tuple(np.bincount(labels, minlength=len(names)).tolist()),
        scale=own.scale,
        round=base.round + 1,
        parent=sampled_digest(start.path, _DIGEST_BYTES) if start else None,
    )
    return header, head.tensors() | tuned
