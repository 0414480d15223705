"""What each sensor's bands are called, how they are stacked, and how their values are scaled."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
# Midway between the centres of Landsat's and Sentinel-2's bands, in nm.
_CENTRES = dict(zip(ROLES, (485, 560, 660, 840, 1620, 2200), strict=True))
# As a share of the centre: under half the gap between blue and green.
_CENTRE_TOLERANCE = 0.07
# STAC's common names, among others.
_SYNONYMS = {"nir08": "nir", "nearinfrared": "nir", "swir16": "swir1", "swir22": "swir2"}


@dataclass(frozen=True)
class Sensor:
    """One sensor at one level of processing.

    Attributes:
        pattern: Finds it in the bands' names, or in their numbers, which are written "#2,3,8a,".
        bands: The band of each of `ROLES`; "8|8a" prefers the first.
        scale, offset: From its integers to reflectance, where the file does not say.
    """

    name: str
    pattern: str
    bands: str
    scale: float = 1
    offset: float = 0

    def roles(self, numbers: Sequence[str]) -> list[str]:
        """Return the role of each band number, or "" for a band that has none."""
        found = {}
        for role, choices in zip(ROLES, self.bands.split(), strict=True):
            found[next((n for n in choices.split("|") if n in numbers), None)] = role
        return [found.get(number, "") for number in numbers]


_TM, _OLI, _MSI = "1 2 3 4 5 7", "2 3 4 5 6 7", "2 3 4 8|8a 11 12"
# The first row that matches counts. Landsat's scaling is that of Collection 2, which never varies.
SENSORS = (
    Sensor("sentinel2", r"T\d\d[A-Z]{3}_\d{8}T|[#,]8a,|#(?!1,2,3,4,5,6,7,8,9,10,).*\b12,", _MSI),
    Sensor("oli-surface", r"\bL[CO]0[89]_L2S[PR]_|SR_B6", _OLI, 2.75e-5, -0.2),
    Sensor("tm-surface", r"\bL[ET]0[457]_L2S[PR]_", _TM, 2.75e-5, -0.2),
    Sensor("oli-toa", r"\bL[CO]0?[89]", _OLI),
    Sensor("tm-toa", r"\bL[ET]0?[457]|#1,2,3,4,5,7,", _TM),
)
BY_NAME = {sensor.name: sensor for sensor in SENSORS}
SENTINEL2_ORDER = ("1", "2", "3", "4", "5", "6", "7", "8", "8a", "9", "10", "11", "12")
# Unnamed stacks by their number of bands. Sentinel-2's level 2A has no cirrus band.
_STACKS = {
    6: list(ROLES),
    12: BY_NAME["sentinel2"].roles([number for number in SENTINEL2_ORDER if number != "10"]),
    13: BY_NAME["sentinel2"].roles(SENTINEL2_ORDER),
}


def role_named(name: str) -> str:
    """Return the role that a word such as "Red" or "SWIR_1" stands for, or ""."""
    word = re.sub(r"[\W_]", "", name.lower())
    return role if (role := _SYNONYMS.get(word, word)) in ROLES else ""


def recognise(
    labels: Sequence[str], wavelengths: Sequence[float]
) -> tuple[list[str], Sensor | None]:
    """Return each band's role, or "", from its name or its wavelength in nm; and the sensor."""
    found = [re.search(r"(?:^|[_ (])b(?:and)?[_ ]?0?(\d+a?)\b", text.lower()) for text in labels]
    numbers = [match[1] if match else "" for match in found]
    text = f"{' '.join(labels).upper()} #{','.join(numbers)},"
    sensor = next((sensor for sensor in SENSORS if re.search(sensor.pattern, text)), None)
    roles = [role_named(label) or role_named(re.split(r"[_. -]", label)[-1]) for label in labels]
    if not any(roles) and any(wavelengths):
        for role, centre in _CENTRES.items():
            gaps = np.abs(np.array(wavelengths) / centre - 1)
            if gaps.min() < _CENTRE_TOLERANCE:
                roles[gaps.argmin()] = role
    return sensor.roles(numbers) if sensor and not any(roles) else roles, sensor


def usual_order(count: int) -> list[str]:
    """Return the roles that a stack of so many unnamed bands mostly has, if there is a rule."""
    return _STACKS.get(count, [])
