"""Compare a map with a reference, and estimate accuracy and areas (Olofsson et al. 2014)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.classes import MAX_CODE, NO_CLASS, ClassReader, Codes
from ...imagery.pixel_grid import PixelGrid
from ...imagery.raster import overlap
from ...imagery.shapes import Polygons
from ...imagery.sources.maps import describe_map
from ...options.inputs import LabelledRegions, RasterInput
from ...options.landcover import MAX_CLASSES
from ...options.results import Accuracy, ClassAccuracy, MapClass
from ...progress import Progress, silent
from ..guard import writes
from .legend import NO_LEGEND
from .reports import write_accuracy_report
from .study_area import StudyArea

_Z_95 = 1.96
_Pairs = Counter[tuple[int, int]]


@writes("report")
def assess_accuracy(
    class_map: RasterInput,
    reference: RasterInput | LabelledRegions,
    report: Path | None = None,
    progress: Progress = silent,
) -> Accuracy:
    """A point of the reference is one sample; so is each pixel of a polygon or a raster."""
    pairs: _Pairs = Counter()
    with StudyArea(progress, {"map": class_map}, {}) as area:
        mapped = NO_LEGEND.classes(area.pixel_counts, area.maps["map"])
        truth: ClassReader | _Shapes
        if isinstance(reference, RasterInput):
            raster = describe_map(reference)
            overlap(area.maps["map"], raster)
            zero_is_class = 0 in area.pixel_counts or None
            truth = area.enter_context(ClassReader(raster.on(area.grid), zero_is_class))
        else:
            truth = _Shapes(reference, area.grid, mapped)
        km2 = np.zeros(MAX_CODE + 2)
        for window, layers in area.stream(lambda block: dict(block.maps), halo=0):
            codes = layers["map"]
            km2 += np.bincount(codes.ravel() - NO_CLASS, area.grid.km2(window), len(km2))
            pairs += _count(codes, truth.read_codes(window))
            if isinstance(truth, _Shapes):
                pairs += truth.count_points(codes, window)
    found = sorted({*area.pixel_counts, *(code for _, code in pairs)})
    if (
        not pairs
        or len(found) > MAX_CLASSES
        or not {code for _, code in pairs} & set(area.pixel_counts)
    ):
        raise LandSiftError(
            "The reference shares no place and no class with the map; "
            "check its position, its CRS and that it uses the map's codes."
        )
    counts = np.array([[pairs[row, column] for column in found] for row in found])
    classes = NO_LEGEND.classes(found, area.maps["map"])
    accuracy = estimate(counts, km2[np.array(found) - NO_CLASS], classes)
    notes = [f"{counts.sum():,} samples lie on the map"]
    if unsampled := [c.name for c in accuracy.classes if c.users is None and c.mapped_km2]:
        notes.append(f"Left out of the estimates, having no sample: {', '.join(unsampled)}")
    for note in notes:
        progress(1, note)
    if report:
        write_accuracy_report(report, class_map.path, notes, accuracy)
    return accuracy


def estimate(
    counts: NDArray[np.int64], mapped_km2: NDArray[np.float64], classes: Sequence[MapClass]
) -> Accuracy:
    """Apply the stratified estimators, with the map's classes (the rows of `counts`) as strata."""
    sampled = counts.sum(axis=1)
    total_km2 = mapped_km2[sampled > 0].sum()
    weights = (mapped_km2 * (sampled > 0) / total_km2)[:, None]
    within = counts / sampled.clip(1)[:, None]
    spread = within * (1 - within) / (sampled - 1).clip(1)[:, None]
    shares, variances = weights * within, weights**2 * spread
    true_share, own_variance = shares.sum(axis=0), variances.diagonal()
    producers = shares.diagonal() / true_share.clip(1e-30)
    producers_variance = (
        (1 - producers) ** 2 * own_variance + producers**2 * (variances.sum(axis=0) - own_variance)
    ) / true_share.clip(1e-30) ** 2

    def told(value: float, variance: float, known: bool) -> tuple[float | None, float | None]:
        return (float(value), _margin(variance)) if known else (None, None)

    rows = [
        ClassAccuracy(
            entry.code,
            entry.name,
            *told(within[n, n], spread[n, n], sampled[n] > 0),
            *told(producers[n], producers_variance[n], true_share[n] > 0),
            float(mapped_km2[n]),
            float(true_share[n] * total_km2),
            _margin(variances[:, n].sum() * total_km2**2),
        )
        for n, entry in enumerate(classes)
    ]
    agreed = counts.trace() / counts.sum()
    chance = (sampled / counts.sum()) @ (counts.sum(axis=0) / counts.sum())
    kappa = float((agreed - chance) / (1 - chance)) if chance < 1 else 1.0
    return Accuracy(
        float(shares.trace()), _margin(own_variance.sum()), kappa, counts.tolist(), rows
    )


def _margin(variance: float) -> float:
    return float(_Z_95 * np.sqrt(variance))


def _count(mapped: Codes, true: Codes) -> _Pairs:
    both, base = (mapped != NO_CLASS) & (true != NO_CLASS), MAX_CODE + 1
    keys, counts = np.unique(mapped[both].astype(np.int64) * base + true[both], return_counts=True)
    return Counter(
        {divmod(k, base): n for k, n in zip(keys.tolist(), counts.tolist(), strict=True)}
    )


class _Shapes(Polygons):
    """Labelled points and polygons, in a grid's pixels. A label is a code or a class name."""

    def __init__(
        self, reference: LabelledRegions, grid: PixelGrid, classes: Sequence[MapClass]
    ) -> None:
        by_name = {entry.name.casefold(): entry.code for entry in classes}
        codes = np.array([_code(label, by_name) for label in reference.labels], np.int32)
        shapes = np.array([grid.place(region) for region in reference.regions])
        is_area = shapely.area(shapes) > 0
        super().__init__(shapes[is_area], codes[is_area])
        points, owners = shapely.get_coordinates(shapes[~is_area], return_index=True)
        self._points, self._point_codes = np.floor(points).astype(int), codes[~is_area][owners]

    def count_points(self, mapped: Codes, window: Window) -> _Pairs:
        places = self._points - (window.col_off, window.row_off)
        inside = ((places >= 0) & (places < (window.width, window.height))).all(axis=1)
        return _count(mapped[places[inside, 1], places[inside, 0]], self._point_codes[inside])


def _code(label: str, by_name: dict[str, int]) -> int:
    text = label.strip().casefold().removesuffix(".0")
    if text.isdecimal() and int(text) <= MAX_CODE:
        return int(text)
    if text not in by_name:
        raise LandSiftError(
            f'The reference class "{label}" is not in the map; use its codes or its class names.'
        )
    return by_name[text]
