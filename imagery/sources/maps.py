"""Describe a map or a surface: the one band that is meant, and the names of its classes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...errors import LandSiftError
from ...options.encoder import RGB
from ...options.inputs import RasterInput
from ...options.results import MapClass
from ..classes import CLASS_TAG
from ..datasets import open_raster
from ..raster import Band, Raster
from ..sensors import words
from ..xml_tree import elements
from .containers import read_text
from .tiles import read_headers

# The band of classes in Dynamic World, ESA CCI, WorldCover, Copernicus's and MODIS's maps.
_CLASS_BAND = re.compile(r"label|lccs class|map|(discrete )?classification|land ?cover|lc type1")
_COLOUR_BAND = re.compile(r"(vis )?(red|green|blue)|band \d")
# GDAL's numbers for the usage of a column of an attribute table.
_NAME_COLUMN, _VALUE_COLUMN, _COLOUR_COLUMNS = "2", "5", ("6", "7", "8")


def describe_map(file: RasterInput) -> Raster:
    """Return one band of codes, or the three of a picture."""
    bands = _bands(file)
    is_picture = [(band.colour, band.dtype) for band in bands] == [(c, "uint8") for c in RGB]
    if (
        is_picture
        and not file.variable
        and all(_COLOUR_BAND.fullmatch(words(b.title)) for b in bands)
    ):
        return Raster.of(bands)
    band = _meant(bands, file.variable)
    classes = {entry.code: entry for entry in _stored_classes(band)}
    for shown in file.classes:
        # QGIS labels the entries of a palette with their codes, which are no names.
        stored = classes[shown.code].name if shown.code in classes else ""
        is_named = shown.name not in ("", str(shown.code))
        classes[shown.code] = shown if is_named else replace(shown, name=stored)
    raster = replace(Raster.of([band]), classes=tuple(classes.values()))
    return raster.noting(f"using {band.title}") if bands[1:] else raster


def describe_surface(file: RasterInput) -> Raster:
    """Return the first band, such as a DEM's, of a file or of the mosaic of its tiles."""
    first, *others = _bands(file)
    raster = Raster.of([first])
    return (
        raster.noting(f"using {first.title}, the first of {1 + len(others)} bands")
        if others
        else raster
    )


def _bands(file: RasterInput) -> list[Band]:
    return [b for header in read_headers([file]) for b in header.bands if b.colour != "alpha"]


def _meant(bands: Sequence[Band], variable: str) -> Band:
    wanted, named = words(variable), [(words(band.title), band) for band in bands]
    if wanted.isdecimal() and 0 < int(wanted) <= len(bands):
        return bands[int(wanted) - 1]
    if wanted:
        found = [band for name, band in named if name == wanted]
        found = found or [band for name, band in named if f" {wanted} " in f" {name} "]
    else:
        found = [band for name, band in named if not bands[1:] or _CLASS_BAND.fullmatch(name)]
    if len(found) != 1:
        titles = [f"{number}: {band.title}" for number, band in enumerate(bands, 1)]
        shown = ", ".join(titles if len(titles) < 9 else [*titles[:4], "...", *titles[-4:]])
        raise LandSiftError(
            f'"{bands[0].name}" has the bands {shown}; choose a map of classes, '
            "and give the band to read by its number or name (MAP_BAND)."
        )
    return found[0]


def _stored_classes(band: Band) -> Iterator[MapClass]:
    """Yield the name and colour, either possibly empty, that a file gives each code."""
    colours: dict[int, str] = {}
    with open_raster(band.path) as dataset, suppress(ValueError):  # It may have no palette.
        tags = dataset.tags(band.number)
        colours = {code: _hex(colour) for code, colour in dataset.colormap(band.number).items()}
    # NetCDF's way, and our own.
    codes, meanings = (
        re.findall(r"-?\d+", tags.get("flag_values", "")),
        tags.get("flag_meanings", ""),
    )
    modulus = 256 if band.dtype == "uint8" else 2**32  # Bytes are stored there with a sign.
    names = {
        int(c) % modulus: m.replace("_", " ") for c, m in zip(codes, meanings.split(), strict=False)
    }
    with suppress(LandSiftError, ValueError):  # rasterio does not read GDAL's tables of classes.
        for entry in _sidecar_classes(read_text(f"{band.path}.aux.xml")):
            names[entry.code] = entry.name
            colours[entry.code] = entry.colour or colours.get(entry.code, "")
    for code in sorted({*colours, *names}):
        name = tags.get(f"{CLASS_TAG}{code}", names.get(code, ""))
        yield MapClass(code, name, colours.get(code, ""))


def _sidecar_classes(text: str) -> Iterator[MapClass]:
    """Yield the category names of an .aux.xml file, and then the rows of its attribute table."""
    found = elements(text)
    for code, category in enumerate(each for each in found if each.tag == "Category"):
        yield MapClass(code, category.text or "", "")
    fields = [each for each in found if each.tag == "FieldDefn"]
    usages = [
        _VALUE_COLUMN if field.findtext("Name", "").lower() == "value" else field.findtext("Usage")
        for field in fields
    ]
    texts = [number for number, field in enumerate(fields) if field.findtext("Type") == "2"]
    for row in (each for each in found if each.tag == "Row" and texts):
        cells = [cell.text or "" for cell in row]
        by_usage = dict(zip(usages, cells, strict=True))
        colour = [int(float(by_usage[usage])) for usage in _COLOUR_COLUMNS if usage in by_usage]
        code = int(float(by_usage.get(_VALUE_COLUMN, row.get("index", "0"))))
        name = by_usage.get(_NAME_COLUMN, cells[texts[0]])
        yield MapClass(code, name, _hex(colour) if len(colour) == 3 else "")


def _hex(colour: Sequence[int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
