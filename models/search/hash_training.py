"""Train the model behind a learned hash or an integer index."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.scenes import Examples, SceneInput
from ...options.search import HashOptions, IndexOptions
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import EncoderIdentity, identify
from ..guard import writes
from ..index.integer import fit_keys
from ..index.plan import make_plan
from ..index.shard import TILE
from ..model_file import Header, Tensors, check_model_name, write_model
from ..scenes.examples import Labelled, embed_examples, find_examples
from ..scenes.tiles import offered_encoder

_DEFAULTS = HashOptions()


@writes("output")
@with_cpu_fallback
def train_hash(
    examples: Examples,
    output: Path,
    scene: SceneInput | None = None,
    options: HashOptions = _DEFAULTS,
    progress: Progress = silent,
) -> None:
    """Write a file for `IndexOptions.hash`. A VQ-VAE needs only a scene or a folder of images."""
    check_model_name(output)
    encoder = offered_encoder(scene) if scene and scene.index else identify(options.encoder)
    if options.training == "vqvae":
        write_model(
            output, Header("vqvae", encoder, (), ()), _vqvae(examples, scene, encoder, progress)
        )
        return
    windows = find_examples(examples, scene, encoder, progress)
    given = embed_examples(windows, encoder, options.encoder.full_precision, progress)
    header = Header("hash", encoder, tuple(given.names), tuple(given.counts().tolist()))
    write_model(output, header, learn_hash(given, options.bits, progress))


def learn_hash(given: Labelled, bits: int, progress: Progress) -> Tensors:
    from .triplets import train_layers

    if (given.counts() > 1).sum() < 2:
        raise LandSiftError(
            "A hash learns from triplets; give two classes of two examples or more."
        )
    return train_layers(given.vectors, given.labels, bits, progress)


def _vqvae(
    examples: Examples, scene: SceneInput | None, encoder: EncoderIdentity, progress: Progress
) -> Tensors:
    rasters = [*filter(None, [scene.raster if scene else None, examples.folder])]
    if not rasters:
        raise LandSiftError("There is no imagery to train on; choose a raster or a folder.")
    options = IndexOptions(scene.grid, area=scene.area) if scene else IndexOptions()
    plan = make_plan(rasters, options, encoder.family.bands, progress).with_stretches(progress)
    tiles = [
        (number, row.level, *window)
        for number, grid in enumerate(plan.grids)
        for row in grid.rows()
        for window in row.windows()
    ]
    return fit_keys(plan.rasters, np.array(tiles, TILE), progress)
