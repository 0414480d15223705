"""How many people live in each class of a map, from a raster of their number or density."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.pixel_grid import PixelGrid
from ...imagery.raster import Raster
from ...imagery.reader import NEAREST, RasterReader
from ...imagery.sources.maps import describe_surface
from ...options.inputs import RasterInput
from ...progress import Progress, counted
from .class_map import PEOPLE, ClassMap, Tally
from .density import SQUARE_METRES, density_unit
from .ground import Ground, Numbers, Places, inner_points
from .raster_map import pixels_of
from .vector_map import VectorMap
from .zones import Sums, Zones

# Cells are split until there are this many parts, which takes seconds to look up.
_MAX_PARTS = 2_000_000
# Along a cell's side. The upper end is far finer than any census knows where people live.
_SPLITS = (2, 40)
_PARTS_AT_ONCE = 500_000

_People = NDArray[np.float64]


def tally_people(
    given: RasterInput, class_map: ClassMap, zones: Zones, progress: Progress
) -> Tally:
    """Spread each cell's people evenly over it or, on a map of buildings, over those in it."""
    raster = _on_map(describe_surface(given), class_map)
    per = density_unit(raster)
    grid, ground, sums = raster.grid, class_map.ground, zones.zeros(len(class_map.classes))
    fine_enough = np.ceil(2 * np.sqrt(grid.pixel_area()) / class_map.detail)
    split = int(min(np.clip(np.sqrt(_MAX_PARTS / grid.width / grid.height), *_SPLITS), fine_enough))
    homes = (
        _Homes(class_map, grid)
        if isinstance(class_map, VectorMap) and class_map.is_counted
        else None
    )
    shapely.prepare(class_map.footprint)
    row_factors = grid.pixel_areas() / SQUARE_METRES[per] if per else np.ones(grid.height)
    for cells, values in _populated(raster, max(_PARTS_AT_ONCE // split**2, 1), progress):
        people = values * row_factors[cells[:, 1].astype(int)]
        places = _parts(cells, split, grid, ground)
        inside = shapely.intersects_xy(class_map.footprint, places[..., 0], places[..., 1])
        if homes:
            housed = homes.add(sums, zones, cells, places, people)
            inside[housed] = False
        shares = np.repeat(people / split**2, inside.sum(axis=1))
        zones.add(sums, places[inside], class_map.classes_at(places[inside]), shares)
    return Tally(Path(raster.name).stem, PEOPLE, sums, per)


class _Homes:
    """The features of a map, by the cell that holds each one's inner point."""

    def __init__(self, class_map: VectorMap, grid: PixelGrid) -> None:
        self._searched = class_map.searched
        shapely.prepare(self._searched)
        has_area = shapely.area(class_map.shapes) > 0
        self._areas, self._labels = (
            shapely.area(class_map.shapes[has_area]),
            class_map.labels[has_area],
        )
        self._places = inner_points(class_map.shapes[has_area])
        self._cells = _keys(np.floor(pixels_of(self._places, class_map.ground, grid)))

    def add(
        self, sums: Sums, zones: Zones, cells: Places, parts: Places, people: _People
    ) -> Numbers:
        """Share each cell's people among its features by their area. Return the cells with any.

        Of a cell that reaches beyond the image, the rest of the people live in other buildings.
        """
        people = people * shapely.intersects_xy(self._searched, *parts.T).mean(axis=0)
        keys = _keys(cells)
        [homes] = np.isin(self._cells, keys).nonzero()
        cell = np.searchsorted(keys, self._cells[homes])
        shares = self._areas[homes] / np.bincount(cell, self._areas[homes])[cell]
        zones.add(sums, self._places[homes], self._labels[homes], people[cell] * shares)
        return np.unique(cell)


def _keys(cells: Places) -> NDArray[np.int64]:
    """Return a number for each (column, row), rising in the order in which they are read."""
    return np.asarray(cells.astype(np.int64) @ (1, 2**32))


def _on_map(raster: Raster, class_map: ClassMap) -> Raster:
    if raster.bands[0].colour in ("red", "palette"):
        raise LandSiftError(
            f'"{raster.name}" is a picture or a map; '
            "a raster among the assets must hold numbers of people."
        )
    edge = shapely.get_coordinates(
        shapely.segmentize(class_map.footprint, class_map.footprint.length / 256)
    )
    pixels = pixels_of(edge, class_map.ground, raster.grid)
    covered = shapely.box(*pixels.min(axis=0), *pixels.max(axis=0)) & raster.grid.outline
    if not covered.area:
        raise LandSiftError(f'"{raster.name}" does not reach the map; check its CRS.')
    return raster.on(raster.grid.around(covered.buffer(0.5) & raster.grid.outline))


def _populated(raster: Raster, most: int, progress: Progress) -> Iterator[tuple[Places, _People]]:
    """Yield the (column, row) and the value of up to `most` cells at a time."""
    windows, band = list(raster.grid.blocks()), raster.bands[0]
    with RasterReader(raster, NEAREST) as reader:
        for window in counted(windows, len(windows), "blocks", progress):
            [stored], [valid] = reader.read_stored(window)
            people = np.where(valid, stored.astype(float) * band.scale + band.offset, 0)
            rows, columns = np.nonzero(people > 0)
            cells = np.column_stack([columns + window.col_off, rows + window.row_off]).astype(float)
            for start in range(0, len(cells), most):
                yield cells[start : start + most], people[rows, columns][start : start + most]


def _parts(cells: Places, split: int, grid: PixelGrid, ground: Ground) -> Places:
    """Return (cells, split², 2): the middles of the equal parts of each cell."""
    corners = cells[:, None] + [(0.5, 0.5), (1, 0.5), (0.5, 1)]
    places = np.stack(grid.transform @ (corners[..., 0], corners[..., 1]), axis=-1)
    placed = ground.enter(places.reshape(-1, 2), grid.crs).reshape(places.shape)
    steps = (np.indices((split, split)).reshape(2, -1).T + 0.5) / split - 0.5
    return np.asarray(placed[:, :1] + 2 * steps @ (placed[:, 1:] - placed[:, :1]))
