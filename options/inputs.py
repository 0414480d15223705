"""Rasters and places, as users hand them to a job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import LandSiftError
from .results import MapClass


@dataclass(frozen=True)
class RasterInput:
    """A raster, product, archive or folder, with what the user knows better than the file.

    Attributes:
        bands: One band for grey, or three for red, green and blue, counted from 1.
        crs: WKT or "EPSG:code", replacing the file's.
        nodata: All the values that mean no data, replacing the file's.
        variable: Of a map with several bands or variables, the one to read: its number or name.
        convention: Of a cloud mask whose name does not tell, how to read it, such as "scl".
        classes: Of a map, the names and colours that its layer shows.
    """

    path: str
    bands: tuple[int, ...] | None = None
    crs: str | None = None
    nodata: tuple[float, ...] | None = None
    variable: str = ""
    convention: str = ""
    classes: tuple[MapClass, ...] = ()

    def __post_init__(self) -> None:
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise LandSiftError(
                f"{len(self.bands)} bands were chosen; choose one for grey, "
                "or three for red, green and blue."
            )


@dataclass(frozen=True)
class Region:
    """A GeoJSON geometry. Without a CRS, it is in the coordinates of the imagery."""

    geometry: dict[str, Any]
    crs: str | None = None
    id: int | None = None

    @classmethod
    def box(
        cls, left: float, bottom: float, right: float, top: float, crs: str | None = None
    ) -> Region:
        ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        return cls({"type": "Polygon", "coordinates": [ring]}, crs)


@dataclass(frozen=True)
class ImageInput:
    """An image: a stack, band files, tiles, or a product's metadata file, folder or archive.

    Attributes:
        roles: What each band is, where the files do not say: blue, green, red, nir, swir1, swir2;
            vv, vh, hh, hv; a convention such as scl for a cloud band; "-" for one to leave out.
        mask: Clouds: a provider's quality band, or a raster that is non-zero under cloud.
    """

    files: tuple[RasterInput, ...]
    roles: tuple[str, ...] = ()
    mask: RasterInput | None = None

    @classmethod
    def of(cls, *paths: object, roles: tuple[str, ...] = ()) -> ImageInput:
        return cls(tuple(RasterInput(str(path)) for path in paths), roles)


@dataclass(frozen=True)
class LabelledRegions:
    """Points or polygons, each with the code or the name of its class."""

    regions: tuple[Region, ...]
    labels: tuple[str, ...]
