"""Each step of the update as a job of its own. Chained, they do what `update_landcover` does."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...imagery.classes import ChangeReader
from ...imagery.outputs import Layout
from ...imagery.roles import SENSOR_TAG, describe_image, require_roles
from ...options.inputs import ImageInput, RasterInput
from ...options.landcover import CHANGE_METHODS, ClassifyOptions, FilterOptions, RefineOptions
from ...options.results import Written
from ...progress import Progress, silent
from ..tables import write_table
from . import change, stages
from .block import Block
from .findings import subclass_table, threshold_table
from .legend import NO_LEGEND, Legend
from .plausibility import check_band_order
from .site import Layers, Site
from .subclasses import SubclassFilter

_REFINE, _FILTER, _CLASSIFY = RefineOptions(), FilterOptions(), ClassifyOptions()


def prepare_image(image: ImageInput, output: Path, progress: Progress = silent) -> Written:
    """Write an image as one GeoTIFF of named bands: scaled, and with NaN for cloud and fill."""
    described = describe_image(image)
    require_roles(described)
    with Site(progress, {}, {"image": described}) as site:
        site.check_outputs(output)
        if described.is_guessed:
            check_band_order(described, site.sample().block.images["image"])

        def compute(block: Block) -> Layers:
            spectra = block.images["image"]
            return {"output": np.where(spectra.valid, spectra.values, np.float32(np.nan))}

        layout = Layout(described.roles, tags={SENSOR_TAG: described.sensor})
        return stages.write_layers(site, compute, {"output": (output, layout)})


def refine_landcover(
    old_map: RasterInput,
    image: ImageInput,
    output: Path,
    options: RefineOptions = _REFINE,
    thresholds: Path | None = None,
    progress: Progress = silent,
) -> Written:
    """Write the map without the labels that an image of its own date contradicts."""
    site, legend = stages.site_for_rules(
        old_map, {"image": describe_image(image)}, options, progress
    )
    with site:
        site.check_outputs(output, others=(thresholds,), spare=[options.legend, options.rules])
        refiner = stages.fit_refiner(site, site.sample(), "image", legend, options.rules, progress)
        layout = _classes(site, old_map, legend)
        written = stages.write_layers(
            site, lambda block: {"output": refiner.apply(block)}, {"output": (output, layout)}
        )
    if thresholds:
        write_table(thresholds, *threshold_table(refiner.thresholds, layout.classes))
    return written


def filter_samples(
    old_map: RasterInput,
    image: ImageInput,
    output: Path,
    options: FilterOptions = _FILTER,
    clusters: Path | None = None,
    progress: Progress = silent,
) -> Written:
    """Write the map without its small or confusable spectral subclasses."""
    with Site(progress, {"map": old_map}, {"image": describe_image(image)}) as site:
        site.check_outputs(output, others=(clusters,))
        layout, sample = _classes(site, old_map), site.sample()
        codes, spectra = sample.block.maps["map"], sample.block.images["image"]
        kept = SubclassFilter.fit(codes, spectra, sample.inside, options)
        written = stages.write_layers(
            site,
            lambda block: {"output": kept.apply(block.maps["map"], block.images["image"])},
            {"output": (output, layout)},
        )
    if clusters:
        write_table(clusters, *subclass_table(kept.subclasses, layout.classes))
    return written


def detect_change(
    before: ImageInput,
    after: ImageInput,
    output: Path,
    method: str = CHANGE_METHODS[0],
    magnitude: Path | None = None,
    grid: RasterInput | None = None,
    progress: Progress = silent,
) -> Written:
    """Write 1 where the ground changed and 0 where not, on the grid of `grid` or else `before`."""
    images = {"before": describe_image(before), "after": describe_image(after)}
    with Site(progress, {}, images, grid=grid) as site:
        site.check_outputs(output, magnitude)
        detector = change.ChangeDetector.fit(site.sample(), method)
        progress(0, detector.describe())

        def compute(block: Block) -> Layers:
            amounts = detector.magnitude(block)
            return {"output": detector.mask(amounts), "magnitude": amounts}

        outputs = {"output": (output, stages.CHANGE), "magnitude": (magnitude, Layout(("change",)))}
        return stages.write_layers(site, compute, outputs, change.HALO)


def transfer_samples(
    samples: RasterInput, change_mask: RasterInput, output: Path, progress: Progress = silent
) -> Written:
    """Write the samples that lie on unchanged ground."""
    maps = {"samples": samples, "change": change_mask}
    with Site(progress, maps, {}, readers={"change": ChangeReader}) as site:
        site.check_outputs(output)
        return stages.write_layers(
            site,
            lambda block: {"output": stages.transferred(**block.maps)},
            {"output": (output, _classes(site, samples))},
        )


def classify_pixels(
    samples: RasterInput,
    image: ImageInput,
    output: Path,
    options: ClassifyOptions = _CLASSIFY,
    old_map: RasterInput | None = None,
    change_mask: RasterInput | None = None,
    confidence: Path | None = None,
    status: Path | None = None,
    progress: Progress = silent,
) -> Written:
    """Classify an image. With `old_map`, its labels stay unless there is evidence against them."""
    maps = {"map": old_map, "samples": samples, "change": change_mask}
    images = {"after": describe_image(image)}
    with Site(progress, maps, images, readers={"change": ChangeReader}) as site:
        site.check_outputs(output, confidence, status)
        sample, layout = site.sample(), _classes(site, samples)
        known = sample.block.maps
        relabeller = stages.fit_relabeller(sample, known, layout.classes, options, progress)
        codes = sorted({*site.census, *relabeller.classifier.codes.tolist()})
        layout = replace(layout, classes=NO_LEGEND.classes(codes, samples.path))

        def compute(block: Block) -> Layers:
            found, spectra = block.maps, block.images["after"]
            labels = relabeller.apply(
                spectra, found["samples"], found.get("map"), found.get("change")
            )
            return stages.label_layers(labels, bool(confidence))

        outputs = {
            "output": (output, layout),
            "confidence": (confidence, stages.CONFIDENCE),
            "status": (status, stages.STATUS),
        }
        return stages.write_layers(site, compute, outputs, relabeller.halo)


def _classes(site: Site, raster: RasterInput, legend: Legend = NO_LEGEND) -> Layout:
    return Layout(("class",), legend.classes(site.census, raster.path))
