"""Find a map's legend from the map itself, and read the map by its legend."""

from __future__ import annotations

import re

import numpy as np

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS, ClassReader, MapReader, common_colours, match_colours
from ...imagery.raster import Raster
from ...options.landcover import AUTO_LEGEND, PUBLISHED_LEGENDS
from ...progress import Progress
from .legend import NO_DATA, Entry, Legend, load_legend, published_legends

# The first that matches counts. Mixtures and bare ground match the empty type, and have no rules.
_TYPE_NAMES = {
    NO_DATA: r"^(no ?data|unclassified|background|not observed|clouds?)$",
    "": r"mosaic|mixed(?! for)|shrub|scrub|sparse|bare|snow|\bice|green|mangrove|space|^non?\b",
    "wetland": r"wetland|marsh|swamp|flooded|湿地",
    "water": r"water|lake|river|ocean|\bsea\b|水",
    "artificial": r"urban|built|developed|artificial|settlement|impervious|town|人造",
    "cultivated": r"crop|cultivat|agricultur|arable|耕",
    "forest": r"forest|\btrees?\b|wood|森林",
    "grass": r"grass|pasture|herbaceous|草",
}
# The edges of classes, labels and lines take up the rest of a rendered map.
_MIN_MATCHED = 0.8


def choose_legend(choice: str, raster: Raster, progress: Progress) -> Legend:
    if choice.lower() != AUTO_LEGEND:
        return load_legend(choice)
    legend = _by_colours(raster) or _by_names(raster)
    if legend.is_own:
        types = [f"{e.name} ({e.type})" for e in legend.entries.values() if e.type]
        progress(0, f"The legend is the map's own; types by name: {', '.join(types) or 'none'}")
    else:
        progress(0, f'The legend is "{legend.name}"')
    return legend


def map_reader(legend: Legend, raster: Raster) -> ClassReader:
    """A paletted file is a picture too, if its colours are the legend's and its codes are not."""
    colours = legend.codes_by_colour
    if len(raster.bands) > 1 and colours and (share := _matched(raster, legend)) < _MIN_MATCHED:
        raise LandSiftError(
            f'"{raster.name}" is a colour picture, of which the legend "{legend.name}" explains '
            f"{share:.0%}; choose the legend whose colours it has, or a map of codes."
        )
    if len(raster.bands) > 1 or _is_indexed_picture(raster, legend):
        return ClassReader(raster, True, colours=colours)
    is_listed = bool(legend.entries) and not legend.is_own
    zero_is_class = 0 in legend.entries if is_listed or 0 in legend.entries else None
    return MapReader(raster, zero_is_class, legend.no_data)


def _matched(raster: Raster, legend: Legend) -> float:
    seen = common_colours(raster)
    return (
        float(np.mean(match_colours(seen, legend.codes_by_colour) != NO_CLASS)) if seen.size else 0
    )


def _is_indexed_picture(raster: Raster, legend: Legend) -> bool:
    if raster.bands[0].colour != "palette" or legend.is_own or not legend.codes_by_colour:
        return False
    palette = {entry.code: entry.colour for entry in raster.classes}
    codes = np.unique(ClassReader(raster, True).look()).tolist()
    fits = [
        palette.get(code) in legend.entries[code].colours
        for code in codes
        if code in legend.entries
    ]
    return not any(fits) and _matched(raster, legend) > _MIN_MATCHED


def _by_colours(raster: Raster) -> Legend | None:
    legends, own = published_legends().values(), {c.code: c.colour for c in raster.classes}
    if len(raster.bands) > 1:
        return max(legends, key=lambda legend: _matched(raster, legend))
    for legend in legends:
        if all(
            own.get(code) in entry.colours
            for code, entry in legend.entries.items()
            if entry.colours
        ):
            return legend
    return None


def _by_names(raster: Raster) -> Legend:
    """A map that names no class, or names them as GlobeLand30 might, is taken for that."""
    default = published_legends()[PUBLISHED_LEGENDS[0]]
    entries = {
        entry.code: Entry(entry.name, (entry.colour,) if entry.colour else (), _type(entry.name))
        for entry in raster.classes
        if not re.fullmatch(r"(class ?)?[\d.]*", entry.name.lower())
    }
    if all(
        entry.type == NO_DATA
        or (code in default.entries and entry.type in ("", default.type_of(code)))
        for code, entry in entries.items()
    ):
        return default
    return Legend("the map's own", entries, is_own=True)


def _type(name: str) -> str:
    text = re.sub(r"^[\W\d]+", "", name.lower()).replace("evergreen", "")
    return next((kind for kind, names in _TYPE_NAMES.items() if re.search(names, text)), "")
