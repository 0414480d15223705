"""Each step of the update as a job of its own. Chained, they do what `update_landcover` does."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...imagery.classes import ChangeReader
from ...imagery.outputs import Layout, check_geotiff
from ...imagery.sources.describe import describe_image, require_roles
from ...imagery.sources.files import SENSOR_TAG
from ...options.inputs import ImageInput, LabelledRegions, RasterInput
from ...options.landcover import CHANGE_METHODS, ClassifyOptions, FilterOptions, RefineOptions
from ...options.results import MapClass, Written
from ...progress import Progress, silent
from ..guard import writes
from ..tables import write_table
from . import change, stages
from .block import Block
from .legend import NO_LEGEND, Legend
from .marks import add_marks
from .plausibility import check_band_order
from .registration import register, register_as_in, shift_tags
from .statistics import subclass_table, threshold_table
from .study_area import Layers, StudyArea, without_notes

_REFINE, _FILTER, _CLASSIFY = RefineOptions(), FilterOptions(), ClassifyOptions()


@writes("output")
def prepare_image(image: ImageInput, output: Path, progress: Progress = silent) -> Written:
    """Write an image as one GeoTIFF of named bands: scaled, and with NaN for cloud and fill."""
    check_geotiff(output)
    described = describe_image(image)
    require_roles(described)
    with StudyArea(progress, {}, {"image": described}) as area:
        if described.roles_guessed:
            check_band_order(described, area.sample().block.images["image"])

        def compute(block: Block) -> Layers:
            spectra = block.images["image"]
            return {"output": np.where(spectra.valid, spectra.values, np.float32(np.nan))}

        layout = Layout(described.roles, tags={SENSOR_TAG: described.sensor})
        return stages.write_layers(area, compute, {"output": (output, layout)})


@writes("output", "thresholds")
def refine_landcover(
    old_map: RasterInput,
    image: ImageInput,
    output: Path,
    options: RefineOptions = _REFINE,
    thresholds: Path | None = None,
    progress: Progress = silent,
) -> Written:
    """Write the map without the labels that an image of its own date contradicts."""
    check_geotiff(output)
    area, legend = stages.area_for_rules(
        old_map, {"image": describe_image(image)}, options, progress
    )
    with area:
        layout = _classes(area, "map", legend)
        register(area, progress)
        refiner = stages.fit_refiner(area, area.sample(), "image", legend, options.rules, progress)
        layout = replace(layout, tags=shift_tags(area, "image"))
        written = stages.write_layers(
            area, lambda block: {"output": refiner.apply(block)}, {"output": (output, layout)}
        )
    if thresholds:
        write_table(thresholds, *threshold_table(refiner.thresholds, layout.classes))
    return written


@writes("output", "clusters")
def filter_samples(
    old_map: RasterInput,
    image: ImageInput,
    output: Path,
    options: FilterOptions = _FILTER,
    clusters: Path | None = None,
    progress: Progress = silent,
) -> Written:
    """Write the map without its small or confusable spectral subclasses."""
    check_geotiff(output)
    with StudyArea(progress, {"map": old_map}, {"image": describe_image(image)}) as area:
        layout = _classes(area, "map")
        register_as_in(area, "map", progress)
        sample = area.sample(rare_classes=False)
        subclass_filter = stages.fit_filter(sample.block.maps["map"], sample, "image", options)
        written = stages.write_layers(
            area,
            lambda block: {
                "output": subclass_filter.apply(block.maps["map"], block.images["image"])
            },
            {"output": (output, layout)},
        )
    if clusters:
        write_table(clusters, *subclass_table(subclass_filter.subclasses, layout.classes))
    return written


@writes("output", "magnitude")
def detect_change(
    before: ImageInput,
    after: ImageInput,
    output: Path,
    method: str = CHANGE_METHODS[0],
    magnitude: Path | None = None,
    grid: RasterInput | None = None,
    progress: Progress = silent,
) -> Written:
    """Write 1 where the ground changed and 0 where not, on the grid of `grid` or else `before`.

    If `grid` is a map, both images are registered to it.
    """
    check_geotiff(output, magnitude)
    images = {"before": describe_image(before), "after": describe_image(after)}
    with StudyArea(progress, {}, images, grid=grid) as area:
        # An area of its own, so that the final pass need not read `grid`.
        with StudyArea(without_notes(progress), {}, images, {"map": grid}, grid=grid) as probe:
            shift, area.shifts = register(probe, progress), probe.shifts
        detector = change.ChangeDetector.fit(area.sample(rare_classes=False), method, shift)
        progress(0, detector.describe())

        def compute(block: Block) -> Layers:
            amounts = detector.magnitude(block)
            return {"output": detector.mask(amounts), "magnitude": amounts}

        layout = replace(stages.CHANGE, tags=shift_tags(area, "after"))
        outputs = {"output": (output, layout), "magnitude": (magnitude, Layout(("change",)))}
        return stages.write_layers(area, compute, outputs, change.HALO)


@writes("output")
def transfer_samples(
    samples: RasterInput, change_mask: RasterInput, output: Path, progress: Progress = silent
) -> Written:
    """Write the samples that lie on unchanged ground."""
    check_geotiff(output)
    maps = {"samples": samples, "change": change_mask}
    with StudyArea(progress, maps, {}, readers={"change": ChangeReader}) as area:
        return stages.write_layers(
            area,
            lambda block: {"output": stages.transferred(**block.maps)},
            {"output": (output, _classes(area, "samples"))},
        )


@writes("output", "confidence", "status")
def classify_pixels(
    samples: RasterInput | LabelledRegions,
    image: ImageInput,
    output: Path,
    options: ClassifyOptions = _CLASSIFY,
    old_map: RasterInput | None = None,
    change_mask: RasterInput | None = None,
    confidence: Path | None = None,
    status: Path | None = None,
    progress: Progress = silent,
    corrections: LabelledRegions | None = None,
) -> Written:
    """Classify an image from a raster of samples, or from points and polygons.

    With `old_map`, its labels stay unless there is evidence against them. `corrections` are final
    where they lie, and are samples too.
    """
    check_geotiff(output, confidence, status)
    drawn, raster = (samples, None) if isinstance(samples, LabelledRegions) else (None, samples)
    maps = {"map": old_map, "samples": raster, "change": change_mask}
    images = {"after": describe_image(image)}
    with StudyArea(progress, maps, images, readers={"change": ChangeReader}) as area:
        classes: tuple[MapClass, ...] = ()
        if raster or old_map:
            classes = _classes(area, "samples" if raster else "map").classes
        register_as_in(area, "change", progress)
        marks = {}
        for name, given, radius in (("samples", drawn, 1), ("corrections", corrections, 0)):
            if given:
                marks[name] = add_marks(area, name, given, classes, progress, point_radius=radius)
                classes = marks[name].classes
        relabeller = stages.fit_relabeller(area.sample(), marks, classes, options, progress)
        if raster:  # It may have classes that the map lacks.
            learnt = NO_LEGEND.classes(relabeller.classifier.codes.tolist(), area.maps["samples"])
            by_code = {entry.code: entry for entry in (*learnt, *classes)}
            classes = tuple(by_code[code] for code in sorted(by_code))
        layout = Layout(("class",), classes)

        def compute(block: Block) -> Layers:
            spectra = block.images["after"]
            return stages.label_layers(relabeller, spectra, block.maps, bool(confidence))

        outputs = {
            "output": (output, layout),
            "confidence": (confidence, stages.CONFIDENCE),
            "status": (status, stages.STATUS),
        }
        return stages.write_layers(area, compute, outputs, relabeller.halo)


def _classes(area: StudyArea, name: str, legend: Legend = NO_LEGEND) -> Layout:
    return Layout(("class",), legend.classes(area.pixel_counts, area.maps[name]))
