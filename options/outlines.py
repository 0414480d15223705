"""What the jobs that outline classes to the pixel take."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .inputs import ImageInput, LabelledRegions, RasterInput, Region
from .landcover import MAPPING_UNIT
from .ranges import check_choice

FEATURES = ("automatic", "spectra", "spectra-and-encoder")
MAX_EXAMPLES = 10_000
MAX_POLYGONS = 500_000


@dataclass(frozen=True)
class OutlineScene:
    """An image, and what else is known of its ground. The others may lie on any grid.

    Attributes:
        before: An earlier image.
        dem: Elevation in metres.
    """

    image: ImageInput
    before: ImageInput | None = None
    dem: RasterInput | None = None


@dataclass(frozen=True)
class ExamplesElsewhere:
    """Examples that lie on another scene with the same bands."""

    scene: OutlineScene
    places: LabelledRegions


@dataclass(frozen=True)
class OutlineOptions:
    """How to outline.

    Attributes:
        names: Classes known by name, with or without examples.
        descriptions: A CSV table of sentences, for names that physics does not know.
        saved_model: A file from an earlier run, in place of examples and names.
        features: One of `FEATURES`. The first adds the encoder where pixels are fine enough.
        mapping_unit: The smallest patch that is kept, in pixels. None suits the pixel size.
        area: Only these polygons are mapped. Classes are still learnt from the whole image.
        scheduler: The address of a Dask scheduler, whose workers then run the encoder.
    """

    names: tuple[str, ...] = ()
    descriptions: str | None = None
    saved_model: str | None = None
    features: str = FEATURES[0]
    mapping_unit: int | None = None
    area: tuple[Region, ...] = ()
    scheduler: str | None = None

    def __post_init__(self) -> None:
        check_choice("kind of features", self.features, FEATURES)
        MAPPING_UNIT.check(self.mapping_unit)


@dataclass(frozen=True)
class OutlineOutputs:
    """What is written besides the map.

    Attributes:
        severity: The grades of dNBR inside a burn scar.
        polygons: Whether the result carries the outlines as polygons.
    """

    confidence: Path | None = None
    severity: Path | None = None
    areas: Path | None = None
    model: Path | None = None
    polygons: bool = False
