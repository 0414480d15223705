"""The features of some thousand pixels that stand for a scene."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ...cache import Cache
from ..landcover.block import sample_positions
from ..vectors import Vectors
from .learning import standardising_gains
from .scene import Recipe, Scene

# Gives a class of 1 % sixty pixels, and keeps a fit to some hundredths of a second.
_SIZE = 6000
# Of the three blurs. At full weight the widest rounded off thin water.
_BLUR_WEIGHTS = (1, 1, 0.4)
_samples: Cache[SceneSample] = Cache(4)


@dataclass(frozen=True)
class SceneSample:
    """`features` (n, features) are standardised: raw ones minus `centres`, times `gains`.

    Attributes:
        spectral: How many of the features are not the encoder's.
        margins: (rules, n).
        pixels: (n, 2) rows and columns.
    """

    recipe: Recipe
    features: Vectors
    centres: Vectors
    gains: Vectors
    spectral: int
    margins: Vectors
    pixels: NDArray[np.intp]


def sample_scene(scene: Scene, kinds: tuple[str, ...], with_encoder: bool) -> SceneSample:
    key = (scene.key, kinds, with_encoder)
    return _samples.get(key, lambda: _sample(scene, scene.fit_recipe(kinds, with_encoder)))


def _sample(scene: Scene, recipe: Recipe) -> SceneSample:
    parts, total = [], sum(plot.sampled.sum() for plot in scene.plots)
    for done, plot in enumerate(scene.plots):
        scene.progress(done / len(scene.plots))
        chosen = sample_positions(plot.sampled, 1 + _SIZE * plot.sampled.sum() // total)
        rows, columns = np.unravel_index(chosen, plot.sampled.shape)
        window, halo = plot.block.window, scene.halo
        inner = Window(
            window.col_off + halo,
            window.row_off + halo,
            window.width - 2 * halo,
            window.height - 2 * halo,
        )
        evidence = scene.evidence(recipe, plot.block, 1, inner)
        pixels = np.column_stack([rows + window.row_off, columns + window.col_off])
        parts.append((evidence.at(rows, columns), evidence.margins[:, rows, columns].T, pixels))
    raw, margins, pixels = (np.vstack(part) for part in zip(*parts, strict=True))
    weights = np.outer(_BLUR_WEIGHTS, recipe.plane_weights()).ravel()
    centres = raw.mean(axis=0)
    gains = standardising_gains(raw.std(axis=0), weights).astype(np.float32)
    features = (raw - centres) * gains
    return SceneSample(recipe, features, centres, gains, len(weights), margins.T, pixels)
