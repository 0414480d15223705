"""Map a scene with a saved classifier, whether few-shot or federated."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.results import SceneMap
from ...options.scenes import SceneInput
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import EncoderIdentity
from ..guard import writes
from ..model_file import KINDS, ModelFile, read_model
from ..vectors import Vectors
from .class_sums import USEFUL_DEVIATION, ClassSums
from .examples import embed_turned
from .federated_model import FederatedModel, Positions, name_directions
from .head import Head
from .maps import Labelling
from .model_scale import rasters_for_model
from .placing import LabelledWindow
from .random_features import random_fourier_features
from .rasters import TiledRaster
from .statistics import Statistics
from .tiles import TiledScene, offered_encoder, open_tiles
from .whitening import Whitening, public_whitening

# The random features of this many tiles take 23 MB.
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
    file = read_scene_classifier(model)
    header = file.header
    if len(header.classes) < 2:
        raise LandSiftError(f'"{file.path.name}" knows only one class; aggregate it with others.')
    encoder = file.encoder(offered_encoder(scene))
    sources = rasters_for_model(scene, encoder, header.scale)
    tiles = open_tiles(scene, sources, encoder, progress)
    width = tiles.embeddings(np.zeros(1, np.intp)).shape[1]
    if joint := federated_model(file, encoder, width, progress):
        turned = partial(_turned, tiles, sources, encoder, scene.encoder.full_precision, progress)
        found = joint.classify(len(tiles.numbers), tiles.embeddings, turned, unknown, progress)
    elif head := head_of(file, width):
        head = head if unknown else replace(head, prototypes=None)
        if unknown and head.prototypes is None:
            progress(1, "This model holds no class means, so no tile can be unknown")
        on_features = partial(_feature_products, tiles, header.frequencies, progress)
        found = head.decide(on_features if header.frequencies else tiles.products)
    return Labelling(tiles, header.classes, *found).scene_map(areas)


def read_scene_classifier(path: Path) -> ModelFile:
    file = read_model(path)
    if file.header.kind not in ("classifier", "statistics", "sums"):
        raise LandSiftError(
            f'"{file.path.name}" is {KINDS[file.header.kind]}, which cannot map; choose a model '
            "from Classify from a few examples or from Aggregate models."
        )
    return file


def federated_model(
    file: ModelFile, encoder: EncoderIdentity, dimensions: int, progress: Progress
) -> FederatedModel | None:
    """Return None for a model without class means: a few-shot one, or a global one of format 1."""
    header = file.header
    if header.kind != "sums" and not {"means", "centroids"} & set(file.tensors):
        return None
    whitening = whitening_of(file, encoder, dimensions, progress)
    if not (sums := ClassSums.of_model(file, whitening)):
        return None
    model = FederatedModel(whitening, sums, head_of(file, dimensions), header.frequencies)
    if header.kind != "sums":
        return model
    if noisy := [*compress(header.classes, sums.means()[1] > USEFUL_DEVIATION**2)]:
        progress(1, f"Too few examples stand behind {', '.join(noisy)} to trust the map")
    reader = None if file.is_tuned else encoder
    return replace(model, names=name_directions(header.classes, reader, dimensions, progress))


def head_of(file: ModelFile, dimensions: int) -> Head | None:
    """Return a model's trained head for embeddings this long. Plain class sums have none."""
    if file.header.kind == "statistics":
        return Statistics.read(file).solve()
    if file.header.kind == "sums" and "weight" not in file.tensors:
        return None
    shape = (len(file.header.classes), 2 * file.header.frequencies or dimensions)
    prototypes = file.tensor("prototypes", *shape) if "prototypes" in file.tensors else None
    return Head(file.tensor("weight", *shape), file.tensor("bias", shape[0]), prototypes)


def whitening_of(
    file: ModelFile, encoder: EncoderIdentity, dimensions: int, progress: Progress
) -> Whitening:
    if file.header.kind == "sums":
        return Whitening.around(file.tensor("centre", dimensions), file.header.encoder)
    return public_whitening(file.header.encoder, encoder, progress)


def _turned(
    tiles: TiledScene,
    sources: list[TiledRaster],
    encoder: EncoderIdentity,
    full_precision: bool,
    progress: Progress,
    positions: Positions,
) -> Vectors | None:
    rasters = {source.number: source.raster for source in sources}
    columns = tiles.tiles[positions][["source", "left", "top", "width", "height"]].tolist()
    windows = [
        LabelledWindow(rasters[number], (left, top, width, height), "", "A tile")
        for number, left, top, width, height in columns
    ]
    try:
        return embed_turned(windows, encoder, full_precision, progress)
    except LandSiftError as error:  # An index can outlive its imagery.
        progress(1, f"The least sure tiles are not encoded again. {error}")
        return None


def _feature_products(
    tiles: TiledScene, frequencies: int, progress: Progress, vectors: Vectors
) -> Vectors:
    count, parts = len(tiles.numbers), []
    for start in range(0, count, _CHUNK):
        progress(start / count)
        embeddings = tiles.embeddings(np.arange(start, min(start + _CHUNK, count)))
        parts.append(random_fourier_features(embeddings, frequencies) @ vectors.T)
    return np.vstack(parts)
