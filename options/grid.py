"""How imagery is cut into tiles."""

from __future__ import annotations

from dataclasses import dataclass

from .ranges import Range

# In pixels. Both ends are far from an encoder's input of about 224, and only catch mistakes.
TILE_SIZE = Range("tile size", 8, 8192)
# In percent. At 90 there are already 100 times as many tiles as without overlap.
OVERLAP = Range("overlap", 0, 90)
# Each level doubles the tile, so the eighth is 128 times as wide as the first.
LEVELS = Range("number of levels", 1, 8)
# Every raster has an entry in the manifest, which is parsed in one piece on opening.
RASTERS = Range("number of rasters", 1, 200_000)
# About 17 GB with the default encoder, and twice the largest index in docs/benchmarks.md.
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
    # Anything up to half a tile wide then lies wholly inside some tile.
    overlap: float = 50
    # The two coarser levels add only 1/4 + 1/16 to the number of tiles.
    levels: int = 3

    def __post_init__(self) -> None:
        TILE_SIZE.check(self.tile_size)
        OVERLAP.check(self.overlap)
        LEVELS.check(self.levels)
