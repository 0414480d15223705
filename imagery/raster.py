"""The one description of a raster: its bands, what they mean, and where its pixels lie."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from ..errors import LandSiftError
from ..options.results import MapClass
from .datasets import container_of
from .pixel_grid import PixelGrid


@dataclass(frozen=True)
class Band:
    """One band of one file.

    Attributes:
        number: Its place in the file, from 1.
        grid: The file's own pixels.
        role: One of `sensors.ROLES` or `RADAR`, a key of `validity.CONVENTIONS`, or empty.
        scale, offset: A measurement is the stored value times `scale`, plus `offset`.
        colour: The file's advice on how to show it, such as "red", "alpha" or "palette".
        title: What to call it in a message.
        unit: "power" or "amplitude" for radar, which is then read in decibels.
        tiles: The bands of several files that this one is a mosaic of.
    """

    path: str
    number: int
    grid: PixelGrid
    dtype: str
    nodata: tuple[float, ...] = ()
    role: str = ""
    scale: float = 1
    offset: float = 0
    colour: str = ""
    title: str = ""
    unit: str = ""
    tiles: tuple[Band, ...] = ()

    @property
    def name(self) -> str:
        return Path(container_of(self.path) if '"' in self.path else self.path).name


@dataclass(frozen=True)
class Stretch:
    """For each band, the stored values that an encoder sees as 0 and as 1.

    With `is_8_bit` the range is spread over 0 to 255 and clipped, as for a screen.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    is_8_bit: bool = True


@dataclass(frozen=True)
class Raster:
    """Bands from one file or several, as they are to be read.

    Attributes:
        grid: The pixels to read on. Bands on other grids are resampled to it.
        band_count: How many bands the source has, also after some were selected.
        masks: Quality bands, whose roles name their conventions.
        sensor: The name of a row of `sensors.SENSORS`, if it is known.
        is_picture: The values are display colours already, and need no stretch.
        roles_guessed: Only the number of bands speaks for their roles.
        bands_chosen: The user named the bands by number.
        container: The product, folder, archive or NetCDF file that the bands are in, if any.
        places: Those of the selected bands among the container's.
        white_fill: The value that all bands have outside the imagery, though it is not declared.
        classes: Of a map, the names and colours that its file or its layer gives.
        notes: What was assumed or found missing, for the log.
    """

    name: str
    grid: PixelGrid
    bands: tuple[Band, ...]
    band_count: int
    masks: tuple[Band, ...] = ()
    sensor: str = ""
    stretch: Stretch | None = None
    is_picture: bool = False
    roles_guessed: bool = False
    bands_chosen: bool = False
    container: str = ""
    places: tuple[int, ...] = ()
    white_fill: float | None = None
    classes: tuple[MapClass, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, bands: Iterable[Band], name: str = "") -> Raster:
        """Gather bands on the grid of the finest, as far as all of them cover it."""
        bands = tuple(bands)
        finest, *others = {band.grid: band for band in bands}.values()
        if others:
            finest, *others = sorted([finest, *others], key=lambda band: band.grid.pixel_area())
        return cls(name or bands[0].name, overlap(finest, *others), bands, len(bands))

    @property
    def path(self) -> str:
        """The one name that stands for it."""
        return self.container or self.bands[0].path

    @property
    def paths(self) -> list[str]:
        parts = (part for band in (*self.bands, *self.masks) for part in band.tiles or [band])
        return list(dict.fromkeys(part.path for part in parts))

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(band.role for band in self.bands)

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.places or tuple(band.number for band in self.bands)

    @property
    def kind(self) -> str:
        """Either "colour" for a picture, or the data type."""
        return "colour" if self.is_picture else self.bands[0].dtype

    def is_alike(self, other: Raster) -> bool:
        """Tell whether both seem to be one kind of product."""
        return (self.kind, self.band_count) == (other.kind, other.band_count)

    def noting(self, *notes: str) -> Raster:
        return replace(self, notes=(*self.notes, *(f"{self.name}: {note}" for note in notes)))

    def on(self, grid: PixelGrid) -> Raster:
        return replace(self, grid=grid)


def overlap(first: Raster | Band, *others: Raster | Band) -> PixelGrid:
    """Return the grid of `first`, cut down to the part that all the others cover."""
    if not others:
        return first.grid
    common = first.grid.outline
    for other in others:
        common = shapely.intersection(common, first.grid.covered_by(other.grid))
        if common.area < 0.5:  # In pixels: rasters that only touch share rounding errors.
            raise LandSiftError(
                f'"{first.name}" and "{other.name}" do not overlap; '
                "choose rasters of one place, and check their CRS."
            )
    return first.grid.around(common)
