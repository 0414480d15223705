"""What the tools that classify whole tiles take: a scene, and examples."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..errors import LandSiftError
from .encoder import EncoderOptions
from .grid import GridOptions
from .inputs import LabelledRegions, RasterInput, Region

MODEL_SUFFIX = ".safetensors"
# Far past any legend; more means that a field of ids was taken for the class.
MAX_CLASSES = 1000
# Each tile becomes a polygon in QGIS's memory.
MAX_MAPPED_TILES = 2_000_000
# The classes that tools add to those of the user.
NORMAL, OTHER, UNKNOWN_NAME, UNUSUAL = "normal", "other", "unknown", "unusual"
SCENE_GRID = GridOptions(overlap=0, levels=1)


@dataclass(frozen=True)
class SceneInput:
    """Imagery to map: a raster, an index that has encoded it already, or both.

    Attributes:
        mask: Clouds: QA_PIXEL, BQA, SCL or Fmask by its name, else non-zero is masked.
        area: Only the tiles needed to cover these polygons are mapped.
        grid: An index keeps its own tiles; its level nearest to this tile size is the finest used.
        encoder: For a raster. An index, a module or a model brings its own.
    """

    raster: RasterInput | None = None
    index: str | None = None
    mask: RasterInput | None = None
    area: tuple[Region, ...] = ()
    grid: GridOptions = SCENE_GRID
    encoder: EncoderOptions = field(default_factory=EncoderOptions)

    def __post_init__(self) -> None:
        if not self.raster and not self.index:
            raise LandSiftError("There is no imagery; choose a raster or an index.")


@dataclass(frozen=True)
class Examples:
    """Labelled places on a scene, a folder with a subfolder of images per class, or both."""

    places: LabelledRegions | None = None
    folder: str | None = None

    def __bool__(self) -> bool:
        return bool(self.folder or (self.places and self.places.regions))
