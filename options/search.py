"""Options of building an index and of searching it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..errors import LandSiftError
from .encoder import EncoderOptions
from .grid import GridOptions
from .inputs import RasterInput, Region
from .ranges import Range

INDEX_SUFFIX = ".landsift"
COUNT = Range("number of results", 1, 100_000)


@dataclass(frozen=True)
class IndexOptions:
    """How to index. With `area`, only the tiles needed to cover those polygons are encoded."""

    grid: GridOptions = field(default_factory=GridOptions)
    encoder: EncoderOptions = field(default_factory=EncoderOptions)
    area: tuple[Region, ...] = ()


@dataclass(frozen=True)
class Query:
    """What to look for.

    Attributes:
        regions: Rectangles, polygons or points, whose own pixels are examples.
        raster: The raster to cut them from; None takes the indexed one that lies there.
        image: An image file that is an example as a whole.
        count: Results per ranking.
        each: Rank once per example, not once for their mean.
    """

    regions: tuple[Region, ...] = ()
    raster: RasterInput | None = None
    image: str | None = None
    count: int = 50
    each: bool = False

    def __post_init__(self) -> None:
        COUNT.check(self.count)
        if not self.regions and not self.image:
            raise LandSiftError(
                "There is nothing to search for; give a rectangle, examples or an image file."
            )
