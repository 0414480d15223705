"""The size of a tile, carried from one resolution to another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..options.grid import TILE_SIZE
from .scene import Scene

_SMALLEST_TILE = 32


@dataclass(frozen=True)
class TileScale:
    """The height of a tile, also on the ground where the imagery has a CRS."""

    pixels: Annotated[int, Field(gt=0)]
    metres: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    @classmethod
    def of(cls, scene: Scene, pixels: int) -> TileScale:
        metres = _metres_per_pixel(scene)
        # Rounded, as the exact size of a pixel in degrees would give away a site's latitude.
        return cls(pixels, metres and float(f"{pixels * metres:.3g}"))

    def on(self, scene: Scene) -> int:
        """Return the tile size that shows as much ground, or else as many pixels."""
        metres, pixels = _metres_per_pixel(scene), self.pixels
        if metres and self.metres and abs(self.metres / metres / pixels - 1) > 0.02:
            pixels = max(round(self.metres / metres), _SMALLEST_TILE)
        return min(max(pixels, TILE_SIZE.low), TILE_SIZE.high)


def _metres_per_pixel(scene: Scene) -> float | None:
    is_placed = scene.crs and scene.geotransform
    return float(scene.pixel_size(scene.height / 2)[1]) if is_placed else None
