"""Join the tiles of one export into a mosaic."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import shapely

from ...options.inputs import RasterInput
from ..validity import convention_named
from .containers import rasters_in
from .headers import Header, read_header

# Neighbouring scenes share a margin. Files that share more are other bands or other dates.
_MAX_OVERLAP = 0.5


def read_headers(files: Sequence[RasterInput]) -> list[Header]:
    """Return a header for each raster in the files, but one for all tiles that belong together."""
    headers = [read_header(raster) for file in files for raster in rasters_in(file)]
    if len(headers) == 1:
        return headers
    alike: dict[Hashable, list[Header]] = defaultdict(list)
    for header in headers:
        alike[_content(header)].append(header)
    mosaics = {key: _mosaic(group) for key, group in alike.items() if len(group) > 1}
    joined = {id(each): each for each in (mosaics.get(_content(h)) or h for h in headers)}
    return list(joined.values())


def _content(header: Header) -> Hashable:
    bands = tuple((band.dtype, band.scale, band.offset) for band in header.bands)
    names = [(x.description, x.number, x.role, convention_named(*x.texts)) for x in header.labels]
    return (bands, *names)


def _mosaic(headers: Sequence[Header]) -> Header | None:
    """Return None for files that lie on top of each other."""
    grids = [header.bands[0].grid for header in headers]
    if not all(grid.is_georeferenced for grid in grids):
        return None
    finest = min(grids, key=lambda grid: round(grid.pixel_area() / grids[0].pixel_area(), 1))
    tree = shapely.STRtree([finest.place(grid.footprint()) for grid in grids])
    pairs = tree.query(tree.geometries)
    first, second = tree.geometries[pairs[:, pairs[0] != pairs[1]]]
    if (
        shapely.area(shapely.intersection(first, second)) > _MAX_OVERLAP * shapely.area(first)
    ).any():
        return None
    grid = finest.around(shapely.box(*shapely.total_bounds(tree.geometries)))
    by_band = zip(*(header.bands for header in headers), strict=True)
    return replace(headers[0], bands=[replace(t[0], grid=grid, tiles=t) for t in by_band])
