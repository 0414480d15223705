"""Tell a population density from a count, by what its file says of itself."""

from __future__ import annotations

import re

from ...errors import LandSiftError
from ...imagery.datasets import open_raster
from ...imagery.raster import Raster
from ...imagery.sensors import words

SQUARE_METRES = {"km²": 1e6, "hectare": 1e4, "square mile": 2_589_988.11, "acre": 4046.86, "m²": 1}
_PER_CELL = ""


def _squared(length: str) -> str:
    return rf"per ((sq|square) ?({length})|({length}) ?(2|sq|squared))|({length}) minus 2"


# The first that matches counts. Hectares also go by WorldPop's "pph", and cells by its "ppp".
_UNITS = {
    "km²": _squared("km|kilomet(er|re)s?"),
    "square mile": _squared("mi|miles?"),
    "m²": _squared("m|met(er|re)s?"),
    "hectare": "per (ha|hectare)|ha minus 1|pph",
    "acre": "per acre",
    _PER_CELL: "per (grid )?(cell|pixel)|ppp",
}
# WorldPop's and GPW's densities are per km².
_KNOWN_PRODUCT = re.compile(
    r"\b(pd (19|20)\d\d|gpw v\d+ (une atotpopbt dens|population density))\b"
)
_DENSITY = re.compile(r"densit|dichte|densidad|密度|\b(pop)?dens\b|\bpopden\b|\bpd\b")
_UNIT_TAGS = {"unit", "units", "unittype"}
# Longer texts, such as an abstract or a history, also speak of the other products of a series.
_TITLE_TAGS = {"long name", "standard name", "title", "description", "tifftag imagedescription"}


def density_unit(raster: Raster) -> str:
    """Return the key of `SQUARE_METRES` that the people are given per, or "" for per cell."""
    band = raster.bands[0].tiles[0] if raster.bands[0].tiles else raster.bands[0]
    with open_raster(band.path) as dataset:
        tags = [*dataset.tags(band.number).items(), *dataset.tags().items()]
        units = [dataset.units[band.number - 1] or ""]
    named = [(words(key.removeprefix("NC_GLOBAL#")), text) for key, text in tags]
    units += [text for key, text in named if key in _UNIT_TAGS]
    titles = [band.title, band.name, *(text for key, text in named if key in _TITLE_TAGS)]
    texts = [*map(_spelt_out, units + titles)]
    for text in texts:
        for unit, pattern in _UNITS.items():
            if re.search(rf"\b({pattern})\b", text):
                return unit
    if any(map(_KNOWN_PRODUCT.search, texts)):
        return "km²"
    if any(map(_DENSITY.search, texts)):
        raise LandSiftError(
            f'"{raster.name}" seems to be a population density, but names no unit; '
            'add "per km2", "per ha" or "per cell" to its file name, whichever is true.'
        )
    return _PER_CELL


def _spelt_out(text: str) -> str:
    """Turn "people/km²" into "people per km2", and "km^-2" into "km minus 2"."""
    text = text.lower().replace("²", "2").replace("¹", "1").replace("/", " per ")
    return words(re.sub(r"(?<![a-z0-9])(km|m|ha)(\^|\*\*)?[-⁻]([12])\b", r"\1 minus \3", text))
