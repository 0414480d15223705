"""Which tiles stand for a labelled point or polygon."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ...errors import LandSiftError
from ...imagery.raster import Raster
from ...imagery.tile_grid import tile_around
from ...options.inputs import LabelledRegions, Region
from ..index.placement import Placement
from .rasters import TiledRaster

# One careless polygon must not outweigh all other examples, or take minutes to encode.
_TILES_PER_POLYGON = 100


@dataclass(frozen=True)
class LabelledWindow:
    """One tile of an example, as (left, top, width, height) in a raster's pixels.

    `title` names the feature or image in messages. All tiles of one feature share it.
    """

    raster: Raster
    window: tuple[int, int, int, int]
    name: str
    title: str


def place_windows(
    places: LabelledRegions, sources: Sequence[TiledRaster]
) -> Iterator[LabelledWindow]:
    placement = Placement([source.raster.grid for source in sources])
    for number, (region, name) in enumerate(zip(places.regions, places.labels, strict=True), 1):
        title = f'Example {number if region.id is None else region.id} ("{name}")'
        if not name.strip():
            raise LandSiftError(f"{title} has no class; name it or remove it.")
        placed = replace(region, crs=region.crs or placement.crs)
        for source in (sources[under] for under in placement.under(placed)):
            if boxes := _boxes(placed, source):
                yield from (
                    LabelledWindow(source.raster, _window(box), name, title) for box in boxes
                )
                break
        else:
            raise LandSiftError(
                f"{title} lies outside the imagery; move or remove it, and check its CRS."
            )


def _boxes(region: Region, source: TiledRaster) -> list[shapely.Polygon]:
    """Return a tile around each point or small polygon, and tiles that fill a large one."""
    grid, size = source.raster.grid, source.tile_size
    inside = grid.place(region) & grid.outline
    boxes = []
    for part in shapely.get_parts(inside) if not inside.is_empty else ():
        middle = part.centroid if part.contains(part.centroid) else part.representative_point()
        boxes += _filling(part, size * float(grid.aspect(middle.y)), size) or [
            tile_around(middle, grid, size)
        ]
    return [box & grid.outline for box in boxes]


def _filling(shape: shapely.Geometry, width: float, height: float) -> list[shapely.Polygon]:
    starts = []
    for low, high, size in zip(shape.bounds[:2], shape.bounds[2:], (width, height), strict=True):
        count = int((high - low) / size + 0.2)
        starts.append(
            ((low + high - count * size) / 2 + size * np.arange(count))[:: 1 + count // 99]
        )
    left, top = (axis.ravel() for axis in np.meshgrid(*starts))
    boxes = shapely.box(left, top, left + width, top + height)
    boxes = boxes[shapely.area(shapely.intersection(boxes, shape)) >= 0.75 * width * height]
    return list(boxes[:: 1 + max(len(boxes) - 1, 0) // _TILES_PER_POLYGON])


def _window(box: shapely.Polygon) -> tuple[int, int, int, int]:
    left, top, right, bottom = (round(edge) for edge in box.bounds)
    return left, top, max(right - left, 1), max(bottom - top, 1)
