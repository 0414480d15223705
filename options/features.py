"""What the job that classifies a user's own features takes and returns."""

from __future__ import annotations

from dataclasses import dataclass

from .inputs import Region
from .outlines import FEATURES
from .ranges import check_choice

DAMAGED, INTACT, UNOBSERVED = "damaged", "intact", "unobserved"
MAX_FEATURES = 500_000


@dataclass(frozen=True)
class PackedShapes:
    """A text file with a line of hexadecimal WKB for each feature, empty if it has no geometry.

    It crosses to the worker far quicker than 100,000 regions do.
    """

    path: str
    crs: str | None = None


@dataclass(frozen=True)
class FeatureOptions:
    """How to classify features.

    Attributes:
        names: Classes known by name, with or without examples.
        descriptions: A CSV table of sentences, for names that neither change nor physics tells.
        saved_model: A file from an earlier run, in place of examples and names.
        evidence: One of `FEATURES`. The first adds the encoder where pixels are fine enough.
        area: Features that do not touch these polygons are unobserved.
        scheduler: The address of a Dask scheduler, whose workers then run the encoder.
    """

    names: tuple[str, ...] = ()
    descriptions: str | None = None
    saved_model: str | None = None
    evidence: str = FEATURES[0]
    area: tuple[Region, ...] = ()
    scheduler: str | None = None

    def __post_init__(self) -> None:
        check_choice("kind of evidence", self.evidence, FEATURES)


@dataclass(frozen=True)
class FeatureClass:
    name: str
    colour: str
    count: int


@dataclass(frozen=True)
class ClassifiedFeatures:
    """The three long lists have an item for each feature, in the order in which they were given.

    Attributes:
        classes: The last is always `UNOBSERVED`.
        labels: Positions in `classes`.
        confidences: From 0 to 1, and 1 for a marked feature. None where unobserved.
        changes: From 0 to 1. None where unobserved, and without an earlier image.
        marked: The positions of the features that examples mark.
        uncertain: The positions of the least certain features, the least certain first.
        provenance: The text of a `Provenance`.
    """

    classes: list[FeatureClass]
    labels: list[int]
    confidences: list[float | None]
    changes: list[float | None]
    marked: list[int]
    uncertain: list[int]
    warnings: list[str]
    provenance: str
