"""The indices of one date, and the tests on them that rules are made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import LandSiftError
from ...imagery.raster import Raster
from ...imagery.reader import Spectra
from ..landcover.block import Planes
from .neighbourhoods import blur
from .threshold import Limits

RADAR = ("vh", "hv", "vv", "hh")
"""Cross-polarised bands come first: wind on water brightens them least."""
# Speckle needs a mean of some forty pixels to fall well under the gap between water and land.
SPECKLE_WIDTH = 5
_BYTE = 255

Index = Callable[[Mapping[str, Spectra]], Planes]


@dataclass(frozen=True)
class Criterion:
    """One index and its threshold. A pixel passes above it, or with `negated` at or below it."""

    title: str
    index: Index
    limits: Limits
    negated: bool = False
    threshold: float = 0

    def margin(self, images: Mapping[str, Spectra]) -> Planes:
        """Return (rows, columns) by how much each pixel passes, in halves of the limits' range."""
        span = (self.limits.strict - self.limits.lenient) or abs(self.limits.likely) or 0.2
        margin = (self.index(images) - np.float32(self.threshold)) * np.float32(2 / span)
        return np.asarray(-margin if self.negated else margin)


class MissingBands(LandSiftError):
    """The images cannot tell a class by physics. Examples may still teach it."""


@dataclass(frozen=True)
class Date:
    """`needs` says what the class needs, for a message. `white` is that of `white_level`."""

    name: str
    raster: Raster
    needs: str
    white: float | None

    @property
    def is_reflectance(self) -> bool:
        return self.white not in (None, _BYTE)

    @property
    def radar(self) -> str | None:
        return next((role for role in RADAR if role in self.raster.roles), None)

    def first_of(self, *choices: str) -> list[str]:
        """Return those of the roles that the image has, of which there must be one."""
        if not (found := [role for role in choices if role in self.raster.roles]):
            missing = " or ".join(choices) if any(self.raster.roles) else "infrared or radar"
            raise MissingBands(
                f'"{self.raster.name}" has no band known as {missing}, and {self.needs}; '
                "give examples, or the band roles."
            )
        return found

    def mean(self, roles: Sequence[str]) -> Index:
        places = [self.raster.roles.index(role) for role in roles]

        def index(images: Mapping[str, Spectra]) -> Planes:
            # Surface reflectance dips below zero over water, which would flip a ratio's sign.
            planes = [np.maximum(images[self.name].values[place], 0) for place in places]
            return np.asarray(sum(planes[1:], planes[0]) / np.float32(len(planes)))

        return index

    def ratio(self, first: Sequence[str], second: Sequence[str]) -> Index:
        """Return the normalised difference of the mean of `first` and the mean of `second`."""
        of_first, of_second = self.mean(self.first_of(*first)), self.mean(self.first_of(*second))

        def index(images: Mapping[str, Spectra]) -> Planes:
            a, b = of_first(images), of_second(images)
            return np.asarray((a - b) / (a + b + np.float32(1e-9)))

        return index

    def darkness(self, role: str) -> Index:
        place = self.raster.roles.index(role)

        def index(images: Mapping[str, Spectra]) -> Planes:
            image = images[self.name]
            # The limits keep single echoes and dropouts from ruling their neighbours' mean.
            return -blur(image.values[place].clip(-35, 0), image.valid, SPECKLE_WIDTH)

        return index

    def water(self) -> tuple[Criterion, ...]:
        if role := self.radar:
            # Calm water lies near -28 dB cross-polarised and -20 dB co-polarised, fields 11 above.
            limits = Limits(20, 23, 25) if role in RADAR[:2] else Limits(13, 16, 18)
            return (Criterion(f"{self.name} -{role.upper()} in dB", self.darkness(role), limits),)
        # NDWI takes roofs for water, and MNDWI wet soil. Both infrared bands together take neither.
        index = self.ratio(["green"], ["nir", "swir1"])
        # In 8-bit digital numbers, haze and the bands' gains lift towns to about 0.3.
        limits = Limits(0.1, 0.35, 0.45) if self.white == _BYTE else Limits(-0.05, 0.1, 0.25)
        tests = [Criterion(f"{self.name} water index", index, limits)]
        if self.is_reflectance and "nir" in self.raster.roles:  # Snow has a water's index too.
            tests.append(
                Criterion(f"{self.name} NIR", self.reflectance("nir"), fixed(0.25), negated=True)
            )
        return tuple(tests)

    def dry(self) -> Criterion:
        return replace(self.water()[0], negated=True)

    def snow(self) -> tuple[Criterion, ...]:
        """Hall, Riggs and Salomonson (1995): a high NDSI, on ground brighter than water."""
        ndsi = Criterion("NDSI", self.ratio(["green"], ["swir1"]), Limits(0.4, 0.5, 0.6))
        if self.is_reflectance:  # Their 0.11 would let muddy floods in.
            return ndsi, Criterion("NIR", self.reflectance("nir"), fixed(0.25))
        return ndsi, Criterion("NDWI", self.ratio(["green"], ["nir"]), fixed(0.15), negated=True)

    def nbr(self) -> Index:
        return self.ratio(["nir"], ["swir2"])

    def reflectance(self, role: str) -> Index:
        stored = self.mean(self.first_of(role))
        return lambda images: stored(images) / np.float32(self.white or 1)


def white_level(values: Planes) -> float | None:
    """Return what stands for full white, if the (bands, n) values tell their unit."""
    middle, top = np.quantile(values, (0.5, 0.999))
    if middle < 1.5:
        return 1
    # Landsat's 16-bit digital numbers start at 5000, above most ground's reflectance x 10,000.
    return _BYTE if top <= _BYTE else 10_000 if middle < 5000 else None


def under(title: str, index: Index, value: float) -> Criterion:
    return Criterion(title, index, fixed(value), negated=True)


def fixed(value: float) -> Limits:
    return Limits(value, value, value)
