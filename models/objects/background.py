"""What is usual in a scene, against which the examples stand out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import shapely
from rasterio.windows import Window

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.pixel_grid import around
from ..dense.features import STRIDE
from ..vectors import Vectors, unit
from .scene import ObjectScene, by_patch

COLOUR_WIDTH = 26

# Of the encoder's windows. A scene that has no more is read whole.
_SAMPLE_WINDOWS = 36
# Times the mean variance. Full whitening makes much of noise, and finds a tenth less.
_SHRINKAGE = 8
# In grey levels: differences below this are the sensor's, even in a scene of one colour.
_COLOUR_NOISE = 3
# Half the directions to a cube's neighbours. Colours a standard deviation apart are still alike.
_FREQUENCIES = 0.9 * np.array([*product((-1, 0, 1), repeat=3)][: COLOUR_WIDTH // 2], np.float32).T
_backgrounds: Cache[Background] = Cache(2)


@dataclass(frozen=True)
class Background:
    """`tokens` and `colours` are a sample of the scene's patches, whitened and coded."""

    mean: Vectors
    whitening: Vectors
    colour_mean: Vectors
    colour_spread: Vectors
    tokens: Vectors
    colours: Vectors

    def whiten(self, tokens: Vectors) -> Vectors:
        flat = (tokens - self.mean).reshape(-1, len(self.mean)) @ self.whitening
        return unit(flat).reshape(tokens.shape)

    def code(self, colours: Vectors) -> Vectors:
        """Turn (..., 3) colours into unit vectors whose means compare as histograms do."""
        angles = (colours - self.colour_mean) / self.colour_spread @ _FREQUENCIES
        waves = np.concatenate([np.cos(angles), np.sin(angles)], axis=-1)
        return np.asarray(waves / (COLOUR_WIDTH / 2) ** 0.5)


def background_of(scene: ObjectScene, examples: Sequence[shapely.Geometry]) -> Background:
    """The ground round `examples` stands in if the image is empty wherever the sample falls."""
    return _backgrounds.get(scene.key, lambda: _fit(scene, examples))


def _fit(scene: ObjectScene, examples: Sequence[shapely.Geometry]) -> Background:
    scene.progress(0, "Reading the image with the dense encoder")
    windows = _sample_windows(scene)
    scene.dino.prepare(windows, scene.pool, scene.progress)
    tokens, colours = _read(scene, windows)
    if (
        examples
        and len(tokens) < STRIDE**2
        and len(windows) * STRIDE**2 < scene.cells.width * scene.cells.height
    ):
        middle = examples[0].centroid
        tokens, colours = _read(scene, [around(middle.x, middle.y, 3 * STRIDE)])
    if not len(tokens):
        raise LandSiftError(
            f'"{scene.picture.name}" shows only cloud or no data, or is narrower than its objects; '
            "check its mask and its size."
        )
    mean = tokens.mean(axis=0)
    variances, axes = np.linalg.eigh((tokens - mean).T @ (tokens - mean) / len(tokens))
    whitening = axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6)
    spread = colours.std(axis=(0, 1)) + _COLOUR_NOISE
    fitted = Background(mean, whitening, colours.mean(axis=(0, 1)), spread, tokens, colours)
    return replace(fitted, tokens=fitted.whiten(tokens), colours=fitted.code(colours).mean(axis=1))


def _sample_windows(scene: ObjectScene) -> list[Window]:
    cells, grid = scene.cells, scene.picture.grid
    corners = [*product(range(0, cells.height, STRIDE), range(0, cells.width, STRIDE))]
    if len(corners) <= _SAMPLE_WINDOWS:
        return [Window(x, y, STRIDE, STRIDE).intersection(cells) for y, x in corners]
    step, inset = STRIDE * scene.patch, STRIDE // 4
    spread = {(w.row_off // step, w.col_off // step) for w in grid.even_windows(_SAMPLE_WINDOWS, 1)}
    # Each lies where one window of the encoder is enough.
    side = STRIDE - inset
    return [Window(x * STRIDE + inset, y * STRIDE + inset, side, side) for y, x in sorted(spread)]


def _read(scene: ObjectScene, windows: list[Window]) -> tuple[Vectors, Vectors]:
    """Return the tokens of the patches that show the ground, and (n, 16, 3) colours in them."""
    tokens, colours = [], []
    for cells in windows:
        own, (fine, seen) = scene.tokens(cells), scene.colours(cells)
        shown = (by_patch(seen) > 0.5) & own.any(axis=2)
        fine = fine.reshape(cells.height, -1, cells.width, len(fine) // cells.height, 3)
        tokens.append(own[shown])
        colours.append(fine.swapaxes(1, 2).reshape(*shown.shape, -1, 3)[shown])
    return np.concatenate(tokens), np.concatenate(colours)
