"""Tell from a few values what a file's numbers are, where its header does not say."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..datasets import coarse_look
from ..raster import Band, Raster
from ..reader import NEAREST, RasterReader
from ..sensors import RADAR, ROLES, Sensor

RADAR_UNITS = ("power", "amplitude", "db")
# Surface reflectance dips a little below 0 over water, and rises above 1 over snow and cloud.
_REFLECTANCE = (-0.05, 2)
# Land's median is near -10 dB in VV and -17 dB in VH. Amplitude taken for power shows half of that.
_HIGHEST_MEDIAN_DB = {"vv": -6.5, "hh": -6.5, "vh": -11, "hv": -11}
_UNIT_NAMES = {"db": r"\b(db|decibel)\b", "amplitude": r"\bamp|\b[gs]a[um][fn][ec][dm]\b"}
_UNIT_NAMES["power"] = r"\b(power|linear|intensity|[gs]p[um][fn][ec][dm])\b"  # HyP3's code letters.
_WHITES = (255, 32767, 65535)


def scaled(raster: Raster, sensor: Sensor | None) -> Raster:
    """Apply the sensor's scale and offset, unless the values have been scaled already."""
    optical = [band for band in raster.bands if band.role in ROLES]
    if not (sensor and sensor.scale != 1 and optical):
        return raster
    first = optical[0]
    if first.dtype == "uint8" or (first.scale, first.offset) != (1, 0):
        return raster
    usual = _median(first)
    if usual <= _REFLECTANCE[1] or usual * sensor.scale + sensor.offset < _REFLECTANCE[0]:
        return raster
    bands = [
        replace(band, scale=sensor.scale, offset=sensor.offset) if band in optical else band
        for band in raster.bands
    ]
    shift = f" - {-sensor.offset:g}" if sensor.offset else ""
    note = f"read as {sensor.name}, whose reflectance is value x {sensor.scale:.3g}{shift}"
    return replace(raster, bands=tuple(bands)).noting(note)


def in_decibels(raster: Raster, names: str, given: Sequence[str]) -> Raster:
    """Find the unit of radar bands: from the user's roles, the files' `names`, or the values."""
    radar = [band for band in raster.bands if band.role in RADAR]
    if not radar:
        return raster
    # Cross-polarised backscatter varies less between water, fields and towns.
    band = min(radar, key=lambda band: _HIGHEST_MEDIAN_DB[band.role])
    usual = _median(band) * band.scale + band.offset
    named = [unit for unit, pattern in _UNIT_NAMES.items() if re.search(pattern, names)]
    if units := [*given, *["db"][: usual < 0], *named]:
        unit = units[0]
    else:
        unit = "amplitude" if usual > 10 ** (_HIGHEST_MEDIAN_DB[band.role] / 10) else "power"
    # No ground is darker than -50 dB, so such integers are hundredths.
    divisor = 100 if unit == "db" and usual < -50 else 1
    bands = [
        replace(b, unit=unit.replace("db", ""), scale=b.scale / divisor) if b in radar else b
        for b in raster.bands
    ]
    return replace(raster, bands=tuple(bands)).noting(f"radar backscatter, read as {unit}")


def with_white_fill(raster: Raster) -> Raster:
    """Take pure white for fill if it fills one of 7 x 7 spots, from edge to edge."""
    grid, side = raster.grid, 8
    with RasterReader(raster, NEAREST) as reader:
        for window in grid.sample_windows(side, across=7):
            values, valid = reader.read_stored(window)
            if (first := values.flat[0]) in _WHITES and (values == first).all() and valid.all():
                note = f"pixels that are {first:g} in every band are taken for fill"
                return replace(raster, white_fill=float(first)).noting(note)
    return raster


def is_transparency(band: Band) -> bool:
    """The fourth of four 8-bit bands is tagged as alpha even where it is near infrared."""
    values = coarse_look(band.path, band.number, 32)
    return bool(np.mean((values == 0) | (values == values.max())) > 0.9)


def _median(band: Band) -> float:
    values = coarse_look(band.path, band.number, 24)
    values = values[(values != 0) & (values > -9999)]
    return float(np.median(values)) if len(values) else 0
