"""Tile a scene as a saved model's examples were tiled."""

from __future__ import annotations

from ...errors import LandSiftError
from ...imagery.tile_grid import TileScale
from ...options.scenes import SceneInput
from ..encoders.identity import EncoderIdentity
from .rasters import TiledRaster, find_rasters

# Tiles of twice the side show four times the ground, and so another kind of scene.
_MAX_SCALE_RATIO = 2


def rasters_for_model(
    scene: SceneInput, encoder: EncoderIdentity, scale: TileScale | None
) -> list[TiledRaster]:
    """Like `find_rasters`, but refuse imagery that cannot be tiled as a saved model's was."""
    sources = find_rasters(scene, encoder, scale)
    if scene.grid.tile_size or not scale or not scale.metres:
        return sources
    for source in sources:
        if resolution := source.raster.grid.resolution:
            metres = source.tile_size * resolution
            if max(metres / scale.metres, scale.metres / metres) > _MAX_SCALE_RATIO:
                raise LandSiftError(
                    f"The model learnt from {scale.metres / scale.pixels:.3g} m pixels in "
                    f'{scale.metres:g} m tiles, but "{source.raster.name}" has {resolution:.3g} m '
                    f"pixels and would get {metres:,.0f} m tiles; choose imagery like the "
                    "model's, or set the tile size to go on anyway."
                )
    return sources
