"""The whole update: estimate every stage from a sample, then stream the study area once."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from rasterio.windows import Window

from ...imagery.outputs import Layout, check_geotiff
from ...imagery.sources.describe import describe_image
from ...options.inputs import ImageInput, LabelledRegions, RasterInput
from ...options.landcover import UpdateOptions, UpdateOutputs
from ...options.provenance import Provenance
from ...options.results import Written
from ...progress import Progress, silent
from ..guard import writes
from ..tables import write_table
from . import stages
from .block import Block
from .change_polygons import change_polygons, check_geojson
from .cleaner import fit_cleaner
from .marks import add_marks
from .registration import register
from .reports import write_update_report
from .statistics import TransitionCounts, sample_table
from .study_area import Layers

_OPTIONS, _OUTPUTS = UpdateOptions(), UpdateOutputs()


@writes("output", "extras")
def update_landcover(
    old_map: RasterInput,
    after: ImageInput,
    output: Path,
    before: ImageInput | None = None,
    options: UpdateOptions = _OPTIONS,
    extras: UpdateOutputs = _OUTPUTS,
    progress: Progress = silent,
    corrections: LabelledRegions | None = None,
) -> Written:
    """Bring a map to the date of `after`. Without `before`, it is cleaned against `after`.

    `corrections` are final where they lie, and are examples for the rest of the map.
    """
    notes: list[str] = []

    def noting(fraction: float, note: str = "") -> None:
        notes.append(note)
        progress(fraction, note)

    images = {"before": describe_image(before) if before else None, "after": describe_image(after)}
    area, legend = stages.area_for_rules(old_map, images, options.refine, noting)
    with area:
        classes = legend.classes(area.pixel_counts, area.maps["map"])
        shift, marks = register(area, noting), {}
        if corrections:
            added = add_marks(area, "corrections", corrections, classes, noting, legend)
            classes, marks = added.classes, {"corrections": added}
        labels = Layout(("class",), classes)
        provenance = Provenance(
            f"LandSift updated the map {area.maps['map'].name} with a classifier of the spectra. "
            "Its examples were that map's own labels, where the imagery confirmed them.",
            area.images["after"].name,
            area.images["before"].name if before else "",
        )
        rasters = {
            "output": (output, replace(labels, tags=provenance.tags())),
            "confidence": (extras.confidence, stages.CONFIDENCE),
            "status": (extras.status, stages.STATUS),
            "change": (extras.change if before else None, stages.CHANGE),
            "aligned": (extras.aligned, labels),
            **{
                name: (getattr(extras, name), labels) for name in ("refined", "filtered", "samples")
            },
        }
        check_geotiff(*(path for path, _ in rasters.values()))
        check_geojson(extras.changes)

        progress(0, "Estimating from a sample")
        cleaner, sample = fit_cleaner(area, shift, legend, options, noting)
        progress(0, "Training the classifier")
        relabeller = stages.fit_relabeller(sample, marks, classes, options.classify, noting)
        samples = sample_table(sample, classes)
        del sample
        counts, remarks = TransitionCounts(classes, area.grid), [note for note in notes if note]
        # The cleaned maps only train the classifier, so they are made in full only to be written.
        with_samples = bool(extras.refined or extras.filtered or extras.samples)

        def compute(block: Block) -> Layers:
            layers = cleaner.apply(block) if with_samples else cleaner.detect(block)
            with_confidence = bool(extras.confidence or extras.changes)
            found = stages.label_layers(relabeller, block.images["after"], layers, with_confidence)
            return layers | found | {"aligned": layers["map"]}

        def observe(window: Window, layers: Layers) -> None:
            counts.add(window, layers)
            trace(window, layers)

        def finish() -> None:
            if extras.transitions:
                write_table(extras.transitions, *counts.transitions())
            if extras.areas:
                write_table(extras.areas, *counts.areas())
            if extras.report:
                write_update_report(extras.report, old_map.path, remarks, counts, samples, cleaner)

        progress(0, "Updating the map")
        with change_polygons(extras.changes, area.grid, classes) as trace:
            written = stages.write_layers(area, compute, rasters, relabeller.halo, observe, finish)
    progress(1, counts.describe())
    return written
