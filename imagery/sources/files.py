"""Describe a stack, band files or tiles: what each band is, and how it is scaled."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..raster import Band, Raster
from ..sensors import RADAR, ROLES, Label, all_words, recognise, role_named, usual_order
from ..validity import CONVENTIONS
from .headers import Header
from .masks import is_surely_fmask, quality_roles, resolved
from .radiometry import RADAR_UNITS, in_decibels, scaled
from .tiles import read_headers

SENSOR_TAG = "LANDSIFT_SENSOR"
# Heat maps get saved beside the imagery, and must not be taken for it.
HEATMAP_TAG, HEATMAP = "LANDSIFT_HEATMAP", "heat map"
LEFT_OUT = "-"
_UNIT = re.compile(rf"[-_ ]({'|'.join(RADAR_UNITS)})$", re.IGNORECASE)


def describe_files(files: Sequence[RasterInput], given: Sequence[str] = ()) -> Raster:
    """Describe every band of the files. `given` are the user's roles for them, in order."""
    headers = read_headers(files)
    bands = [band for header in headers for band in header.bands]
    labels = [label for header in headers for label in header.labels]
    roles = [role for header in headers for role in _auxiliary(header)]
    places = [place for place, role in enumerate(roles) if not role]
    found, sensor = recognise([labels[place] for place in places]) if places else ([], None)
    for place, role in zip(places, found, strict=True):
        roles[place] = role
    notes, is_guessed = [], False
    if len(bands[0].tiles) > 1:
        notes.append(f"joined with the other tiles, {len(bands[0].tiles)} in all")
    if given:
        roles = _checked(given, len(bands), bands[0].name)
    else:
        if len(places) > len(ROLES) and not roles[-1] and _may_be_fmask(labels[-1], bands[-1]):
            roles[-1] = "fmask"
        if (order := usual_order(roles.count(""))) and not any(found):
            usual, is_guessed = iter(order), True
            roles = [role or next(usual) for role in roles]
    bands = [resolved(replace(band, role=role)) for band, role in zip(bands, roles, strict=True)]
    tags = {key: value for header in headers for key, value in header.tags.items()}
    name = tags.get(SENSOR_TAG, sensor.name if sensor else "")
    raster = replace(
        Raster.of(bands),
        masks=tuple(band for band in bands if band.role in CONVENTIONS),
        sensor=HEATMAP if HEATMAP_TAG in tags else name,
        roles_guessed=is_guessed,
    ).noting(*notes)
    units = [unit[1].lower() for word in given if (unit := _UNIT.search(word))]
    return in_decibels(scaled(raster, sensor), all_words(labels), units)


def _auxiliary(header: Header) -> list[str]:
    """Return the role of each band that is no measurement, and "" for the others."""
    roles = quality_roles(header)
    # Of four bands, the one tagged alpha may be near infrared.
    is_alpha = [band.colour == "alpha" and len(roles) != 4 for band in header.bands]
    is_mask_file = roles[0] and CONVENTIONS[roles[0]].bands > 1
    return [
        ""
        if label.role and not is_mask_file
        else role or (LEFT_OUT if alpha or is_mask_file else "")
        for role, alpha, label in zip(roles, is_alpha, header.labels, strict=True)
    ]


def _may_be_fmask(label: Label, band: Band) -> bool:
    return bool(re.fullmatch(r"(band ?\d+)?", label.texts[0])) and is_surely_fmask(band)


def _checked(given: Sequence[str], count: int, name: str) -> list[str]:
    typed = [_UNIT.sub("", word.strip().lower()).replace("skip", LEFT_OUT) for word in given]
    roles = [role_named(word) or word for word in typed]
    for role in roles:
        if role not in (known := (*ROLES, *RADAR, *CONVENTIONS, LEFT_OUT)):
            raise LandSiftError(f'"{role}" is not a band role; use {", ".join(known[:-1])} or "-".')
        if role in (*ROLES, *RADAR) and roles.count(role) > 1:
            raise LandSiftError(f'The role "{role}" is given twice; give it to one band.')
    if len(roles) > count:
        raise LandSiftError(f'"{name}" has {count} bands, not {len(roles)}; give one role each.')
    return roles + [LEFT_OUT] * (count - len(roles))
