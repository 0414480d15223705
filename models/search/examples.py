"""Turn what the user pointed at into chips for the encoder."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import shapely

from ...errors import LandSiftError
from ...imagery.chips import Chip, cut_shape
from ...imagery.coordinates import same_crs
from ...imagery.datasets import absolute
from ...imagery.sources.selection import describe_for_encoder
from ...imagery.stretch import fit_stretches
from ...imagery.tile_grid import tile_around
from ...options.inputs import RasterInput, Region
from ...options.search import Query
from ..index.index import Index
from ..index.sources import RasterRecord, Source

# A part under this share of the largest part's area is taken for a leftover of clipping.
_SLIVER = 0.1


def split_parts(region: Region) -> list[Region]:
    """Split a multipart region, slivers aside: one chip of it would show what lies between."""
    parts = shapely.get_parts(shapely.geometry.shape(region.geometry))
    if len(parts) < 2:
        return [region]
    areas = shapely.area(parts)
    large = parts[areas >= _SLIVER * areas.max()]
    return [replace(region, geometry=shapely.geometry.mapping(part)) for part in large]


def cut_examples(index: Index, query: Query, size: int) -> Iterator[Chip]:
    """Yield a chip for each negative, for each region, and then for the image."""
    chosen = _as_source(index, query.raster) if query.raster else None
    for region in (*query.negatives, *query.regions):
        if chosen:
            yield _cut_region(index, region, [chosen], size)
        else:
            placed = replace(region, crs=region.crs or index.placement.crs)
            sources = [index.sources[number] for number in index.placement.under(placed)]
            yield _cut_region(index, placed, sources, size)
    if query.image:
        source = _as_source(index, RasterInput(query.image))
        scene = source.scene
        chip = cut_shape(index.reader(source), scene.grid.outline, size)
        if chip is None:
            raise LandSiftError(f'"{scene.path}" holds no data; choose another example image.')
        yield chip


def _cut_region(index: Index, region: Region, sources: list[Source], size: int) -> Chip:
    problem = "lies outside the imagery"
    for source in sources:
        grid = source.scene.grid
        shape = grid.place(region)
        if shapely.get_dimensions(shape) == 0 and shape.intersects(grid.outline):
            shape = tile_around(shape.centroid, grid, source.tile_size)
        inside = shape & grid.outline
        if shapely.get_dimensions(shape) == 1:
            problem = "has no area"
        # Nearly all of it is off the image where an extent's numbers are in another order.
        if inside.area <= shape.area / 1000:
            continue
        if (chip := cut_shape(index.reader(source), inside, size)) is not None:
            return chip
        problem = "covers no data"
    name = "The rectangle" if region.id is None else f"Example {region.id}"
    raise LandSiftError(f"{name} {problem}; put it on the image, and check its CRS.")


def _as_source(index: Index, raster: RasterInput) -> Source:
    """Describe a raster with the bands and stretch of the indexed ones, where those fit it."""
    path = absolute(raster.path)
    if source := next((source for source in index.sources if source.is_at(path)), None):
        if raster.crs and not (source.scene.crs and same_crs(raster.crs, source.scene.crs)):
            raise LandSiftError(
                f'The CRS of "{path}" has changed since it was indexed; build the index again.'
            )
        return source
    roles, indexed = index.contents.encoder.family.bands, (s.raster for s in index.sources)
    [described] = fit_stretches([describe_for_encoder(raster, roles, None, indexed)])
    model = next((s for s in index.sources if s.raster.is_alike(described)), index.sources[0])
    return Source(RasterRecord.of(described), model.tile_size, relative_path=path, files=())
