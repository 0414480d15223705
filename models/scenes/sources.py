"""How each raster of a scene is seen and tiled. Nothing here encodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...errors import LandSiftError
from ...imagery.files import absolute
from ...imagery.fingerprint import stamp
from ...imagery.grid import Grid, scene_tile_size
from ...imagery.scale import TileScale
from ...imagery.scene import Scene
from ...imagery.spectra import Band
from ...imagery.view import View, describe_view, stretched
from ...options.inputs import RasterInput
from ...options.scenes import SceneInput
from ..index.store import open_index


@dataclass(frozen=True)
class Source:
    """`number` is the raster's place in the index, and `level` the finest one used."""

    view: View
    tile_size: int
    number: int = 0
    level: int = 0


def find_sources(scene: SceneInput, scale: TileScale | None = None) -> list[Source]:
    """Without a tile size, tiles have the `scale` of the examples or else suit the imagery."""

    def tile_size(seen: Scene) -> int:
        return scene.grid.tile_size or (scale.on(seen) if scale else scene_tile_size(seen))

    if not scene.index:
        view = _view(scene.raster, scene.mask, _stamps(scene.raster, scene.mask))
        return [Source(view, tile_size(view.scene))]
    index, sources = open_index(scene.index), []
    for number, source in enumerate(index.sources):
        if not scene.raster or source.is_at(absolute(scene.raster.path)):
            seen, raster = source.scene, RasterInput(source.scene.path, crs=source.scene.crs)
            masks: tuple[Band, ...] = ()
            if scene.mask or seen.band_count > 3:
                masks = _described(raster, scene.mask, _stamps(raster, scene.mask)).masks
            heights = Grid(seen, source.tile_size, 0, index.contents.grid.levels).heights()
            level = int(np.abs(np.log(np.divide(heights, tile_size(seen)))).argmin())
            sources.append(Source(View(seen, masks), heights[level], number, level))
    if not sources:
        raise LandSiftError(
            f'The index "{index.path}" was built from other imagery; give only one of the two.'
        )
    return sources


def _stamps(*rasters: RasterInput | None) -> tuple[tuple[str, int], ...]:
    return tuple((absolute(raster.path), stamp(raster.path)) for raster in rasters if raster)


@lru_cache(maxsize=1024)
def _described(raster: RasterInput, mask: RasterInput | None, stamps: object) -> View:
    return describe_view(raster, mask)


@lru_cache(maxsize=2)
def _view(raster: RasterInput, mask: RasterInput | None, stamps: object) -> View:
    return stretched(describe_view(raster, mask))
