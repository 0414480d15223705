"""The tiles that show the ground whole on one date, or on each of two."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...errors import LandSiftError
from ...imagery.view import describe_view, laid_on, stretched_like
from ...options.inputs import RasterInput
from ...options.scenes import SceneInput
from ...progress import Progress
from ..cache import cache_folder
from ..encoders.identity import EncoderIdentity
from ..scenes.sources import Source
from ..scenes.tiles import TiledScene, open_tiles

_MAX_GAP = 0.05


def open_dates(
    scene: SceneInput,
    sources: list[Source],
    before: RasterInput | None,
    before_mask: RasterInput | None,
    encoder: EncoderIdentity,
    progress: Progress,
) -> list[TiledScene]:
    """Return the scene's tiles, followed by the same tiles of `before` if it is given."""
    earlier = _earlier(sources, before, before_mask) if before else None
    dates = [_whole(open_tiles(scene, sources, encoder, progress))]
    if earlier is None:
        return dates
    grid = replace(scene.grid, overlap=dates[0].index.contents.grid.overlap)
    same_grid = replace(scene, raster=before, index=None, mask=before_mask, grid=grid)
    dates.append(_whole(open_tiles(same_grid, [earlier], encoder, progress)))
    now, then = (date.tiles[["left", "top", "height"]].tolist() for date in dates)
    common = set(now) & set(then)
    return [
        date.keep(np.array([place in common for place in places]))
        for date, places in zip(dates, (now, then), strict=True)
    ]


def _earlier(sources: list[Source], before: RasterInput, mask: RasterInput | None) -> Source:
    if len(sources) > 1:
        raise LandSiftError("The index holds several rasters; choose the one to compare as well.")
    model, view = sources[0].view, describe_view(before, mask)
    if not before.bands and view.scene.is_alike(model.scene) and view.scene.bands == (1, 2, 3):
        view = replace(view, scene=replace(view.scene, bands=model.scene.bands))
    file = cache_folder(view.scene, model.scene.frame) / "before.vrt"
    return Source(stretched_like(laid_on(view, model.scene, file), model), sources[0].tile_size)


def _whole(tiles: TiledScene) -> TiledScene:
    """A gap is painted flat, which would pass for something odd. Stripes in every tile do not."""
    missing = tiles.survey["missing"]
    return tiles.keep(missing <= _MAX_GAP + 2 * np.median(missing))
