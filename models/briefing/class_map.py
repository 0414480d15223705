"""What a briefing asks of a class map, be it pixels or features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from ...imagery.pixel_grid import PixelGrid
from ...options.provenance import Provenance
from .classes import Classes
from .ground import DEGREES, Ground, Numbers, Places
from .zones import Sums, Zones

HECTARES, KILOMETRES, COUNT, PEOPLE = "ha", "km", "count", "people"
NOT_DRAWN = 255


@dataclass(frozen=True, eq=False)
class Tally:
    """How much of one layer lies in each class and zone, in one of the units above.

    `density_unit` is the area that the layer's people were given per, if it was not a cell.
    """

    layer: str
    unit: str
    sums: Sums
    density_unit: str = ""


class ClassMap(Protocol):
    """Places and shapes are in the projection of `ground`.

    Attributes:
        footprint: The ground that was mapped, seen or not.
        detail: The size in metres of the finest thing that it tells apart.
        codes: The position in `classes` of each code or label that the map's file holds.
        is_counted: Whether it is told in features, and not in hectares.
        knows_footprint: Whether it tells how far it reaches. If not, that is its features' hull.
        knows_unobserved: Whether it tells which ground was not seen.
    """

    name: str
    ground: Ground
    classes: Classes
    provenance: Provenance
    footprint: shapely.Geometry
    detail: float
    codes: dict[str, int]
    is_counted: bool
    knows_footprint: bool
    knows_unobserved: bool

    def measure(self, zones: Zones) -> list[Tally]:
        """Return its own amounts. The page goes by the first."""

    def classes_at(self, places: Places) -> Numbers:
        """Return the position in `classes` of what it shows at each place."""

    def draw(self, grid: PixelGrid) -> NDArray[np.uint8]:
        """Return (rows, columns) positions in `classes`, or `NOT_DRAWN`."""


def recorded_footprint(provenance: Provenance, ground: Ground) -> shapely.Geometry | None:
    shape = shapely.from_wkt(provenance.footprint or None, on_invalid="ignore")
    if shape is None or not shape.area:
        return None
    return ground.place(np.array([shape]), DEGREES, "The map's provenance")[0]
