"""Use a search index to put the likely ground first, so that a search can stop early."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.coordinates import reproject
from ...imagery.pixel_grid import box_of
from ..index.index import Index, Numbers
from ..vectors import Vectors, unit
from .scene import ObjectScene

# A search stops after a tier without an object. Smaller tiers would stop it by chance.
_TIERS, _SMALLEST_TIER = 10, 6
_TILES_AT_ONCE = 20_000


def likely_first(
    scene: ObjectScene, index: Index, blocks: Sequence[Window], examples: Sequence[shapely.Geometry]
) -> list[list[Window]]:
    """Return the blocks in tiers, by their tile that is most like one under an example.

    Blocks without a tile are in the first tier: the index cannot speak against them.
    """
    if not index.placement.is_one_map:
        raise LandSiftError(
            f'"{index.path.name}" indexes several pictures; give this image\'s own.'
        )
    places = shapely.centroid(examples)
    own = [np.zeros(0, np.intp)]
    for numbers in _parts(index):
        tiles = shapely.box(*_bounds(scene, index, numbers).T)
        own.append(numbers[np.unique(shapely.STRtree(places).query(tiles, "intersects")[0])])
    if not len(under := np.concatenate(own)):
        raise LandSiftError(
            f'"{index.path.name}" has no tile under the examples; give the index of this image.'
        )
    likeness = _best_by_block(scene, index, blocks, index.centred(index.embeddings(under)))
    order = np.argsort(-np.nan_to_num(likeness, nan=2), kind="stable")
    unknown = int(np.isnan(likeness).sum())
    size = max(-(-len(blocks) // _TIERS), _SMALLEST_TIER)
    tiers = np.split(order, range(unknown + size, len(blocks), size))
    return [[blocks[number] for number in sorted(tier)] for tier in tiers]


def _best_by_block(
    scene: ObjectScene, index: Index, blocks: Sequence[Window], queries: Vectors
) -> Vectors:
    tree, best = shapely.STRtree([*map(box_of, blocks)]), np.full(len(blocks), np.nan, np.float32)
    queries = np.vstack([queries, unit(queries.mean(axis=0))])
    for numbers in _parts(index):
        bounds = _bounds(scene, index, numbers)
        tiles, owners = tree.query(shapely.points((bounds[:, :2] + bounds[:, 2:]) / 2))
        cosines = (index.centred(index.embeddings(numbers)) @ queries.T).max(axis=1)
        np.fmax.at(best, owners, cosines[tiles])
    return best


def _parts(index: Index) -> list[Numbers]:
    return np.array_split(np.arange(len(index)), -(-len(index) // _TILES_AT_ONCE))


def _bounds(scene: ObjectScene, index: Index, numbers: Numbers) -> NDArray[np.float64]:
    """Return (n, 4) bounds of tiles in the scene's patches."""
    grid, placement = scene.picture.grid, index.placement
    corners = reproject(placement.corners(index.tiles(numbers)), placement.crs, grid.crs)
    pixels = np.stack(~grid.transform @ (corners[..., 0], corners[..., 1]), axis=-1)
    return np.asarray(np.hstack([pixels.min(axis=1), pixels.max(axis=1)]) / scene.patch)
