"""Move points and geometries between coordinate reference systems and pixels."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import rasterio.warp
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from rasterio._err import CPLE_BaseError  # rasterio raises it but does not export it.
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader
from shapely.geometry import shape

from ..errors import LandSiftError
from ..options.inputs import RasterInput, Region

_METRES_PER_RADIAN = 6_371_000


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


def effective_crs(raster: RasterInput, dataset: DatasetReader) -> str | None:
    """Return, as WKT, the CRS that the user set, or else the file's."""
    crs = parse_crs(raster.crs) if raster.crs else dataset.crs
    return crs.to_wkt(version="WKT2_2019") if crs else None


def reproject(
    points: NDArray[np.float64], source: str | None, target: str | None
) -> NDArray[np.float64]:
    """Reproject points of shape (..., 2)."""
    if not source or not target or same_crs(source, target):
        return points
    x, y = points.reshape(-1, 2).T
    moved = rasterio.warp.transform(parse_crs(source), parse_crs(target), x, y)
    return np.column_stack(moved).reshape(points.shape)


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
    is_defined = np.isfinite(shapely.get_coordinates(moved)).all()
    return shapely.make_valid(moved) if is_defined else shapely.Polygon()


def pixel_size(
    transform: Affine, crs_text: str | None, width: int, rows: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return a pixel's width and height at these rows: in metres, or map units with no CRS."""
    a, b, _, d, e, f = transform[:6]
    crs = parse_crs(crs_text) if crs_text else None
    unit = crs.units_factor[1] if crs else 1.0
    y = d * width / 2 + e * np.asarray(rows, float) + f
    east = np.ones_like(y)
    if crs and crs.is_geographic:  # Its unit is given in radians.
        east = np.maximum(np.cos(y * unit), 0.01)
        unit *= _METRES_PER_RADIAN
    return unit * np.hypot(a * east, d), unit * np.hypot(b * east, e)


def to_pixels(geometry: shapely.Geometry, transform: Affine) -> shapely.Geometry:
    # Rounding keeps an edge that lies on a pixel border from reaching into the next pixel.
    moved = shapely.transform(geometry, lambda xy: np.column_stack(~transform @ xy.T).round(3))
    return shapely.make_valid(moved)
