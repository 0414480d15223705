"""The pixels on which QGIS draws a layer that the worker cannot read itself."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import LandSiftError

# 1,000 km² at 0.5 m, and 16 GB as RGBA. More is likelier a mistake than a wish to fetch it all.
MAX_PIXELS = 4_000_000_000
# The side of a block in pixels: 4 x 4 of the usual web tiles. A failure repeats only one block.
_BLOCK = 1024


@dataclass(frozen=True)
class Block:
    left: int
    top: int
    width: int
    height: int

    @property
    def name(self) -> str:
        return f"{self.top}-{self.left}.png"


@dataclass(frozen=True)
class Drawing:
    """A north-up grid from the corner (`left`, `top`), in the units of `crs`."""

    crs: str | None
    left: float
    top: float
    step_x: float
    step_y: float
    width: int
    height: int

    def __post_init__(self) -> None:
        if self.width * self.height > MAX_PIXELS:
            raise LandSiftError(
                f"That area is {self.width:,} x {self.height:,} pixels, past the limit of "
                f"{MAX_PIXELS:,}; choose a smaller area or a coarser resolution."
            )

    def blocks(self) -> list[Block]:
        return [
            Block(left, top, min(_BLOCK, self.width - left), min(_BLOCK, self.height - top))
            for top in range(0, self.height, _BLOCK)
            for left in range(0, self.width, _BLOCK)
        ]

    def bounds(self, block: Block) -> tuple[float, float, float, float]:
        """Return a block's (left, bottom, right, top), in the units of `crs`."""
        left, top = self.left + block.left * self.step_x, self.top - block.top * self.step_y
        return left, top - block.height * self.step_y, left + block.width * self.step_x, top
