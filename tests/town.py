"""A scene of real tiles with known classes: meadow, forest, and forest made to look burnt."""

import numpy as np
import shapely

from landsift.api import Examples, GridOptions, LabelledRegions, RasterInput, Region, SceneInput
from landsift.tests.helpers import UTM, aerial, outline

SIDE = 128
GRID = GridOptions(SIDE, overlap=0, levels=1)
LAYOUT = ("mmmfff", "mmmfff", "mmmfbb", "mmmffb")


def pixels(burnt=True):
    meadow, forest = aerial()[:, 400:912, 0:384], aerial()[:, 1900:2412, 1780:2164]
    joined = np.dstack([meadow, forest])
    for row, column in places("b") if burnt else ():
        tile = joined[:, row * SIDE : (row + 1) * SIDE, column * SIDE : (column + 1) * SIDE]
        tile[:] = (tile.mean(axis=0) / 255) ** 3 * np.array([200, 170, 150])[:, None, None]
    return joined


def places(letter):
    return [(r, c) for r, row in enumerate(LAYOUT) for c, mark in enumerate(row) if mark == letter]


def square(row, column):
    return outline((column * SIDE, row * SIDE, SIDE, SIDE))


def examples(**cells):
    """Take a (row, column) for each class name."""
    points = (square(*cell).centroid for cell in cells.values())
    regions = tuple(Region(shapely.geometry.mapping(point), UTM) for point in points)
    return Examples(LabelledRegions(regions, tuple(cells)))


def scene(path, **options):
    return SceneInput(RasterInput(str(path)), **{"grid": GRID, **options})


def by_cell(found, values=None):
    """Return {(row, column): class name}, or the tile's entry in `values`."""
    left, top = square(0, 0).bounds[0], square(0, 0).bounds[3]
    values = values or [found.classes[label].name for label in found.labels]
    cells = [(round((top - y) / 64), round((x - left) / 64)) for (x, y), *_ in found.corners]
    return dict(zip(cells, values, strict=True))


def letters(found, **names):
    """Draw the map as `LAYOUT` is drawn, with a letter for each class name and ? for the rest."""
    mapped, marks = by_cell(found), {name: letter for letter, name in names.items()}
    return tuple("".join(marks.get(mapped.get((r, c)), "?") for c in range(6)) for r in range(4))
