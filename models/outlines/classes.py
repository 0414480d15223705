"""Which classes a job has, and what tells each of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...errors import LandSiftError
from ...options.landcover import MAX_CLASSES
from ...options.scenes import NORMAL, OTHER
from ..physics.indices import MissingBands
from ..physics.rules import BURN, FLOOD, LOSS, SNOW, WATER, kind_of
from ..physics.sampling import BEFORE
from ..scenes.names import class_key, merge_names
from ..words.catalogue import ANOMALY, Catalogue, Description
from .scene import Scene

# Where two rules find a pixel, the earlier keeps it: a flood is water, and a burn loses vegetation.
PRECEDENCE = (FLOOD, SNOW, WATER, BURN, LOSS)


@dataclass(frozen=True)
class Classes:
    """`labels` are the examples' positions in `names`. `Segmenter` explains the others."""

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    background: int | None
    labels: list[int]

    @classmethod
    def of(
        cls, scene: Scene, labels: Sequence[str], named: Sequence[str], catalogue: Catalogue
    ) -> Classes:
        names, numbers = merge_names([*named, *labels])
        shown = set(numbers := numbers[len(named) :])
        if not 0 < len(names) < MAX_CLASSES:
            raise LandSiftError(
                f"There are {len(names)} classes, past the limit of {MAX_CLASSES - 1}; "
                "check that the class field holds names and not ids."
                if names
                else "There are no classes; give examples, names, or a saved model."
            )
        kinds: list[str] = []
        for number, name in enumerate(names):
            kind = kind_of(name, catalogue) or ""
            is_usable = kind and kind not in kinds and _answers(scene, kind, number in shown)
            kinds.append(kind if is_usable else "")
        described = [catalogue.describe(name) for name in names]
        is_rest = [*map(_is_rest, described)]
        is_harm = [d.kind == ANOMALY or k == LOSS for d, k in zip(described, kinds, strict=True)]
        background = is_rest.index(True) if any(is_rest) else None
        if background is not None and len(names) == 1:
            raise LandSiftError(f'"{names[0]}" is the only class; add the one to outline.')
        # Names and disasters pick things out of a scene. Other examples share all of it out.
        picks = all(
            h or k or n not in shown for n, (h, k) in enumerate(zip(is_harm, kinds, strict=True))
        )
        if background is None and (len(names) == 1 or picks):
            background = len(names)
            names.append(NORMAL if all(is_harm) else OTHER)
            kinds.append("")
        return cls(tuple(names), tuple(kinds), background, numbers)

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(kind for kind in PRECEDENCE if kind in self.kinds)


def ready_names(scene: Scene, names: Sequence[str], shown: Collection[str]) -> tuple[str, ...]:
    """Return the names that need no description: `shown` by examples, or told by a rule."""
    catalogue, ready = Catalogue(), []
    for name in names:
        with suppress(MissingBands):
            kind = kind_of(name, catalogue)
            if name in shown or _is_rest(catalogue.describe(name)) or (kind and scene.rule(kind)):
                ready.append(name)
    return tuple(ready)


def _is_rest(description: Description) -> bool:
    return description.name == NORMAL or class_key(description.name) == OTHER


def _answers(scene: Scene, kind: str, has_examples: bool) -> bool:
    try:
        rule = scene.rule(kind)
    except MissingBands:
        if has_examples:
            return False
        raise
    scene.progress(0, f"By its name, {kind} is {rule}")
    if kind == FLOOD and BEFORE not in scene.dates.rasters:
        scene.warn("Without an earlier image, flood includes permanent water")
    return True
