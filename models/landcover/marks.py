"""Points and polygons to which the user gave a class: corrections, or samples to learn from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS
from ...imagery.pixel_grid import box_of
from ...imagery.shapes import Polygons
from ...options.inputs import LabelledRegions
from ...options.landcover import MAX_CLASSES
from ...options.results import MapClass
from ...progress import Progress, counted
from .block import Block, pixels_at
from .classifier import Examples
from .legend import NO_DATA, NO_LEGEND, Entry, Legend
from .polygon_map import classes_of_labels
from .study_area import Layers, StudyArea

# The pixels of one patch are one observation. At full weight, a single odd patch took back half
# of Raleigh's changes; at 25 pixels, a quarter.
_SAMPLES_PER_MARK = 5


@dataclass(frozen=True)
class Marks:
    """`classes` are those that the job had, and any that the marks add, in the order of codes.

    `examples` are pixels of the image "after" under the marks, and `counts` the marks by code.
    """

    classes: tuple[MapClass, ...]
    examples: Examples
    counts: Counter[int]

    def beside(self, samples: Examples) -> Examples:
        """Return the examples to add to `samples`. For a class that those teach, they are few."""
        limits = {code: _SAMPLES_PER_MARK * self.counts[code] for code in samples.counts}
        return self.examples.thinned(limits)


def add_marks(
    area: StudyArea,
    name: str,
    given: LabelledRegions,
    classes: Sequence[MapClass],
    progress: Progress,
    legend: Legend = NO_LEGEND,
    point_radius: int = 0,
) -> Marks:
    """Add the marks to the area's blocks as the map `name`. A label is a code or a class name.

    A point, or a polygon that holds no pixel's centre, marks the pixel that it lies in and
    `point_radius` more on each side.
    """
    known = {entry.code: entry for entry in classes}
    entries = {c: entry for c, entry in legend.entries.items() if entry.type != NO_DATA}
    entries |= {entry.code: Entry(entry.name, (entry.colour,), "") for entry in classes}
    # On a map, a class that is added later must not take the code of one added before it.
    labels = [*dict.fromkeys(given.labels)] if known else sorted({*given.labels}, key=str.casefold)
    by_label = classes_of_labels(labels, listed := Legend("", entries))
    added = {c.code: listed.describe(c) for c in by_label.values() if c.code not in known}
    if len(known) + len(added) > MAX_CLASSES:
        raise LandSiftError(
            f"The {name} add {len(added)} classes, which makes over {MAX_CLASSES}; "
            "choose the field that holds their class."
        )
    if known and added:
        names = ", ".join(f'"{entry.name}" ({code})' for code, entry in added.items())
        progress(0, f"The {name} add classes that the map lacks: {names}")

    regions = counted(given.regions, len(given.regions), f"{name} placed", progress)
    shapes = np.array([_on_pixels(area.grid.place(region), point_radius) for region in regions])
    codes = np.array([by_label[label].code for label in given.labels], np.int32)
    if not (is_inside := shapely.intersects(shapes, area.grid.outline)).any():
        raise LandSiftError(f"None of the {name} lies where the inputs overlap; check their CRS.")
    if outside := np.count_nonzero(~is_inside):
        progress(0, f"{outside:,} of the {name} lie outside the inputs, and are left out")
    area.add_polygons(name, Polygons(shapes, codes))
    every_class = sorted((known | added).values(), key=lambda entry: entry.code)
    examples = _examples(area, name, shapely.STRtree(shapes))
    return Marks(tuple(every_class), examples, Counter(codes[is_inside].tolist()))


def _on_pixels(shape: shapely.Geometry, radius: int) -> shapely.Geometry:
    if shape.is_empty or shape.area >= 2 or (shape.length and not shape.area):
        return shape
    places = shape if not shape.area else shape.representative_point()
    x, y = np.floor(shapely.get_coordinates(places)).T
    boxes = shapely.box(x - radius, y - radius, x + radius + 1, y + radius + 1)
    return shapely.union_all([*boxes, shape] if shape.area else boxes)


def _examples(area: StudyArea, name: str, tree: shapely.STRtree) -> Examples:
    """Read every block with a mark, since the area's sample would miss most of them."""

    def compute(block: Block) -> Layers:
        spectra = block.images["after"]
        labels = np.where(spectra.valid, block.maps[name], NO_CLASS)
        return {"labels": labels, "values": spectra.values}

    windows = [window for window in area.grid.blocks() if len(tree.query(box_of(window)))]
    parts = (
        (pixels_at(layers["values"], marked), layers["labels"].ravel()[marked])
        for _, layers in area.stream(compute, 0, windows)
        for marked in [np.flatnonzero(layers["labels"] != NO_CLASS)]
    )
    return Examples.of_marks(parts)
