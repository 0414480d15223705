"""What jobs return."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class IndexSummary:
    """`revision` changes whenever the numbers of the tiles do."""

    path: str
    tiles: int
    rasters: int
    encoder: str
    revision: str = ""


@dataclass(frozen=True)
class Hit:
    """One found tile.

    Attributes:
        rank: From 1, within its ranking.
        score: Similarity: 1 is the same, 0 as unlike as two tiles picked at random.
        source: The raster that holds the tile.
        query: The id of the example, where each has its own ranking.
        tile: The tile's number in the index.
        corners: Four (x, y) pairs in the CRS of the result.
    """

    rank: int
    score: float
    source: str
    query: int | None
    tile: int
    corners: list[list[float]]


@dataclass(frozen=True)
class HeatmapRequest:
    """What a search learnt that its heat map needs: its vectors and the best-matching level.

    Each vector is float32 in base 64, since QGIS would stall on parsing a million numbers.
    """

    vectors: list[str]
    level: int


@dataclass(frozen=True)
class SearchResult:
    """`crs` is WKT, if the imagery has one; `heatmap` is None if the rasters share no map.

    `threshold` is the score from which all matches were found, if that was asked for.
    `revision` changes whenever the numbers of the tiles do.
    """

    hits: list[Hit]
    crs: str | None
    heatmap: HeatmapRequest | None
    threshold: float | None = None
    revision: str = ""


@dataclass(frozen=True)
class Heatmap:
    """A written heat map. The scores from `low` to `high` are the ones worth colouring."""

    path: str
    low: float
    high: float


@dataclass(frozen=True)
class MapClass:
    """`colour` is "#rrggbb"."""

    code: int
    name: str
    colour: str


@dataclass(frozen=True)
class Written:
    """What a job wrote: its files by the name of their argument, and the classes of its maps."""

    paths: dict[str, str]
    classes: dict[str, list[MapClass]]


@dataclass(frozen=True)
class Points:
    """Pixel centres as [x, y] in `crs`, each with its class."""

    places: list[list[float]]
    codes: list[int]
    names: list[str]
    crs: str | None


@dataclass(frozen=True)
class ClassAccuracy:
    """Shares from 0 to 1, or None where no sample tells. A margin is half a 95 % interval."""

    code: int
    name: str
    users: float | None
    users_margin: float | None
    producers: float | None
    producers_margin: float | None
    mapped_km2: float
    estimated_km2: float
    estimated_margin_km2: float


@dataclass(frozen=True)
class Accuracy:
    """`counts` has a row per mapped class and a column per reference class.

    A polygon is one sample, which its pixels share, so a count need not be whole.
    """

    overall: float
    overall_margin: float
    kappa: float
    counts: list[list[float]]
    classes: list[ClassAccuracy]


@dataclass(frozen=True)
class ClassArea:
    """`tiles` counts pixels in a map of pixels. `km2` is None for imagery without a CRS."""

    name: str
    colour: str
    tiles: int
    km2: float | None


@dataclass(frozen=True)
class SceneMap:
    """A class for each tile that shows the ground. The lists run in step, coarsest level first.

    Attributes:
        classes: With their areas on the finest level.
        labels: Positions in `classes`.
        values: The confidence of each label, or the anomaly score, from 0 to 1.
        corners: Four (x, y) pairs in `crs`: the part of the tile that is nearest to its centre.
        hidden: The tiles left out for cloud or for lack of data.
        examples: A sentence on the examples that were learnt from, if any could be given.
    """

    classes: list[ClassArea]
    labels: list[int]
    values: list[float]
    levels: list[int]
    corners: list[list[list[float]]]
    crs: str | None
    hidden: int
    examples: str = field(default="", compare=False)


@dataclass(frozen=True)
class UncertainTile:
    """A tile that is worth a look, with the class that it has now."""

    corners: list[list[float]]
    name: str
    confidence: float


@dataclass(frozen=True)
class Preview:
    """A written raster whose codes are positions in `classes`, from 1.

    Unless `is_whole`, the raster and the areas cover only the view, perhaps on coarser pixels.
    """

    path: str
    classes: list[ClassArea]
    uncertain: list[UncertainTile]
    crs: str | None
    is_whole: bool = True
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    """One patch of a class. `label` is a position in `classes`; `wkb` is a polygon, in hex."""

    label: int
    hectares: float | None
    wkb: str


@dataclass(frozen=True)
class Outlines:
    """A written map of pixels, whose codes are positions in `classes`, from 1.

    Attributes:
        unobserved: The cloud, shadow and no data, which have the code 0.
        severity: The grades of a burn scar, where there is a dNBR.
        polygons: In `crs`, if they were asked for. The background class has none.
        provenance: The text of a `Provenance`.
    """

    classes: list[ClassArea]
    unobserved: ClassArea
    severity: list[ClassArea]
    polygons: list[Outline]
    crs: str | None
    provenance: str = ""


@dataclass(frozen=True)
class EpisodeScore:
    """Mean accuracy over episodes, from 0 to 1, and half its 95 % interval."""

    method: str
    accuracy: float
    margin: float


@dataclass(frozen=True)
class Training:
    """`scores` are on the `held_out` classes; the last one is with the saved module.

    `warning` is empty unless training did not help, and the saved module changes nothing.
    """

    trained_on: list[str]
    held_out: list[str]
    scores: list[EpisodeScore]
    warning: str = ""


@dataclass(frozen=True)
class SiteFile:
    """What a model file holds.

    Attributes:
        classes: The examples of each. Those read from a private file are noisy.
        problem: Why it cannot join the others, or empty.
        epsilon: Its privacy budget; None if it is not private.
        privacy: What that means, in words.
        warnings: About classes with too few examples.
        similar: For a class, the name in an earlier file that may mean the same.
    """

    path: str
    kind: str
    classes: dict[str, int]
    examples: float | None
    problem: str = ""
    epsilon: float | None = None
    privacy: str = ""
    warnings: list[str] = field(default_factory=list)
    similar: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LinkGraph:
    """Sites as [x, y] in `crs`, and the pairs of them that are linked."""

    places: list[list[float]]
    links: list[list[int]]
    crs: str | None


@dataclass(frozen=True)
class Consensus:
    """`distance` lies between the chosen node's model and the exact mean, and within `bound`."""

    graph: LinkGraph
    rounds: int
    node: int
    contraction: float
    distance: float
    bound: float


@dataclass(frozen=True)
class SiteShare:
    """`share` is None where each weight comes from other sites, as in a median."""

    file: SiteFile
    share: float | None
    is_outlier: bool


@dataclass(frozen=True)
class Aggregation:
    method: str
    sites: list[SiteShare]
    warnings: list[str]
    consensus: Consensus | None
    privacy: str = ""


@dataclass(frozen=True)
class Run:
    """One method in a simulation: its accuracy after each round, and what it sent."""

    method: str
    accuracies: list[float]
    ground_bytes: int
    link_bytes: int
    joules: float


@dataclass(frozen=True)
class Simulation:
    """The first run is the one whose model is saved. `examples` counts each client's."""

    runs: list[Run]
    examples: list[int]
    graph: LinkGraph


@dataclass(frozen=True)
class RetrievalScore:
    """`code_bytes` leaves out the vector that an index keeps beside each code."""

    encoder: str
    code: str
    mean_ap: float
    precision: float
    code_bytes: int
    tile_bytes: int
    query_ms: float


@dataclass(frozen=True)
class WorkerInfo:
    """`device` is empty without a working PyTorch. `problem` says why, or why a GPU is idle."""

    python: str
    versions: dict[str, str]
    cores: int
    device: str
    problem: str = ""
