"""Which values show the ground: nodata, undeclared fill, and the conventions of quality bands."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

# Beyond any measurement: the float and integer extremes that tools write as fill.
_ABSURD = 1e15
# The fill of USGS and NASA products, which often goes undeclared.
USUAL_FILL = -9999


def is_measured(values: NDArray[Any], nodata: tuple[float, ...]) -> Mask:
    """Tell values from the declared nodata, from NaN and from absurd extremes."""
    valid = np.abs(values) < _ABSURD if values.itemsize >= 4 else np.ones(values.shape, bool)
    with np.errstate(over="ignore"):  # A declared value need not fit the data type.
        for value in nodata:
            # Comparing integers with an integer spares converting them all to floats.
            is_integer = values.dtype.kind != "f" and value % 1 == 0
            valid &= values != (int(value) if is_integer else value)
    return valid


def is_blank(values: NDArray[Any]) -> Mask:
    """Find the pixels of (bands, rows, columns) whose bands all hold one value of fill."""
    fills = {0} if values.dtype.kind == "u" else {0, USUAL_FILL}
    if values.dtype.kind != "f":
        fills |= {np.iinfo(values.dtype).min, np.iinfo(values.dtype).max}
    return np.asarray(np.any([(values == fill).all(axis=0) for fill in fills], axis=0))


def lacks_a_band(values: NDArray[Any]) -> Mask:
    """Find incomplete spectra. Digital numbers start at 1, but one band's reflectance can be 0."""
    zero = values == 0
    # Up to four bands of bytes are mostly stretched for display, where 0 is water or shadow.
    has_numbers = values.dtype == np.uint8 and len(values) > 4
    fill = zero.any(axis=0) if has_numbers else zero.all(axis=0)
    if values.dtype.kind != "u":
        fill |= (values <= USUAL_FILL).any(axis=0)
    return np.asarray(fill)


def is_white(values: NDArray[Any], fill: float | None) -> Mask:
    """Find the pixels whose bands all hold `fill`, or else the top of their integer type."""
    # A white roof can saturate colours and near infrared, but not shortwave infrared as well.
    if fill is None and values.dtype.kind != "f" and len(values) > 4:
        fill = np.iinfo(values.dtype).max
    if fill is None or not (values[0] == fill).any():
        return np.zeros(values.shape[1:], bool)
    return np.asarray((values == fill).all(axis=0))


@dataclass(frozen=True)
class Convention:
    """How to read one kind of quality band. Snow and water are ground.

    Attributes:
        names: A pattern in the `sensors.words` that name the band or its file.
        hides: Takes the (rows, columns) of its `bands`, or of the first, and tells where the
            ground is not seen.
    """

    title: str
    names: str
    hides: Callable[..., Mask]
    bands: int = 1


CONVENTIONS: dict[str, Convention] = {}
_Hides = Callable[..., Mask]


def _convention(title: str, names: str = "", bands: int = 1) -> Callable[[_Hides], _Hides]:
    def register(hides: _Hides) -> _Hides:
        CONVENTIONS[hides.__name__] = Convention(title, names, hides, bands)
        return hides

    return register


def _any_bit(flags: NDArray[Any], *bits: int) -> Mask:
    return flags.astype(np.uint16) & sum(1 << bit for bit in bits) > 0


@_convention("Landsat Collection 2's QA_PIXEL", "qa pixel")
def qa_pixel(flags: NDArray[Any]) -> Mask:
    """Fill, dilated cloud, cirrus, cloud and shadow."""
    return _any_bit(flags, 0, 1, 2, 3, 4)


@_convention("Landsat Collection 1's pixel_qa", "pixel ?qa")
def pixel_qa(flags: NDArray[Any]) -> Mask:
    """Fill, shadow, cloud, and the two bits of a sure cirrus."""
    return _any_bit(flags, 0, 3, 5) | _any_bit(flags, 8) & _any_bit(flags, 9)


@_convention("Landsat's BQA", "bqa")
def bqa(values: NDArray[Any]) -> Mask:
    """Fill, and the pairs of bits for a sure cloud, shadow or cirrus."""
    flags = values.astype(np.uint16)
    high = flags & (flags >> 1)
    # Before Collection 1, cloud had the top two bits, which were never both 0.
    wanted = np.where(flags >> 14, 1 << 14 | 1 << 12, 1 << 5 | 1 << 7 | 1 << 11)
    return np.asarray((high & wanted | flags & 1) > 0)


@_convention("Landsat 4 to 7's SR_CLOUD_QA", "cloud qa")
def cloud_qa(flags: NDArray[Any]) -> Mask:
    """Cloud, shadow, and next to cloud."""
    return _any_bit(flags, 1, 2, 3)


@_convention("Fmask's classes", "c?fmask4?")
def fmask(codes: NDArray[Any]) -> Mask:
    """Shadow, cloud and fill."""
    return np.isin(codes, (2, 4, 255))


@_convention("HLS's Fmask bits")
def hls_fmask(flags: NDArray[Any]) -> Mask:
    """Cirrus, cloud, next to cloud, and shadow. Fill has all bits set."""
    return _any_bit(flags, 0, 1, 2, 3)


@_convention("MODIS's state flags", "state ?(qa|1km|500m|250m)|refl state")
def modis_state(flags: NDArray[Any]) -> Mask:
    """Cloudy or mixed, but not "assumed clear"; shadow, much cirrus, and the internal flag."""
    return (_any_bit(flags, 0) ^ _any_bit(flags, 1)) | _any_bit(flags, 2, 9, 10)


@_convention("VIIRS's QF1", "qf1")
def viirs_qf1(flags: NDArray[Any]) -> Mask:
    """Probably or surely cloudy."""
    return _any_bit(flags, 3)


@_convention("Sentinel-2's scene classes (SCL)", "scl")
def scl(codes: NDArray[Any]) -> Mask:
    """No data, defective, shadow, two grades of cloud, and cirrus."""
    return np.isin(codes, (0, 1, 3, 8, 9, 10))


@_convention("Sentinel-2's QA60", "qa60")
def qa60(flags: NDArray[Any]) -> Mask:
    """Opaque cloud and cirrus."""
    return _any_bit(flags, 10, 11)


@_convention("Sentinel-2's MSK_CLASSI", "msk classi(?! snow)", bands=2)
def msk_classi(opaque: NDArray[Any], cirrus: NDArray[Any] | int = 0) -> Mask:
    return np.asarray((opaque != 0) | (cirrus != 0))


@_convention("a cloud probability of over 50 %", "cldprb|cld$|(^|cloud )probability$")
def cloud_probability(percent: NDArray[Any]) -> Mask:
    return np.asarray(percent > 50)


@_convention("Sentinel Hub's CLP of over a half", "clp$")
def clp(probability: NDArray[Any]) -> Mask:
    return np.asarray(probability > 255 / 2)


@_convention("a Cloud Score+ under 0.6", "^cs$|cs cdf")
def cloud_score(clearness: NDArray[Any]) -> Mask:
    return np.asarray(clearness < 0.6)


@_convention("Planet's UDM2", "udm2|^(clear|q1|q2)$", bands=2)
def udm2(clear: NDArray[Any], snow: NDArray[Any] | int = 0) -> Mask:
    return np.asarray((clear == 0) & (snow == 0))


@_convention("a mask that is 0 where there is no data", "data ?mask$")
def datamask(values: NDArray[Any]) -> Mask:
    return np.asarray(values == 0)


@_convention("a mask that is not 0 under cloud", "clm$|udm$")
def mask(values: NDArray[Any]) -> Mask:
    """A user's own, Sentinel Hub's CLM, and Planet's first UDM."""
    return np.asarray(values != 0)


@lru_cache(maxsize=1024)  # The same few band names come with each of thousands of scenes.
def convention_named(*texts: str) -> str:
    """Return the convention that the first of these `sensors.words` to name one names, or ""."""
    for text in texts:
        for name, convention in CONVENTIONS.items():
            if convention.names and re.search(rf"\b({convention.names})\b", text):
                return name
    return ""
