"""A first guess for names that physics does not know: the tiles that their descriptions fit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.coordinates import reproject
from ...options.fewshot import FewShotOptions
from ...options.outlines import OutlineScene
from ...options.scenes import SceneInput
from ..dense.dino import is_installed
from ..fewshot.classify import classify_few_shot
from ..scenes.names import class_key
from .linear import Labels
from .scene import Scene


def described_labels(
    given: OutlineScene,
    scene: Scene,
    names: Sequence[str],
    descriptions: str | None,
    pixels: NDArray[np.intp],
) -> Labels:
    """Return for (n, 2) rows and columns a position in `names`, or -1 for none of them."""
    if len(given.image.files) > 1 or not is_installed():
        need = "one raster, from Prepare image" if is_installed() else "Set up's full build"
        raise LandSiftError(
            f'The name "{names[0]}" alone needs {need}; use that, or give examples.'
        )
    scene.warn(f"{', '.join(names)}: found from descriptions, which is a rough guess")
    tiles = classify_few_shot(
        SceneInput(given.image.files[0], mask=given.image.mask),
        options=FewShotOptions(tuple(names), descriptions),
        progress=scene.progress,
    )
    keys = [class_key(name) for name in names]
    own = [keys.index(k) if (k := class_key(c.name)) in keys else -1 for c in tiles.classes]
    places = np.column_stack(scene.grid.transform @ (pixels[:, ::-1] + 0.5).T)
    points = shapely.points(reproject(places, scene.grid.crs, tiles.crs))
    point, tile = shapely.STRtree(shapely.polygons(tiles.corners)).query(points, "intersects")
    labels = np.full(len(pixels), -1)
    labels[point] = np.array(own)[np.array(tiles.labels)[tile]]
    return labels
