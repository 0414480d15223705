"""Turn what the user pointed at into patches for the encoder."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import shapely

from ...errors import LandSiftError
from ...imagery.coordinates import same_crs
from ...imagery.files import absolute, open_raster
from ...imagery.grid import tile_around
from ...imagery.patches import Patch, cut_shape
from ...imagery.scene import describe
from ...imagery.stretch import fit_stretches
from ...options.inputs import RasterInput, Region
from ...options.search import Query
from ..index.index import Index
from ..index.sources import Source

_SLIVER = 0.1


def split_parts(region: Region) -> list[Region]:
    """Make an example of each part but slivers, or it would show what lies between them."""
    parts = shapely.get_parts(shapely.geometry.shape(region.geometry))
    if len(parts) < 2:
        return [region]
    areas = shapely.area(parts)
    kept = parts[areas >= _SLIVER * areas.max()]
    return [replace(region, geometry=shapely.geometry.mapping(part)) for part in kept]


def cut_examples(index: Index, query: Query, size: int) -> Iterator[Patch]:
    """Yield a patch for each negative, for each region, and then for the image."""
    chosen = _as_source(index, query.raster) if query.raster else None
    for region in (*query.negatives, *query.regions):
        if chosen:
            yield _cut_region(index, region, [chosen], size)
        else:
            placed = replace(region, crs=region.crs or index.placement.crs)
            sources = [index.sources[number] for number in index.placement.under(placed)]
            yield _cut_region(index, placed, sources, size)
    if query.image:
        scene = _as_source(index, RasterInput(query.image)).scene
        with open_raster(scene.path) as dataset:
            patch = cut_shape(dataset, scene, scene.outline, size)
        if patch is None:
            raise LandSiftError(f'"{scene.path}" holds no data; choose another example image.')
        yield patch


def _cut_region(index: Index, region: Region, sources: list[Source], size: int) -> Patch:
    problem = "lies outside the imagery"
    for source in sources:
        scene = source.scene
        shape = scene.frame.place(region)
        if shapely.get_dimensions(shape) == 0 and shape.intersects(scene.outline):
            shape = tile_around(shape.centroid, scene, source.tile_size)
        inside = shape & scene.outline
        if shapely.get_dimensions(shape) == 1:
            problem = "has no area"
        # Nearly all of it is off the image where an extent's numbers are in another order.
        if inside.area <= shape.area / 1000:
            continue
        with index.open(source) as dataset:
            patch = cut_shape(dataset, scene, inside, size)
        if patch is not None:
            return patch
        problem = "covers no data"
    name = "The rectangle" if region.id is None else f"Example {region.id}"
    raise LandSiftError(f"{name} {problem}; put it on the image, and check its CRS.")


def _as_source(index: Index, raster: RasterInput) -> Source:
    """See any raster as the index sees its own: with their bands and stretch, where those fit."""
    path = absolute(raster.path)
    if source := next((source for source in index.sources if source.is_at(path)), None):
        if raster.crs and not (source.scene.crs and same_crs(raster.crs, source.scene.crs)):
            raise LandSiftError(
                f'The CRS of "{path}" has changed since it was indexed; build the index again.'
            )
        return source
    with open_raster(path) as dataset:
        scene = describe(dataset, raster)
    model = next((s for s in index.sources if s.scene.is_alike(scene)), index.sources[0])
    [scene] = fit_stretches([scene.seen_like(model.scene)])
    return Source(scene, model.tile_size, relative_path=path, files=())
