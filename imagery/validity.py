"""Which values show the ground: nodata, undeclared fill, and the conventions of quality bands."""

from __future__ import annotations

import re
from collections.abc import Callable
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
    fill = zero.any(axis=0) if values.dtype == np.uint8 else zero.all(axis=0)
    if values.dtype.kind != "u":
        fill |= (values <= USUAL_FILL).any(axis=0)
    return np.asarray(fill)


CONVENTIONS: dict[str, Callable[[NDArray[Any]], Mask]] = {}
"""By a quality band's name: where its values hide the ground. Snow is ground."""


def _convention(hides: Callable[[NDArray[Any]], Mask]) -> Callable[[NDArray[Any]], Mask]:
    CONVENTIONS[hides.__name__] = hides
    return hides


@_convention
def qa_pixel(flags: NDArray[Any]) -> Mask:
    """Landsat Collection 2. Bits 0 to 4 are fill, dilated cloud, cirrus, cloud and shadow."""
    return flags.astype(np.uint16) & 0b11111 > 0


@_convention
def bqa(values: NDArray[Any]) -> Mask:
    """Older Landsat: fill, and the pairs of bits for a sure cloud, shadow or cirrus."""
    flags = values.astype(np.uint16)
    high = flags & (flags >> 1)
    # Before Collection 1, cloud had the top two bits, which were never both 0.
    wanted = np.where(flags >> 14, 1 << 14 | 1 << 12, 1 << 5 | 1 << 7 | 1 << 11)
    return np.asarray((high & wanted | flags & 1) > 0)


@_convention
def scl(codes: NDArray[Any]) -> Mask:
    """Sentinel-2's scene classes: no data, defective, shadow, two grades of cloud, and cirrus."""
    return np.isin(codes, (0, 1, 3, 8, 9, 10))


@_convention
def fmask(codes: NDArray[Any]) -> Mask:
    """Fmask's classes: shadow, cloud and fill."""
    return np.isin(codes, (2, 4, 255))


@_convention
def mask(values: NDArray[Any]) -> Mask:
    """A user's own mask."""
    return np.asarray(values != 0)


def convention_named(label: str) -> str:
    """Return the convention that the name of a band or a file mentions, or ""."""
    names = "|".join(name for name in CONVENTIONS if name != "mask")
    found = re.search(rf"(?<![a-z])({names})(?![a-z])", label.lower())
    return found[1] if found else ""
