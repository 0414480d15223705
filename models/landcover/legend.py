"""What the codes of a map mean."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageColor

from ...errors import LandSiftError
from ...imagery.classes import MAX_CODE, stored_classes
from ...options.landcover import LEGENDS
from ...options.results import MapClass
from ..colours import distinct_colour
from ..tables import read_table

DATA = Path(__file__).with_name("data")
_COLUMNS = {
    "code": ("code", "value", "id"),
    "name": ("name", "label", "class"),
    "colour": ("colour", "color"),
    "type": ("type",),
}


@dataclass(frozen=True)
class Entry:
    """`type` links a class to its rules. Any field may be empty."""

    name: str
    colour: str
    type: str


@dataclass(frozen=True)
class Legend:
    name: str
    entries: dict[int, Entry]

    def type_of(self, code: int) -> str:
        return self.entries[code].type if code in self.entries else ""

    def classes(self, codes: Iterable[int], map_path: str) -> tuple[MapClass, ...]:
        """Name and colour these codes: by the legend, else by the map's file, else somehow."""
        stored, classes = stored_classes(map_path), []
        for code in codes:
            entry, (name, colour) = self.entries.get(code, _BLANK), stored.get(code, ("", ""))
            name, colour = entry.name or name or f"Class {code}", entry.colour or colour
            classes.append(MapClass(code, name, colour or distinct_colour(code)))
        return tuple(classes)


_BLANK = Entry("", "", "")
NO_LEGEND = Legend("none", {})


def load_legend(choice: str) -> Legend:
    if choice.lower() == NO_LEGEND.name:
        return NO_LEGEND
    path = DATA / f"{choice.lower()}.csv" if choice.lower() in LEGENDS else Path(choice)
    if not path.exists():
        raise LandSiftError(
            f'There is no legend "{choice}"; choose {", ".join(LEGENDS)} or a table file.'
        )
    entries: dict[int, Entry] = {}
    for line, row in read_table(path, _COLUMNS, required=("code", "name")):
        where = f'Line {line} of "{path}"'
        number = re.fullmatch(r"(\d+)([.,]0+)?", row["code"])
        if not number or (code := int(number[1])) > MAX_CODE:
            raise LandSiftError(f'{where} has the code "{row["code"]}"; give a whole number.')
        if code in entries:
            raise LandSiftError(f"{where} repeats the code {code}; list each code once.")
        entries[code] = Entry(row["name"], _colour(row["colour"], where), row["type"].lower())
    if not entries:
        raise LandSiftError(f'"{path}" lists no class; add a line for each code.')
    return Legend(path.stem, entries)


def _colour(text: str, where: str) -> str:
    try:
        spelt = f"#{text}" if re.fullmatch(r"[0-9a-fA-F]{6}", text) else text
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(spelt)) if text else ""
    except ValueError as error:
        raise LandSiftError(f'{where} has the colour "{text}"; write it as #rrggbb.') from error
