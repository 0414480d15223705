"""How each raster of a scene is seen and tiled. Nothing here encodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.coverage import without_collar
from ...imagery.datasets import absolute
from ...imagery.fingerprint import file_version
from ...imagery.pixel_grid import PixelGrid
from ...imagery.raster import Raster
from ...imagery.sources.selection import describe_for_encoder
from ...imagery.stretch import fit_stretches
from ...imagery.tile_grid import TileGrid, TileScale, scene_tile_size
from ...options.encoder import RGB
from ...options.inputs import RasterInput
from ...options.scenes import SceneInput
from ..encoders.identity import EncoderIdentity
from ..index.store import open_index

# The dock asks at each click, about one raster or about all of an index's.
_described: Cache[Raster] = Cache(1024)


@dataclass(frozen=True)
class TiledRaster:
    """`number` is the raster's place in the index, and `level` the finest one used."""

    raster: Raster
    tile_size: int
    number: int = 0
    level: int = 0


def find_rasters(
    scene: SceneInput, encoder: EncoderIdentity, scale: TileScale | None = None
) -> list[TiledRaster]:
    """Without a tile size, tiles have the `scale` of the examples or else suit the imagery."""

    def tile_size(grid: PixelGrid) -> int:
        return scene.grid.tile_size or (scale.on(grid) if scale else scene_tile_size(grid))

    if scene.raster and not scene.index:
        raster = _describe(scene.raster, encoder.family.bands, scene.mask, stretched=True)
        if (
            not scene.area
        ):  # Tiles start where the data does, or those on its edge would be slivers.
            raster = _described.get(
                (raster, file_version(raster.path)), partial(without_collar, raster)
            )
        return [TiledRaster(raster, tile_size(raster.grid))]
    index, found = open_index(scene.index or ""), []
    for number, source in enumerate(index.sources):
        if not scene.raster or source.is_at(absolute(scene.raster.path)):
            raster, grid = source.raster, source.scene.grid
            if scene.mask or raster.band_count > len(RGB):  # An index stores no quality bands.
                file = RasterInput(raster.path, crs=grid.crs)
                raster = replace(raster, masks=_describe(file, RGB, scene.mask).masks)
            heights = TileGrid(grid, source.tile_size, 0, index.contents.grid.levels).heights()
            level = int(np.abs(np.log(np.divide(heights, tile_size(grid)))).argmin())
            found.append(TiledRaster(raster, heights[level], number, level))
    if not found:
        raise LandSiftError(
            f'The index "{index.path}" was built from other imagery; give only one of the two.'
        )
    return found


def _describe(
    file: RasterInput, roles: tuple[str, ...], mask: RasterInput | None, stretched: bool = False
) -> Raster:
    def describe() -> Raster:
        raster = describe_for_encoder(file, roles, mask)
        return fit_stretches([raster])[0] if stretched else raster

    versions = (file_version(each.path) for each in (file, mask) if each)
    return _described.get((file, roles, mask, stretched, *versions), describe)
