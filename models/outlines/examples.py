"""Turn points, lines and polygons into weighted pixels, and read those pixels' features."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.pixel_grid import grown
from ...options.inputs import Region
from ..vectors import Vectors
from .scene import Recipe, Scene

Pixels = NDArray[np.intp]
"""(n, 2) rows and columns."""

# They bound the time of a fit, which runs again at each click.
_PIXELS_PER_SHAPE, _PIXELS_IN_ALL = 200, 20_000
# Neighbouring pixels repeat each other, so the largest polygon counts as this many clicks.
_HEAVIEST = 5
# Pixels are read in squares of this side, so that a shape across the image is never read whole.
_CELL = 128
_features: Cache[Vectors] = Cache(2000)


@dataclass(frozen=True)
class Example:
    """`features` is (pixels, features). `weight` is that of all its pixels; a click's is 1.

    `click` is the row and column of a single point on the scene that is being mapped.
    """

    label: int
    features: Vectors
    weight: float
    click: tuple[float, float] | None = None


def read_examples(
    scene: Scene, recipe: Recipe, key: Hashable, regions: Sequence[Region], labels: Sequence[int]
) -> list[Example]:
    """Read the examples that show the ground, and say which do not. `key` stands for `recipe`."""
    placed = place_examples(scene, regions)
    keys = [(scene.key, key, pixels.tobytes()) for pixels, _ in placed]
    pixels_of = dict(zip(keys, (pixels for pixels, _ in placed), strict=True))
    found = _features.get_each(keys, lambda new: _read(scene, recipe, [pixels_of[k] for k in new]))
    outside = [n for n, (pixels, _) in enumerate(placed, 1) if not len(pixels)]
    hidden = [n for n, each in enumerate(found, 1) if not len(each) and n not in outside]
    name = scene.dates.after.name
    if regions and len(outside) == len(regions):
        raise LandSiftError(f'No example lies on "{name}"; check their CRS, or choose their image.')
    for numbers, where in ((outside, f'outside "{name}"'), (hidden, "under cloud or on no data")):
        if numbers:
            scene.warn(f"Left out, as they lie {where}: {some_numbers(numbers)}")
    return [
        Example(label, each, weight, _click(region, pixels))
        for label, region, each, (pixels, weight) in zip(
            labels, regions, found, placed, strict=True
        )
        if len(each)
    ]


def place_examples(scene: Scene, regions: Sequence[Region]) -> list[tuple[Pixels, float]]:
    limit = min(max(_PIXELS_IN_ALL // max(len(regions), 1), 9), _PIXELS_PER_SHAPE)
    return [_place(scene, region, limit) for region in regions]


def _click(region: Region, pixels: Pixels) -> tuple[float, float] | None:
    row, column = (pixels.mean(axis=0) + 0.5).tolist()
    return (row, column) if region.geometry["type"] == "Point" else None


def some_numbers(examples: Sequence[int]) -> str:
    listed = ", ".join(map(str, examples[:5])) + (", …" if len(examples) > 5 else "")
    return f"{len(examples)} examples ({listed})"


def _place(scene: Scene, region: Region, limit: int) -> tuple[Pixels, float]:
    """Return some pixels of an example, and its weight."""
    shape, step = scene.grid.place(region) & scene.grid.outline, scene.step
    points, weight = [np.zeros((0, 2))], 0.0
    for part in shapely.get_parts(shapely.get_parts(shape)):
        if part.is_empty:
            continue
        if part.area >= 1:
            points.append(lattice_inside(part, limit))
            weight += (part.area / step**2) ** 0.5 / 5
        elif part.length and not part.area:
            shares = np.linspace(0, 1, min(int(part.length) + 1, limit))
            points.append(shapely.get_coordinates(part.interpolate(shares, normalized=True)))
            weight += (part.length / step) ** 0.5 / 3
        else:  # A click stands for the pixels around it.
            around = step * (np.argwhere(np.ones((3, 3))) - 1)
            points.append(shapely.get_coordinates(part.centroid) + around)
            weight += 1
    pixels = np.floor(np.vstack(points)[:, ::-1]).astype(np.intp)
    pixels = pixels.clip(0, (scene.grid.height - 1, scene.grid.width - 1))
    heaviest = max(_HEAVIEST, shapely.get_num_geometries(shape))
    return pixels[:: 1 + len(pixels) // (10 * limit)], min(max(weight, 1), heaviest)


def lattice_inside(polygon: shapely.Geometry, limit: int) -> NDArray[np.float64]:
    """Return about `limit` pixel centres inside a polygon, evenly spread."""
    left, top, right, bottom = polygon.bounds
    # The second term bounds the lattice around a thin polygon that lies askew.
    gap = int(max((polygon.area / limit) ** 0.5, (polygon.envelope.area / 1e6) ** 0.5, 1))
    x, y = np.meshgrid(
        np.arange(int(left), right, gap) + 0.5, np.arange(int(top), bottom, gap) + 0.5
    )
    points = np.column_stack([x.ravel(), y.ravel()])[shapely.contains_xy(polygon, x, y).ravel()]
    if not len(points):
        return np.asarray(shapely.get_coordinates(polygon.representative_point()))
    return np.asarray(points[np.linspace(0, len(points) - 1, min(len(points), limit), dtype=int)])


def by_cell(
    scene: Scene, examples: Sequence[Pixels]
) -> Iterator[tuple[Window, Pixels, NDArray[np.intp]]]:
    """Yield small windows, the examples' pixels within each, and the example of each pixel."""
    pixels = np.vstack(examples)
    owners = np.repeat(np.arange(len(examples)), [len(each) for each in examples])
    cells, cell_of = np.unique(pixels // _CELL, axis=0, return_inverse=True)
    for number in range(len(cells)):
        scene.progress(number / len(cells))
        some, whose = pixels[cell_of == number], owners[cell_of == number]
        window = Window.from_slices(
            *zip(some.min(0).tolist(), (some.max(0) + 1).tolist(), strict=True)
        )
        yield window, some - some.min(axis=0), whose


def _read(scene: Scene, recipe: Recipe, examples: Sequence[Pixels]) -> list[Vectors]:
    found: dict[int, list[Vectors]] = defaultdict(list)
    for window, pixels, whose in by_cell(scene, examples):
        block = scene.clear_part(scene.area.read(grown(window, scene.halo)))
        evidence = scene.evidence(recipe, block, 1, window)
        rows, columns = (pixels + scene.halo).T
        features, seen = evidence.at(rows, columns), evidence.valid[rows, columns]
        for owner in np.unique(whose).tolist():
            found[owner].append(features[seen & (whose == owner)])
    nothing = [np.zeros((0, 0), np.float32)]
    return [np.vstack(found.get(number, nothing)) for number in range(len(examples))]
