"""What a briefing is made from, and the page that results."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ..errors import LandSiftError
from .assessment import ReferenceSample
from .features import PackedShapes
from .inputs import LabelledRegions, RasterInput, Region
from .provenance import Provenance
from .ranges import check_choice

MEASURES = ("automatic", "area", "count")
# The map is drawn as bytes, of which a few values mean no class.
MAX_CLASSES = 250
MAX_ZONES = 10_000
# In one layer. Each takes about a kilobyte of the worker's memory.
MAX_SHAPES = 2_000_000

# The design that the web page and the print layout share: A4 within margins of 10 mm.
WIDTH_MM, CAPTION_MM, GUTTER_MM, ROW_MM = 190, 4.5, 2, 4
INK, CHECKED_COLOUR, UNCHECKED_COLOUR, CLOSE_UP_COLOUR = "#16395c", "#dcefd9", "#fdebc8", "#ffd400"


def shortened(name: str, most: int = 28) -> str:
    """Cut a name to fit a cell or a label."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most - 1]}…"


@dataclass(frozen=True)
class VectorInput:
    """A layer of points, lines or polygons, all in one CRS.

    Attributes:
        name: What the page calls it.
        labels: The class or the name of each shape, if they have any.
        left_out: How many more features the layer has, far from the map.
    """

    name: str
    shapes: PackedShapes | tuple[Region, ...]
    labels: tuple[str, ...] = ()
    left_out: int = 0

    @property
    def crs(self) -> str | None:
        if isinstance(self.shapes, PackedShapes):
            return self.shapes.crs
        systems = {region.crs for region in self.shapes}
        if len(systems) > 1:
            raise LandSiftError(f'The shapes of "{self.name}" must all have one CRS.')
        return next(iter(systems), None)


@dataclass(frozen=True)
class VectorClasses:
    """A class map of features, whose labels are their classes. Without labels they are of one.

    Attributes:
        styles: For a label, the name and the "#rrggbb" colour that its layer shows.
    """

    layer: VectorInput
    provenance: Provenance | None = None
    styles: dict[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class BriefingInputs:
    """What goes on the page besides the class map.

    Attributes:
        assets: Features to count or to measure, and rasters of people or their density.
        zones: Polygons, labelled with their names. Those of one name are one zone.
        reference: A random sample of each mapped class, labelled with the true classes.
        legend: For a map that does not name its classes: a published legend, or a table.
    """

    image: RasterInput | None = None
    before: RasterInput | None = None
    assets: tuple[VectorInput | RasterInput, ...] = ()
    zones: VectorInput | None = None
    reference: ReferenceSample | LabelledRegions | None = None
    legend: str = ""


@dataclass(frozen=True)
class BriefingOptions:
    """The words of the page, and how to read the map. An empty text is worked out.

    Attributes:
        credits: Who made the imagery, the other data and the page.
        scene: What the tables call this run.
        affected: The classes that count as affected.
        measure: One of `MEASURES`: whether a vector map is told in hectares or in features.
    """

    title: str = ""
    date: str = ""
    before_date: str = ""
    credits: str = ""
    method: str = ""
    scene: str = ""
    affected: tuple[str, ...] = ()
    measure: str = MEASURES[0]

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, MEASURES)


@dataclass(frozen=True)
class MapLayers:
    """The page's map as two GeoTIFFs and a GeoJSON file, from which a print layout is made."""

    image: Path
    classes: Path
    outlines: Path


@dataclass(frozen=True)
class BriefingOutputs:
    """What is written besides the page.

    Attributes:
        table: Every figure, as CSV.
        combined: A table like it that many scenes share. This one's rows are added or renewed.
    """

    table: Path | None = None
    combined: Path | None = None
    layers: MapLayers | None = None


@dataclass(frozen=True)
class Text:
    """A key figure with its caption, or a heading with its paragraph."""

    lead: str
    body: str


@dataclass(frozen=True)
class Table:
    """The page has room for the first `shown` rows."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    shown: int

    @property
    def page_caption(self) -> str:
        is_cut = len(self.rows) > self.shown
        return (
            f"{self.caption} ({self.shown} of {len(self.rows):,} rows)" if is_cut else self.caption
        )


@dataclass(frozen=True)
class Swatch:
    """How a class is drawn, and if the legend lists it. `code` is its value in the layer."""

    code: int
    name: str
    colour: str
    opacity: float
    is_listed: bool = True


@dataclass(frozen=True)
class Photo:
    """`jpeg` is in base 64."""

    caption: str
    jpeg: str


@dataclass(frozen=True)
class MapFrame:
    """The map on the page.

    Attributes:
        crs, bounds: WKT of a projection in metres, and (left, bottom, right, top) in it.
        size_mm: Its width and height on an A4 page.
        bar_metres: The length of its scale bar.
        photos: The close-ups beside it.
    """

    crs: str
    bounds: list[float]
    size_mm: list[float]
    bar_metres: float
    palette: list[Swatch]
    photos: list[Photo]

    @property
    def photo_width_mm(self) -> float:
        return WIDTH_MM - GUTTER_MM - self.size_mm[0]


@dataclass(frozen=True)
class Briefing:
    """All that the page shows, for the web page and the print layout alike."""

    title: str
    subtitle: str
    is_checked: bool
    status: Text
    figures: list[Text]
    frame: MapFrame
    tables: list[Table]
    paragraphs: list[Text]
