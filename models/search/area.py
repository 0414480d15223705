"""The tiles that lie inside an area."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from ...errors import LandSiftError
from ...options.inputs import Region
from ..index.index import Index, Numbers


def tiles_in(index: Index, area: Sequence[Region]) -> Numbers:
    """Return the tiles whose centres are inside."""
    regions = [replace(region, crs=region.crs or index.placement.crs) for region in area]
    shapes = {}
    for number in {number for region in regions for number in index.placement.under(region)}:
        parts = [index.sources[number].scene.grid.place(region) for region in regions]
        shapes[number] = shapely.union_all(parts)
    found, start = [np.zeros(0, np.intp)], 0
    for shard in index.shards:
        tiles = shard.tiles
        for number in shapes.keys() & range(tiles["source"].min(), tiles["source"].max() + 1):
            left, top, right, bottom = shapes[number].bounds
            x, y = tiles["left"] + tiles["width"] / 2, tiles["top"] + tiles["height"] / 2
            near = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
            rows = np.flatnonzero(near & (tiles["source"] == number))
            found.append(start + rows[shapely.intersects_xy(shapes[number], x[rows], y[rows])])
        start += len(tiles)
    if not len(numbers := np.sort(np.concatenate(found))):
        raise LandSiftError("No tile lies in the area to search; enlarge it, and check its CRS.")
    return numbers
