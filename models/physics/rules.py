"""The classes that an index or backscatter can tell with no examples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...imagery.reader import Spectra
from ..landcover.block import Planes
from ..scenes.names import class_key
from ..words.catalogue import Catalogue
from .indices import Criterion, Date, Index, MissingBands, fixed, under, white_level
from .sampling import Dates, Plot, sampled_values
from .threshold import Limits

WATER, FLOOD, BURN, LOSS, SNOW = "water", "flood", "burn scar", "vegetation loss", "snow"

_KINDS = {WATER: WATER, FLOOD: FLOOD, BURN: BURN, SNOW: SNOW, "deforestation": LOSS}
_OTHER_NAMES = {
    **dict.fromkeys((LOSS, "vegetation lost", "clearing", "forest clearing", "植被损失"), LOSS),
    **dict.fromkeys(("surface water", "permanent water"), WATER),
}
_NEEDS = {
    WATER: "green with nir or swir1, or radar",
    FLOOD: "green with nir or swir1, or radar",
    BURN: "nir and swir2",
    LOSS: "red with nir, or radar",
    SNOW: "green, nir and swir1",
}


@dataclass(frozen=True)
class Rule:
    """A pixel is of the class if it passes every test."""

    kind: str
    tests: tuple[Criterion, ...]

    def margin(self, images: Mapping[str, Spectra]) -> Planes:
        """Return (rows, columns), positive for the class."""
        return np.asarray(np.minimum.reduce([test.margin(images) for test in self.tests]))

    def __str__(self) -> str:
        return ", ".join(
            f"{test.title} {'under' if test.negated else 'over'} {test.threshold:.2f}"
            for test in self.tests
        )


def kind_of(name: str, catalogue: Catalogue) -> str | None:
    """Return the rule that a class name stands for, under any of its spellings."""
    others = {class_key(other): kind for other, kind in _OTHER_NAMES.items()}
    return others.get(class_key(name)) or _KINDS.get(catalogue.describe(name).name)


def fit_rule(kind: str, dates: Dates, plots: Sequence[Plot]) -> Rule:
    """Choose the tests that the bands allow, and set their thresholds from the scene."""
    needs = f'the name "{kind}" alone needs {_NEEDS[kind]}'
    after, *earlier = (
        Date(name, raster, needs, white_level(sampled_values(plots, name)))
        for name, raster in dates.rasters.items()
    )
    before = earlier[0] if earlier else None
    if kind == SNOW:
        tests = after.snow()
    elif kind in (BURN, LOSS):
        tests = (_burn if kind == BURN else _loss)(after, before)
    else:
        tests = (*after.water(), *([before.dry()] if before and kind == FLOOD else []))
    return Rule(kind, tuple(_fitted(test, plots) for test in tests))


def _burn(after: Date, before: Date | None) -> tuple[Criterion, ...]:
    """With two dates, the first test is dNBR (Key and Benson 2006)."""
    nbr = after.nbr()
    # Char is dark, where harvested fields, bare soil and roofs of the same NBR are bright.
    tests = [under("NIR", after.reflectance("nir"), 0.2)] if after.is_reflectance else []
    if after.is_reflectance and "swir1" in after.raster.roles:
        tests.append(under("SWIR1", after.reflectance("swir1"), 0.22))
    if "green" in after.raster.roles:
        tests.append(under("water index", after.ratio(["green"], ["nir", "swir1"]), -0.1))
    if "swir1" in after.raster.roles:  # Dry grass absorbs in the longer band, and char does not.
        tests.append(under("NBR2", after.ratio(["swir1"], ["swir2"]), 0.12))
    if before:
        dnbr = Criterion("dNBR", _drop(before.nbr(), nbr), Limits(0.1, 0.2, 0.27))
        return dnbr, under("NBR", nbr, 0.1), *tests
    if not after.is_reflectance:
        raise MissingBands(
            f'"{after.raster.name}" holds digital numbers, in which towns look burnt; '
            "give an earlier image, examples, or reflectance."
        )
    return Criterion("-NBR", lambda images: -nbr(images), Limits(0.05, 0.15, 0.25)), *tests


def _loss(after: Date, before: Date | None) -> tuple[Criterion, ...]:
    if before is None:
        raise MissingBands(
            f'The name "{LOSS}" alone needs an earlier image; give one, or examples.'
        )
    if role := after.radar:
        [role] = before.first_of(role)
        then = before.darkness(role)
        drop = Criterion(
            f"drop of {role.upper()} in dB", _drop(after.darkness(role), then), _DB_LOSS
        )
        return drop, before.dry(), after.dry()
    now, then = (date.ratio(["nir"], ["red"]) for date in (after, before))
    return (
        Criterion("drop of NDVI", _drop(then, now), Limits(0.15, 0.25, 0.35)),
        Criterion("NDVI before", then, fixed(0.3 if after.is_reflectance else 0.1)),
    )


# Clearing lowers C-band backscatter by 2 to 4 dB.
_DB_LOSS = Limits(2, 3, 4)


def _drop(first: Index, second: Index) -> Index:
    return lambda images: first(images) - second(images)


def _fitted(test: Criterion, plots: Sequence[Plot]) -> Criterion:
    if test.limits.lenient == test.limits.strict:
        return replace(test, threshold=test.limits.likely)
    values = np.concatenate([test.index(plot.block.images)[plot.sampled] for plot in plots])
    return replace(test, threshold=test.limits.threshold(values))
