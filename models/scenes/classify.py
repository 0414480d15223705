"""Map a scene with a saved classifier, whether few-shot or federated."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.results import SceneMap
from ...options.scenes import SceneInput
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..guard import writes
from ..model_file import KINDS, ModelFile, read_model
from ..vectors import Vectors
from .head import Head
from .maps import Labelling
from .random_features import random_fourier_features
from .rasters import find_rasters
from .statistics import Statistics
from .tiles import TiledScene, offered_encoder, open_tiles

_CHUNK = 2048


@writes("areas")
@with_cpu_fallback
def classify_scenes(
    scene: SceneInput,
    model: Path,
    areas: Path | None = None,
    unknown: bool = True,
    progress: Progress = silent,
) -> SceneMap:
    """Give each tile a class of `model`. `areas` is a CSV table to write."""
    file = read_classifier(model)
    if len(file.header.classes) < 2:
        raise LandSiftError(f'"{file.path.name}" knows only one class; aggregate it with others.')
    encoder = file.encoder(offered_encoder(scene))
    tiles = open_tiles(scene, find_rasters(scene, encoder, file.header.scale), encoder, progress)
    header, head = file.header, head_of(file, tiles.embeddings(np.zeros(1, np.intp)).shape[1])
    head = head if unknown else replace(head, prototypes=None)
    on_features = partial(_feature_products, tiles, header.frequencies, progress)
    labels, confidence = head.decide(on_features if header.frequencies else tiles.products)
    return Labelling(tiles, header.classes, labels, confidence).scene_map(areas)


def read_classifier(path: Path) -> ModelFile:
    file = read_model(path)
    if file.header.kind not in ("classifier", "statistics"):
        raise LandSiftError(
            f'"{file.path.name}" is {KINDS[file.header.kind]}, which cannot map; choose a model '
            "from Classify from a few examples or from Aggregate models."
        )
    return file


def head_of(file: ModelFile, dimensions: int) -> Head:
    """Return the head of a classifier, or of one site's statistics, for embeddings this long."""
    if file.header.kind == "statistics":
        return Statistics.read(file).solve()
    shape = (len(file.header.classes), 2 * file.header.frequencies or dimensions)
    prototypes = file.tensor("prototypes", *shape) if "prototypes" in file.tensors else None
    return Head(file.tensor("weight", *shape), file.tensor("bias", shape[0]), prototypes)


def _feature_products(
    tiles: TiledScene, frequencies: int, progress: Progress, vectors: Vectors
) -> Vectors:
    count, parts = len(tiles.numbers), []
    for start in range(0, count, _CHUNK):
        progress(start / count)
        embeddings = tiles.embeddings(np.arange(start, min(start + _CHUNK, count)))
        parts.append(random_fourier_features(embeddings, frequencies) @ vectors.T)
    return np.vstack(parts)
