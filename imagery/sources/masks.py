"""Find the quality bands of a file, and the convention by which each is read."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..datasets import coarse_look
from ..raster import Band
from ..sensors import words
from ..validity import CONVENTIONS, convention_named
from .headers import Header
from .tiles import read_headers

_FMASK_CODES = (0, 1, 2, 3, 4, 255)
# Homemade masks tell at most thick cloud, thin cloud and shadow apart, and may mark fill.
_PLAIN_CODES = (0, 1, 2, 3, 255)


def quality_roles(header: Header) -> list[str]:
    """Return the convention that each band's name gives, or "". Some span a file's first bands."""
    roles = [convention_named(*label.texts) for label in header.labels]
    of_file = convention_named(words(header.labels[0].stem))
    if not any(roles) and of_file and CONVENTIONS[of_file].bands > 1:
        roles[0] = of_file
    for place, role in enumerate(roles[:-1]):
        follows = header.labels[place + 1].texts[0]
        if role and role not in roles[:place] and CONVENTIONS[role].bands > 1:
            roles[place + 1] = roles[place + 1] or (role if follows in ("", "snow") else "")
    return roles


def resolved(band: Band) -> Band:
    """HLS calls its bit field Fmask too."""
    if band.role == "fmask" and ("hls" in words(band.name).split() or not holds_fmask(band)):
        return replace(band, role="hls_fmask")
    return band


def holds_fmask(band: Band) -> bool:
    return bool(np.isin(_values(band), _FMASK_CODES).all())


def is_surely_fmask(band: Band) -> bool:
    """A band of 0 and 255 alone may as well be transparency, which means the opposite."""
    return holds_fmask(band) and _values(band).tolist() not in ([255], [0, 255])


def describe_mask(file: RasterInput) -> list[Band]:
    """Return the bands of a mask file that tell where the ground is hidden."""
    headers, convention = read_headers([file]), words(file.convention).replace(" ", "_")
    bands = [band for header in headers for band in header.bands]
    roles = [role for header in headers for role in quality_roles(header)]
    if convention and convention not in CONVENTIONS:
        raise LandSiftError(
            f'There is no mask type "{file.convention}"; choose one of {", ".join(CONVENTIONS)}.'
        )
    if convention and convention not in roles:
        roles = [convention] * CONVENTIONS[convention].bands
    if masks := [replace(b, role=role) for b, role in zip(bands, roles, strict=False) if role]:
        return [resolved(mask) for mask in masks if convention in ("", mask.role)]
    values, opaque = _values(bands[0]), [band for band in bands if band.colour != "alpha"]
    if len(opaque) > 1 or not (np.count_nonzero(values) < 2 or np.isin(values, _PLAIN_CODES).all()):
        shown = ", ".join(f"{value:g}" for value in values[:6].tolist())
        held = f"{len(opaque)} bands" if len(opaque) > 1 else f"the values {shown}"
        raise LandSiftError(
            f'The mask "{bands[0].name}" has {held}, and its name does not say what they mean; '
            f"give its type, one of {', '.join(CONVENTIONS)}."
        )
    return [replace(bands[0], role="mask")]


def _values(band: Band) -> np.ndarray:
    return np.unique(coarse_look(band.path, band.number, 128))
