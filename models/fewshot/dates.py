"""Open the tiles that have data on one date, or on both of two."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...errors import LandSiftError
from ...imagery.raster import overlap
from ...imagery.sources.selection import describe_for_encoder
from ...imagery.stretch import match_stretch
from ...options.inputs import RasterInput
from ...options.scenes import SceneInput
from ...progress import Progress
from ..encoders.identity import EncoderIdentity
from ..scenes.rasters import TiledRaster
from ..scenes.tiles import TiledScene, open_tiles

# The fraction of a tile that may lack data, beyond twice the scene's median. More scores more tiles
# along edges and clouds, whose flat fill then passes for an anomaly.
_MAX_MISSING = 0.05


def open_dates(
    scene: SceneInput,
    sources: list[TiledRaster],
    before: RasterInput | None,
    before_mask: RasterInput | None,
    encoder: EncoderIdentity,
    progress: Progress,
) -> list[TiledScene]:
    """Return the scene's tiles, followed by the same tiles of `before` if it is given."""
    earlier = _earlier(sources, before, before_mask, encoder) if before else None
    dates = [_without_gaps(open_tiles(scene, sources, encoder, progress))]
    if earlier is None:
        return dates
    grid = replace(scene.grid, overlap=dates[0].index.contents.grid.overlap)
    same_grid = replace(scene, raster=before, index=None, mask=before_mask, grid=grid)
    dates.append(_without_gaps(open_tiles(same_grid, [earlier], encoder, progress)))
    now, then = (date.tiles[["left", "top", "height"]].tolist() for date in dates)
    common = set(now) & set(then)
    return [
        date.keep(np.array([window in common for window in windows]))
        for date, windows in zip(dates, (now, then), strict=True)
    ]


def _earlier(
    sources: list[TiledRaster],
    before: RasterInput,
    mask: RasterInput | None,
    encoder: EncoderIdentity,
) -> TiledRaster:
    if len(sources) > 1:
        raise LandSiftError("The index holds several rasters; choose the one to compare as well.")
    model, roles = sources[0].raster, encoder.family.bands
    raster = describe_for_encoder(before, roles, mask)
    if not before.bands and raster.is_alike(model) and raster.numbers == (1, 2, 3):
        raster = describe_for_encoder(replace(before, bands=model.numbers), roles, mask)
    overlap(model, raster)
    return TiledRaster(match_stretch(raster.on(model.grid), model), sources[0].tile_size)


def _without_gaps(tiles: TiledScene) -> TiledScene:
    """Drop tiles with much nodata. Gaps that all tiles have, such as stripes, are allowed for."""
    missing = tiles.coverage["missing"]
    return tiles.keep(missing <= _MAX_MISSING + 2 * np.median(missing))
