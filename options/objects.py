"""What the job that finds objects takes and returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from .inputs import Region
from .ranges import Range, check_choice

SHAPES = ("outlines", "boxes", "points", "squared")
THRESHOLD = Range("threshold", 0, 1)
MAX_EXAMPLES = 1000
MAX_OBJECTS = 500_000
MAX_PIXELS = 20_000_000_000


@dataclass(frozen=True)
class ObjectOptions:
    """How to find objects.

    Attributes:
        threshold: The lowest score that counts. None sets it from the examples and the scene.
        shape: One of `SHAPES`: what stands for each object.
        area: Only objects whose middle lies in these polygons are found.
        index: A search index of the image, by which ground that cannot match is skipped.
        saved_examples: A file from an earlier run, in place of examples or beside them.
        with_rejected: Also list the objects that score under the threshold.
        scheduler: The address of a Dask scheduler, whose workers then run the networks.
    """

    threshold: float | None = None
    shape: str = SHAPES[0]
    area: tuple[Region, ...] = ()
    index: str | None = None
    saved_examples: str | None = None
    with_rejected: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        THRESHOLD.check(self.threshold)
        check_choice("shape", self.shape, SHAPES)


@dataclass(frozen=True)
class FoundObject:
    """One object. Its measures are its outline's, and None if the image has no place on Earth.

    Attributes:
        score: From 0 to 1. An example scores 1.
        wkb: Its polygon or point, in hex.
        area_m2: The true area.
        length_m: The longer side of the smallest rectangle round it; `width_m` is the shorter.
        direction: Of the longer side, in degrees clockwise from north, from 0 up to 180.
    """

    score: float
    wkb: str
    area_m2: float | None
    length_m: float | None
    width_m: float | None
    direction: float
    is_example: bool


@dataclass(frozen=True)
class FoundObjects:
    """Objects in `crs`, the best first. The first `count` score `threshold` or more.

    Attributes:
        warnings: What the user must know about the result, such as ground that was skipped.
    """

    objects: list[FoundObject]
    count: int
    threshold: float
    crs: str | None
    warnings: list[str] = field(default_factory=list)
