"""Which sites can talk to each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from ...errors import LandSiftError
from ...imagery.coordinates import project
from ...options.federated import GraphOptions
from ...options.inputs import LabelledRegions
from ...options.results import LinkGraph

_EARTH_KM = 6371
_WGS84 = "EPSG:4326"


@dataclass(frozen=True)
class Graph:
    """A connected graph. `linked` is symmetric, and false on its diagonal."""

    places: NDArray[np.float64]
    linked: NDArray[np.bool_]
    crs: str | None = None

    def summary(self) -> LinkGraph:
        return LinkGraph(self.places.tolist(), np.argwhere(np.triu(self.linked)).tolist(), self.crs)


def make_graph(names: Sequence[str], options: GraphOptions, rng: np.random.Generator) -> Graph:
    count = len(names)
    if options.places:
        return _from_places(names, options.places, options.range_km)
    if options.topology == "geometric":
        places = rng.random((count, 2))
        gaps = cdist(places, places)
        # Above the radius at which such graphs are mostly connected, and never below this one's.
        radius = max(np.sqrt(2 * np.log(count) / (np.pi * count)) * 1.3, _connecting(gaps))
        return Graph(places, _within(gaps, radius))
    angles = 2 * np.pi * np.arange(count) / count
    steps = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    linked = _within(np.minimum(steps, count - steps), 1 if options.topology == "ring" else count)
    return Graph(np.column_stack([np.cos(angles), np.sin(angles)]), linked)


def _from_places(names: Sequence[str], sites: LabelledRegions, range_km: float | None) -> Graph:
    regions = [sites.regions[number] for number in _matched(names, sites.labels)]
    shapes = [project(region, _WGS84) for region in regions]
    if not all(region.crs for region in regions) or any(shape.is_empty for shape in shapes):
        raise LandSiftError("The sites' points are not on the Earth; check the layer's CRS.")
    places = np.array([shape.centroid.coords[0][:2] for shape in shapes])
    east, north = np.radians(places.T)
    spots = np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    gaps = 2 * _EARTH_KM * np.arcsin((cdist(spots, spots) / 2).clip(max=1))
    needed = _connecting(gaps)
    linked = _within(gaps, needed if range_km is None else range_km)
    count, groups = connected_components(linked)
    if count > 1:
        apart = [n for n, g in zip(names, groups, strict=True) if g != np.bincount(groups).argmax()]
        raise LandSiftError(
            f"Within {range_km:,g} km, the others cannot reach {', '.join(apart)}; "
            f"choose a range of at least {np.ceil(needed):,.0f} km, or leave them out."
        )
    return Graph(places, linked, _WGS84)


def _matched(names: Sequence[str], labels: Sequence[str]) -> list[int]:
    if not any(labels):
        if len(labels) != len(names):
            raise LandSiftError(
                f"There are {len(labels)} points for {len(names)} sites; give one for each."
            )
        return list(range(len(names)))
    numbers = []
    for name in names:
        spellings = (name.casefold(), Path(name).stem.casefold())
        found = [n for n, label in enumerate(labels) if label.casefold() in spellings]
        if len(found) != 1:
            raise LandSiftError(f'{len(found)} points are named "{name}"; give it exactly one.')
        numbers += found
    return numbers


def _connecting(gaps: NDArray[np.float64]) -> float:
    """Return the least range that connects all. SciPy would take a gap of zero for no link."""
    return float(minimum_spanning_tree(gaps + 1e-6).max())


def _within(gaps: NDArray[np.float64], reach: float) -> NDArray[np.bool_]:
    return np.asarray((gaps <= reach) & ~np.eye(len(gaps), dtype=bool))
