"""Options of building an index and of searching it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..errors import LandSiftError
from .encoder import EncoderOptions
from .grid import GridOptions
from .inputs import RasterInput, Region
from .ranges import Range, check_choice

INDEX_SUFFIX = ".landsift"
# The most that QGIS has been timed with (`stress` in docs/benchmarks.md).
COUNT = Range("number of results", 1, 100_000)
HASHES = ("planes", "radon", "integer")
"""The codes that need no file from `train_hash`."""
# From one byte to twice the default code. Each bit adds to the size of an index and to its scan.
BITS = Range("number of bits", 8, 512)
# Every query of an evaluation ranks this many, so it bounds the time.
TOP = Range("length of the ranking", 1, 1000)
TRAININGS = ("triplet", "vqvae")
SPLITS = ("60:40", "60:40 in order", "4:3:3")
CODES = ("planes", "radon", "learned", "integer")
# Characters. CLIP reads only 77 tokens, which is about this much English.
MAX_TEXT = 300
# The threshold comes from leave-one-out scores, so each example must leave at least two others.
_MIN_FIND_ALL_EXAMPLES = 3


@dataclass(frozen=True)
class IndexOptions:
    """How to index.

    Attributes:
        area: Only the tiles needed to cover these polygons are encoded.
        hash: One of `HASHES`, or a file from `train_hash`. None keeps an index's, or is the first.
        scheduler: The address of a Dask scheduler, whose workers then read and encode the tiles.
    """

    grid: GridOptions = field(default_factory=GridOptions)
    encoder: EncoderOptions = field(default_factory=EncoderOptions)
    area: tuple[Region, ...] = ()
    hash: str | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Query:
    """What to look for.

    Attributes:
        regions: Rectangles, polygons or points, whose own pixels are examples.
        raster: The raster to cut them from; None takes the indexed one that lies there.
        image: An image file that is an example in its entirety.
        # A list that can be looked through; latency is measured for it in docs/benchmarks.md.
        count: Results per ranking.
        each: Rank once per example, not once for their mean.
        text: A few English words, alone or beside examples.
        negatives: Places that are not wanted.
        right, wrong: The `Hit.tile` numbers of results that the user has marked.
        revision: That of the result in which they were marked, to notice a changed index.
        area: Search only inside these polygons.
        find_all: Instead of `count` results, all above the threshold that the examples suggest.
    """

    regions: tuple[Region, ...] = ()
    raster: RasterInput | None = None
    image: str | None = None
    count: int = 50
    each: bool = False
    text: str = ""
    negatives: tuple[Region, ...] = ()
    right: tuple[int, ...] = ()
    wrong: tuple[int, ...] = ()
    area: tuple[Region, ...] = ()
    find_all: bool = False
    revision: str | None = None

    def __post_init__(self) -> None:
        COUNT.check(self.count)
        examples = len(self.regions) + bool(self.image) + len(self.right)
        if not examples and not self.text.strip():
            raise LandSiftError(
                "There is nothing to search for; give a rectangle, examples, an image or words."
            )
        if len(self.text) > MAX_TEXT:
            raise LandSiftError(f"The text has over {MAX_TEXT} characters; use a few words.")
        if self.find_all and (self.each or examples < _MIN_FIND_ALL_EXAMPLES):
            raise LandSiftError(
                "Finding all needs one ranking and at least three right examples; "
                "mark or give more, and some wrong ones too."
            )


@dataclass(frozen=True)
class HashOptions:
    """What to train: a "triplet" hash of `bits` on labels, or a "vqvae" for the integer index."""

    training: str = TRAININGS[0]
    # The length at which the learned hash was tuned, on UC Merced.
    bits: int = 32
    encoder: EncoderOptions = field(default_factory=EncoderOptions)

    def __post_init__(self) -> None:
        check_choice("kind of hash", self.training, TRAININGS)
        BITS.check(self.bits)


@dataclass(frozen=True)
class EvaluationOptions:
    """What to compare.

    Attributes:
        # mAP@20, as throughout docs/benchmarks.md.
        top: How many results of each query are scored.
        split: With "60:40" a random 40 % of each class searches itself; "in order", the last 40 %.
            With "4:3:3" 30 % is tested, of which a third searches the rest. The first part trains.
    """

    encoders: tuple[EncoderOptions, ...] = (EncoderOptions(),)
    codes: tuple[str, ...] = CODES
    bits: int = HashOptions.bits
    top: int = 20
    split: str = SPLITS[0]

    def __post_init__(self) -> None:
        for code in self.codes:
            check_choice("code", code, CODES)
        check_choice("split", self.split, SPLITS)
        BITS.check(self.bits)
        TOP.check(self.top)
        if not self.encoders or not self.codes:
            raise LandSiftError("There is nothing to compare; choose an encoder and a code.")
