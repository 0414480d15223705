"""How imagery is cut into tiles."""

from __future__ import annotations

from dataclasses import dataclass

from .ranges import Range

TILE_SIZE = Range("tile size", 8, 8192)
OVERLAP = Range("overlap", 0, 90)
LEVELS = Range("number of levels", 1, 8)
RASTERS = Range("number of rasters", 1, 200_000)
MAX_TILES = 20_000_000


@dataclass(frozen=True)
class GridOptions:
    """A grid from the raster's top-left corner, each level doubling the tile.

    Attributes:
        tile_size: Height of the smallest tiles in source pixels; None suits it to each raster.
        overlap: Percent of a tile that its neighbour shares.
        levels: Levels whose tiles outgrow a raster are left out.
    """

    tile_size: int | None = None
    overlap: float = 50
    levels: int = 3

    def __post_init__(self) -> None:
        TILE_SIZE.check(self.tile_size)
        OVERLAP.check(self.overlap)
        LEVELS.check(self.levels)
