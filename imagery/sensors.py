"""What each sensor's bands are called, how they are stacked, and how their values are scaled."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
RADAR = ("vv", "vh", "hh", "hv")
# Midway between the centres of Landsat's and Sentinel-2's bands, in nm.
_CENTRES = dict(zip(ROLES, (485, 560, 660, 840, 1620, 2200), strict=True))
# As a share of the centre: under half the gap between blue and green.
_CENTRE_TOLERANCE = 0.07
# STAC's common names, HLS's, and Earth Engine's letters for NAIP.
_SYNONYMS = {"swir16": "swir1", "swir22": "swir2"} | dict(zip("bgrn", ROLES, strict=False))
_SYNONYMS |= dict.fromkeys(("nir08", "nir1", "nirnarrow", "nearinfrared"), "nir")
# What Earth Engine's reducers, browsers and products append to a band's name.
_SUFFIX = re.compile(r"( (median|mean|min|max|mode|p\d+|\d+m|raw|clip|\d+ ?nm))+$")
_OTHER_BAND = re.compile(r"\b(coastal|deep|ultra|edge|tci)\b")


@dataclass(frozen=True)
class Sensor:
    """One way in which a sensor's files are recognised, and what then holds for them.

    Attributes:
        bands: The band of each of `ROLES`; "8|8a" prefers the first, and "-" is none.
        names: A pattern in `all_words`, which are followed by the band numbers as "#1,2,3".
        has, lacks: Band numbers that are all there, and that none of is.
        count: A stack has so many bands, whose places are their numbers.
        scale, offset: From its digital numbers to reflectance, where the file does not say.
    """

    name: str
    bands: str
    names: str = ""
    has: str = ""
    lacks: str = ""
    count: int = 0
    scale: float = 1
    offset: float = 0

    def fits(self, names: str, numbers: Sequence[str]) -> bool:
        return bool(
            re.search(self.names, names)
            and set(self.has.split()) <= set(numbers)
            and not set(self.lacks.split()) & set(numbers)
            and self.count in (0, len(numbers))
        )

    def roles(self, numbers: Sequence[str]) -> list[str]:
        """Return the role of each band number, or "" for a band that has none."""
        found = {}
        for role, choices in zip(ROLES, self.bands.split(), strict=True):
            found[next((n for n in choices.split("|") if n in numbers), None)] = role
        return [found.get(number, "") for number in numbers]


TM, OLI, MSI = "1 2 3 4 5 7", "2 3 4 5 6 7", "2 3 4 8|8a 11 12"
_C2_SCALE, _C2_OFFSET = 2.75e-5, -0.2  # Landsat Collection 2, Level 2.
_BROWSER = 1 / 65535  # The Copernicus Browser spreads reflectance over 16 bits.
# ESA's own band files from 25 January 2022 on, when baseline 04.00 added 1000 to their numbers.
_SINCE_2022 = r"\bt\d\d[a-z]{3} 20(2201(2[5-9]|3)|220[2-9]|221|2[3-9]|[3-9])\d*t\d{6} b"
# The first row that fits counts: names before numbers, and the particular before the general.
# fmt: off
SENSORS = (
    Sensor("sentinel2", MSI, r"sentinel ?2.* raw\b", scale=_BROWSER),
    Sensor("oli-surface", OLI, r"landsat ?[89].* raw\b", scale=_BROWSER),
    Sensor("tm-surface", TM, r"landsat ?[457].* raw\b", scale=_BROWSER),
    Sensor("oli-surface", OLI, r"\bhls ?l30\b", scale=1e-4),
    Sensor("sentinel2", "2 3 4 8a|8 11 12", r"\bhls ?s30\b", scale=1e-4),
    Sensor("sentinel2", MSI, _SINCE_2022, scale=1e-4, offset=-0.1),
    Sensor("sentinel2", MSI, r"\bt\d\d[a-z]{3} \d{8}t|sentinel ?2|\bs2[abc] ", scale=1e-4),
    Sensor("modis", "3 4 1 2 6 7", r"\bsur refl b", scale=1e-4),
    Sensor("oli-surface", OLI, r"\bl[co]0?[89]\b.*\bsr band", scale=1e-4),  # Collection 1.
    Sensor("tm-surface", TM, r"\bl[et]0?[457]\b.*\bsr band", scale=1e-4),
    Sensor("oli-surface", OLI, r"\bl[co]0[89] l2s|\bsr b6", scale=_C2_SCALE, offset=_C2_OFFSET),
    Sensor("tm-surface", TM, r"\bl[et]0[457] l2s|\bst b6", scale=_C2_SCALE, offset=_C2_OFFSET),
    Sensor("tm-surface", TM, r"\bsr b1\b", has="7", scale=_C2_SCALE, offset=_C2_OFFSET),
    Sensor("oli-surface", OLI, r"\bsr b2\b", lacks="1", scale=_C2_SCALE, offset=_C2_OFFSET),
    Sensor("oli-toa", OLI, r"\bl[co]0?[89]|landsat ?[89]\b"),
    Sensor("tm-toa", TM, r"\bl[et]0?[457]|landsat ?[457]\b|\bvcid\b"),
    Sensor("planetscope", "2 4 6 8 - -", r"\banalytic(ms)? sr\b", count=8, scale=1e-4),
    Sensor("planetscope", "1 2 3 4 - -", r"\b(analytic(ms)?|bgrn) sr\b", count=4, scale=1e-4),
    Sensor("planetscope", "2 4 6 8 - -", r"\banalytic(ms)?\b", count=8),
    Sensor("planetscope", "1 2 3 4 - -", r"\b(analytic(ms)?|bgrn)\b", count=4),
    Sensor("naip", "3 2 1 4 - -", r"^m \d{7} [ns][ew] ", count=4),
    Sensor("sentinel2", MSI, has="8a", scale=1e-4),
    Sensor("sentinel2", MSI, has="12", lacks="13", scale=1e-4),
    Sensor("oli-toa", OLI, has="5 6 7 10 11"),
    Sensor("sentinel2", MSI, has="8 11", lacks="10", scale=1e-4),
    Sensor("sentinel2", MSI, has="3 8", lacks="1 5 6 7", scale=1e-4),
    Sensor("oli-toa", OLI, has="2 3 4 5 6 7", lacks="1 8"),
    Sensor("tm-toa", TM, "#1,2,3,4,5,7"),
)
# fmt: on
SENTINEL2_ORDER = ("1", "2", "3", "4", "5", "6", "7", "8", "8a", "9", "10", "11", "12")
# Unnamed stacks by their number of bands. Sentinel-2's level 2A has no cirrus band.
_STACKS = {
    6: list(ROLES),
    12: Sensor("", MSI).roles([number for number in SENTINEL2_ORDER if number != "10"]),
    13: Sensor("", MSI).roles(SENTINEL2_ORDER),
}


@dataclass(frozen=True)
class Label:
    """What a header says of one band: its description, its file's stem, and nanometres or 0."""

    description: str
    stem: str
    is_alone: bool
    wavelength: float = 0

    @cached_property
    def texts(self) -> list[str]:
        """The words that name this band. A stack's file name is about all of its bands."""
        names = (self.description, self.stem if self.is_alone else "")
        return [_SUFFIX.sub("", words(name)) for name in names]

    @property
    def number(self) -> str:
        found = (re.findall(r"\bb(?:and ?)?0?(\d\d?a?)\b", text) for text in self.texts)
        return next((numbers[-1] for numbers in found if numbers), "")

    @property
    def role(self) -> str:
        return next(filter(None, map(_role_in, self.texts)), "")


def words(name: str) -> str:
    """Return a name in lower case, with one space between its words."""
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def all_words(labels: Sequence[Label]) -> str:
    """Return the words of the files' names, and then those of the bands'."""
    stems = dict.fromkeys(label.stem for label in labels)
    return words(" ".join([*stems, *(label.description for label in labels)]))


def role_named(name: str) -> str:
    """Return the role that a word such as "Red" or "SWIR_1" stands for, or ""."""
    word = words(name).replace(" ", "")
    return role if (role := _SYNONYMS.get(word, word)) in (*ROLES, *RADAR) else ""


def _role_in(text: str) -> str:
    parts = text.split()
    if len(polarisations := set(parts) & set(RADAR)) == 1:
        return polarisations.pop()
    ends = (" ".join(parts[-2:]), *(word for word in parts[-1:] if len(word) > 1))
    return "" if _OTHER_BAND.search(text) else next(filter(None, map(role_named, ends)), "")


def recognise(labels: Sequence[Label]) -> tuple[list[str], Sensor | None]:
    """Return each band's role, or "", and the sensor if the names or the numbers tell it."""
    numbers, places = [label.number for label in labels], [str(n + 1) for n in range(len(labels))]
    if numbers == places and "band" in labels[0].description.lower():
        numbers = [""] * len(labels)  # "Band 1", "Band 2"... is how software counts any bands.
    names = f"{all_words(labels)} #{','.join(numbers)}"
    sensor = next((sensor for sensor in SENSORS if sensor.fits(names, numbers)), None)
    roles = [label.role for label in labels]
    if sensor:
        numbers = places if sensor.count and not any(roles) else numbers
        by_number = (role if role not in roles else "" for role in sensor.roles(numbers))
        roles = [named or role for named, role in zip(roles, [*by_number], strict=True)]
    if not any(roles) and any(wavelengths := [label.wavelength for label in labels]):
        for role, centre in _CENTRES.items():
            gaps = np.abs(np.array(wavelengths) / centre - 1)
            if gaps.min() < _CENTRE_TOLERANCE:
                roles[gaps.argmin()] = role
    return roles, sensor


def usual_order(count: int) -> list[str]:
    """Return the roles that a stack of so many unnamed bands mostly has, if there is a rule."""
    return _STACKS.get(count, [])
