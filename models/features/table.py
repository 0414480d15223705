"""All that a classifier may know of the observed features of one scene, a row for each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...cache import Cache
from ..outlines.scene import TOKEN_FEATURES, Recipe, Scene, main_axes
from ..physics.sampling import BEFORE
from ..vectors import Vectors, unit
from .change import COARSE, FINE, WITH_ENCODER, change_scores
from .neighbours import Neighbours
from .pooling import pool
from .shapes import Shapes

SAMPLE = 6000
"""So many features stand for a layer, which keeps a fit to some hundredths of a second."""
_tables: Cache[Table] = Cache(3)


@dataclass(frozen=True)
class Table:
    """`rows` are the observed features' positions in the layer.

    Attributes:
        values: (rows, columns): the spectra, then the tokens' main directions, then the change.
        margins: (rules, rows), positive where a physical rule finds its class.
        change: (rows,), positive for damage. None without an earlier image.
    """

    recipe: Recipe
    rows: NDArray[np.intp]
    values: Vectors
    margins: Vectors
    change: Vectors | None
    nearby: Neighbours

    def row_of(self, features: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return each feature's row, or -1 if it is unobserved."""
        rows = np.searchsorted(self.rows, features)
        return np.where(np.append(self.rows, -1)[rows] == features, rows, -1)


def group_widths(recipe: Recipe) -> tuple[int, int, int]:
    """Return how many columns the spectra, the tokens and the change have."""
    has_before = bool(recipe.spectra and BEFORE in recipe.spectra.bands)
    return 2 * recipe.plane_count, TOKEN_FEATURES * (recipe.token_axes is not None), has_before


def tabulate(
    scene: Scene, shapes: Shapes, recipe: Recipe, with_encoder: bool, scheduler: str | None = None
) -> Table:
    """A recipe without token axes gets those of these features."""
    key = (scene.key, scene.patch, shapes.key, recipe.key, with_encoder)
    return _tables.get(key, lambda: _tabulate(scene, shapes, recipe, with_encoder, scheduler))


def _tabulate(
    scene: Scene, shapes: Shapes, recipe: Recipe, with_encoder: bool, scheduler: str | None
) -> Table:
    pooled = pool(scene, shapes, recipe, with_encoder, scheduler)
    rows = np.flatnonzero(pooled.observed)
    pooled, looks = pooled[rows], np.zeros((len(rows), 0), np.float32)
    if with_encoder and recipe.token_axes is None and len(rows):
        sample = pooled.tokens[:: 1 + len(rows) // SAMPLE].astype(np.float32)
        recipe = replace(recipe, token_axes=main_axes(sample))
    if (axes := recipe.token_axes) is not None:
        looks = unit(pooled.tokens @ axes[1:].T - axes[1:] @ axes[0])
    nearby, change, columns = Neighbours.nearby(shapes.centres[rows]), None, [pooled.spectra, looks]
    if pooled.measures.shape[1]:
        weights = WITH_ENCODER if with_encoder else FINE if scene.suits_encoder else COARSE
        change = change_scores(pooled.measures, weights, (nearby, Neighbours.alike(looks)))
        columns.append(change[:, None])
    return Table(recipe, rows, np.hstack(columns), pooled.margins.T, change, nearby)
