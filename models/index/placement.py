"""Where the tiles of an index lie on one common map."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.coordinates import (
    near_longitude,
    on_either_side,
    parse_crs,
    project,
    reproject,
    same_crs,
)
from ...imagery.pixel_grid import PixelGrid
from ...options.inputs import Region
from .shard import TILE, Tiles

# Between images without georeferencing, in map units: wider than any image, or the Earth in metres.
_IMAGE_SPACING = 1e8


class Placement:
    """The map is in the rasters' CRS if they share one, and else in WGS 84."""

    def __init__(self, grids: Sequence[PixelGrid]) -> None:
        self._grids = grids
        self._matrices = np.array([grid.transform[:6] for grid in grids]).reshape(-1, 2, 3)
        self.sizes = np.array([(grid.width, grid.height) for grid in grids])
        systems = list(dict.fromkeys(grid.crs for grid in grids if grid.crs))
        self.crs = systems[0] if systems else None
        if not all(same_crs(self.crs, other) for other in systems):
            self.crs = parse_crs("EPSG:4326").to_wkt(version="WKT2_2019")
        self._to_reproject = {
            crs: np.array([grid.crs == crs for grid in grids])
            for crs in systems
            if not same_crs(crs, self.crs)
        }
        self._middle: float | None = None
        if self._to_reproject:
            # Scenes close to both sides of the antimeridian become neighbours, past 180 degrees.
            longitudes = self.corners(self._extents())[..., 0]
            self._middle = 180 if np.ptp(longitudes % 360) < min(np.ptp(longitudes) - 1, 90) else 0
        self.is_one_map = len(grids) == 1 or all(grid.is_georeferenced for grid in grids)
        """False where images without georeferencing all lie on top of each other."""

    @cached_property
    def footprints(self) -> NDArray[np.object_]:
        """The outline of each raster."""
        return np.asarray(shapely.make_valid(shapely.polygons(self.corners(self._extents()))))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.footprints)

    @cached_property
    def _span(self) -> tuple[float, float]:
        west, _, east, _ = shapely.total_bounds(self.footprints)
        return west, east

    def _extents(self) -> Tiles:
        return np.array([(n, 0, 0, 0, *size) for n, size in enumerate(self.sizes.tolist())], TILE)

    def under(self, region: Region) -> list[int]:
        """Return the numbers of the rasters that the region may touch, the best covering first."""
        if len(self._grids) == 1:
            return [0]
        if not self.is_one_map:
            raise LandSiftError(
                "The indexed images have no georeferencing, so a place could be on any of them; "
                "choose the raster that the example is on, or give it as an image file."
            )
        shape = on_either_side(project(region, self.crs), self.crs, self._span)
        touched = np.sort(self._tree.query(shape, "intersects"))
        covered = shapely.area(shapely.intersection(self.footprints[touched], shape))
        return list(touched[np.argsort(-covered, kind="stable")].tolist())

    def corners(self, tiles: Tiles) -> NDArray[np.float64]:
        """Return (n, 4, 2) map coordinates: top left, top right, bottom right and bottom left."""
        columns = tiles["left"][:, None] + tiles["width"][:, None] * [0, 1, 1, 0]
        rows = tiles["top"][:, None] + tiles["height"][:, None] * [0, 0, 1, 1]
        across, down, origin = np.moveaxis(self._matrices[tiles["source"], None], -1, 0)
        corners = np.asarray(columns[..., None] * across + rows[..., None] * down + origin)
        for crs, sources in self._to_reproject.items():
            if (chosen := sources[tiles["source"]]).any():
                corners[chosen] = reproject(corners[chosen], crs, self.crs)
        if self._middle is not None:
            first = near_longitude(corners[:, :1], self._middle)
            corners = near_longitude(corners, first[..., 0])
        return corners

    def boxes(self, tiles: Tiles) -> NDArray[np.float64]:
        """Return (n, 4) bounds: each tile turned upright about its centre, keeping its size.

        Images that share no map are laid side by side, so that their tiles never meet.
        """
        corners = self.corners(tiles)
        centres = (corners[:, 0] + corners[:, 2]) / 2
        halves = np.hypot(corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]) / 2
        if not self.is_one_map:
            ungeoreferenced = np.array([not grid.is_georeferenced for grid in self._grids])
            centres[:, 0] += (
                (tiles["source"] + 1) * ungeoreferenced[tiles["source"]] * _IMAGE_SPACING
            )
        return np.hstack([centres - halves, centres + halves])
