"""Move points and geometries between coordinate reference systems and pixels."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import rasterio.warp
import shapely
import shapely.affinity
from affine import Affine
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError  # rasterio raises it but does not export it.
from rasterio.crs import CRS
from rasterio.errors import CRSError
from shapely.geometry import shape

from ..errors import LandSiftError
from ..options.inputs import Region


@lru_cache(maxsize=256)
def parse_crs(text: str) -> CRS:
    """Parse WKT or "EPSG:code". GDAL's general parser would also open files and URLs."""
    authority, _, code = text.partition(":")
    try:
        return CRS.from_epsg(code) if authority.upper() == "EPSG" else CRS.from_wkt(text)
    except (CRSError, ValueError) as error:
        raise LandSiftError(f'"{text[:60]}" is not a CRS; give WKT or "EPSG:code".') from error


@lru_cache(maxsize=256)
def same_crs(first: str | None, second: str | None) -> bool:
    """Tell whether coordinates carry over unchanged. As in QGIS, they do where a CRS is missing."""
    return not first or not second or parse_crs(first) == parse_crs(second)


def reproject(
    points: NDArray[np.float64], source: str | None, target: str | None
) -> NDArray[np.float64]:
    """Reproject points of shape (..., 2)."""
    if not source or not target or same_crs(source, target):
        return points
    x, y = points.reshape(-1, 2).T
    moved = rasterio.warp.transform(parse_crs(source), parse_crs(target), x, y)
    return np.column_stack(moved).reshape(points.shape)


def near_longitude(
    points: NDArray[np.float64], longitude: float | NDArray[np.float64]
) -> NDArray[np.float64]:
    """Move (..., 2) points by whole turns to within half a turn of `longitude`."""
    moved = points.copy()
    moved[..., 0] -= 360 * np.round((points[..., 0] - longitude) / 360)
    return moved


def is_in_degrees(crs: str | None) -> bool:
    return bool(crs) and parse_crs(crs).is_geographic and parse_crs(crs).units_factor[0] == "degree"


def project(region: Region, crs: str | None) -> shapely.Geometry:
    """Return the region in `crs`; empty if it lies where that CRS is not defined."""
    geometry = shapely.make_valid(shape(region.geometry))
    if same_crs(region.crs, crs):
        return geometry
    if geometry.length:  # Long straight edges bend.
        geometry = shapely.segmentize(geometry, geometry.length / 64)
    try:
        moved = shapely.transform(geometry, lambda points: reproject(points, region.crs, crs))
    except CPLE_BaseError:
        return shapely.Polygon()
    if not np.isfinite(points := shapely.get_coordinates(moved)).all():
        return shapely.Polygon()
    if is_in_degrees(crs) and len(points) and np.ptp(points[:, 0]) > 180:
        # A shape across the antimeridian stays in one piece, and one round the world as it is.
        joined = near_longitude(points, points[0, 0])
        moved = shapely.set_coordinates(moved, joined) if np.ptp(joined[:, 0]) < 180 else moved
    return shapely.make_valid(moved)


def on_either_side(
    shape: shapely.Geometry, crs: str | None, span: tuple[float, float]
) -> shapely.Geometry:
    """Repeat a shape in degrees a turn to the east or west, where it then meets `span`."""
    if shape.is_empty or not is_in_degrees(crs):
        return shape
    west, _, east, _ = shape.bounds
    turns = [turn for turn in (0, -360, 360) if west + turn <= span[1] and east + turn >= span[0]]
    if turns in ([], [0]):
        return shape
    return shapely.union_all([shapely.affinity.translate(shape, turn) for turn in turns])


def to_pixels(geometry: shapely.Geometry, transform: Affine) -> shapely.Geometry:
    # Rounding keeps an edge that lies on a pixel border from reaching into the next pixel.
    moved = shapely.transform(geometry, lambda xy: np.column_stack(~transform @ xy.T).round(3))
    return shapely.make_valid(moved)
