"""Compare a map with a reference, and estimate its accuracy and the true areas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS, Codes
from ...options.assessment import Assessment, AssessmentTables, ChangeAccuracy, ReferenceSample
from ...options.inputs import LabelledRegions, RasterInput
from ...options.landcover import MAX_CLASSES
from ...options.results import Accuracy, ClassAccuracy, MapClass
from ...progress import Progress, silent
from ..guard import writes
from .accuracy_tables import write_accuracy_tables
from .estimators import UNSEEN_CHANGE, Flags, Floats, StratifiedSample
from .reference import Observations, observe_raster, observe_shapes
from .reports import write_accuracy_report
from .strata import MapPair, differs

_NO_TABLES = AssessmentTables()
# Fewer often agree by chance, and the normal interval then has no width at all.
_FEW_SAMPLES = 20
# The points' strata and the map cover the same ground if their areas agree this well.
_SAME_AREA = 0.98


@dataclass(frozen=True)
class _Design:
    """The strata: the points' own, which `of_features` numbers, or else the classes `codes`."""

    names: list[str]
    km2: Floats
    codes: list[int]
    of_features: NDArray[Any] | None

    @classmethod
    def of(cls, maps: MapPair, reference: RasterInput | LabelledRegions) -> _Design:
        if isinstance(reference, ReferenceSample) and reference.strata:
            km2 = dict(sorted(reference.strata_km2.items()))
            numbers = {name: number for number, name in enumerate(km2)}
            own = np.array([numbers.get(name, -1) for name in reference.strata])
            return cls(list(km2), np.array(list(km2.values())), [], own)
        names = [maps.describe(code).name for code in maps.km2]
        return cls(names, np.array(list(maps.km2.values())), list(maps.km2), None)

    def sample(self, seen: Observations) -> StratifiedSample:
        if self.of_features is None:
            strata = np.searchsorted(self.codes, seen.mapped)
        else:
            strata = self.of_features[seen.features]
        return StratifiedSample(strata, self.km2, seen.weights, seen.samples)

    def gaps(self, sample: StratifiedSample, figures: str) -> Iterator[str]:
        """Name the strata that have too few samples for `figures`."""
        sizes = list(zip(self.names, sample.sizes, strict=True))
        if empty := [name for name, size in sizes if not size]:
            yield f"Left out of {figures}, having no sample: {', '.join(empty)}"
        if few := [name for name, size in sizes if 0 < size < _FEW_SAMPLES]:
            names = ", ".join(few)
            yield f"Under {_FEW_SAMPLES} samples give rough intervals of {figures}: {names}"


@writes("report", "tables")
def assess_accuracy(
    class_map: RasterInput,
    reference: RasterInput | ReferenceSample | LabelledRegions,
    report: Path | None = None,
    progress: Progress = silent,
    old_map: RasterInput | None = None,
    tables: AssessmentTables = _NO_TABLES,
) -> Assessment:
    """A point or a polygon of the reference is one sample.

    A `ReferenceSample` with both dates gives the area that changed, and with `old_map` also the
    accuracy of the mapped change.
    """
    has_dates = isinstance(reference, ReferenceSample) and any(reference.labels_before)
    with MapPair(class_map, old_map if has_dates else None, progress) as maps:
        if isinstance(reference, RasterInput):
            seen = observe_raster(maps, reference)
        else:
            seen = observe_shapes(maps, reference)
    design, notes = _Design.of(maps, reference), []
    if design.of_features is not None and (added := np.count_nonzero(design.of_features < 0)):
        notes.append(f"{added:,} places have no stratum, as they were not drawn, and are left out")
        seen = seen.where(design.of_features[seen.features] >= 0)
    is_mapped = seen.mapped != NO_CLASS
    true = set(seen.true[is_mapped].tolist())
    if len(codes := sorted({*maps.km2, *true})) > MAX_CLASSES or not true & set(maps.km2):
        raise LandSiftError(
            "The reference shares no place and no class with the map; "
            "check its position, its CRS, its nodata value and that it uses the map's codes."
        )
    notes += _describe(seen, design, sum(maps.km2.values()))
    # A point off the map still tells how much of its own stratum is.
    seen = seen.where(is_mapped | (design.of_features is not None))
    sample, classes = design.sample(seen), [maps.describe(code) for code in codes]
    notes += design.gaps(sample, "the estimates")
    km2 = np.array([maps.km2.get(code, 0) for code in codes])
    accuracy = _accuracy(sample, seen.mapped, seen.true, seen.weights, km2, classes)
    changes = []
    if has_dates:
        dated = seen.where(seen.true_before != NO_CLASS)
        changes = list(_changes(design.sample(dated), dated, maps))
        if len(dated.true) < len(seen.true):
            notes.append(f"{dated.samples.sum():,.0f} samples have a class at both dates")
            notes += design.gaps(design.sample(dated), "the changes")
    elif old_map or tables.changes:
        notes.append("The reference has no classes of the old date, so change is not estimated")
    areas = _matrix(seen.mapped, seen.true, sample.km2, codes).tolist()
    assessment = Assessment(**vars(accuracy), km2=areas, changes=changes, notes=notes)
    for note in notes:
        progress(1, note)
    write_accuracy_tables(tables, assessment)
    if report:
        write_accuracy_report(report, class_map.path, assessment)
    return assessment


def estimate(counts: NDArray[Any], mapped_km2: Floats, classes: Sequence[MapClass]) -> Accuracy:
    """Estimate from an error matrix, with the map's classes (the rows of `counts`) as strata."""
    rows, columns = np.nonzero(counts)
    codes, weights = np.array([entry.code for entry in classes]), counts[rows, columns] * 1.0
    sample = StratifiedSample(rows, mapped_km2, weights, weights)
    return _accuracy(sample, codes[rows], codes[columns], weights, mapped_km2, classes)


def _accuracy(
    sample: StratifiedSample,
    mapped: Codes,
    true: Codes,
    weights: Floats,
    mapped_km2: Floats,
    classes: Sequence[MapClass],
) -> Accuracy:
    is_mapped, rows = mapped != NO_CLASS, []
    for entry, km2 in zip(classes, mapped_km2.tolist(), strict=True):
        has_class, is_true = mapped == entry.code, is_mapped & (true == entry.code)
        shares = *sample.ratio(is_true, has_class), *sample.ratio(has_class, is_true)
        rows.append(ClassAccuracy(entry.code, entry.name, *shares, km2, *sample.area(is_true)))
    counts = _matrix(mapped, true, weights, [entry.code for entry in classes])
    agreed = counts.trace() / counts.sum()
    chance = counts.sum(axis=1) @ counts.sum(axis=0) / counts.sum() ** 2
    kappa = float((agreed - chance) / (1 - chance)) if agreed < 1 else 1.0
    overall, margin = sample.ratio(mapped == true, is_mapped)
    return Accuracy(overall or 0.0, margin or 0.0, kappa, counts.round(6).tolist(), rows)


def _changes(
    sample: StratifiedSample, seen: Observations, maps: MapPair
) -> Iterator[ChangeAccuracy]:
    """Yield any change, and then each pair of classes that the reference has."""
    has_old, unseen = "old" in maps.maps, UNSEEN_CHANGE

    def figures(is_mapped: Flags, is_true: Flags, km2: float) -> tuple[Any, ...]:
        known = (*sample.ratio(is_true, is_mapped), *sample.ratio(is_mapped, is_true, unseen), km2)
        return (*(known if has_old else [None] * len(known)), *sample.area(is_true, unseen))

    changed = differs(seen.true_before, seen.true) & (seen.mapped != NO_CLASS)
    km2 = sum(maps.changed_km2.values(), 0.0)
    yield ChangeAccuracy(
        None, None, *figures(differs(seen.mapped_before, seen.mapped), changed, km2)
    )
    pairs = np.column_stack([seen.true_before, seen.true])[changed]
    for old, new in np.unique(pairs, axis=0).tolist():
        is_mapped = (seen.mapped_before == old) & (seen.mapped == new)
        is_true = changed & (seen.true_before == old) & (seen.true == new)
        found = figures(is_mapped, is_true, maps.changed_km2.get((old, new), 0.0))
        yield ChangeAccuracy(maps.describe(old), maps.describe(new), *found)


def _matrix(mapped: Codes, true: Codes, weights: Floats, codes: Sequence[int]) -> Floats:
    numbers, matrix = {code: n for n, code in enumerate(codes)}, np.zeros((len(codes), len(codes)))
    for row, column, weight in zip(mapped.tolist(), true.tolist(), weights.tolist(), strict=True):
        if row != NO_CLASS:
            matrix[numbers[row], numbers[column]] += weight
    return matrix


def _describe(seen: Observations, design: _Design, mapped_km2: float) -> Iterator[str]:
    is_mapped = seen.mapped != NO_CLASS
    samples, pixels = (each[is_mapped].sum() for each in (seen.samples, seen.weights))
    yield f"{samples:,.0f} samples lie on the map"
    if round(pixels) > round(samples):
        yield f"They are the reference's patches, and the matrix counts their {pixels:,.0f} pixels"
    if outside := np.count_nonzero(~is_mapped):
        yield f"{outside:,} lie outside it, or where it has no class"
    if design.of_features is None:
        yield "They are weighted by the areas of the map's classes"
        return
    yield "They are weighted by the strata in which they were drawn"
    if (km2 := design.km2.sum()) < _SAME_AREA * mapped_km2:
        yield f"Those cover {km2:,.1f} of the map's {mapped_km2:,.1f} km², and so do the estimates"
