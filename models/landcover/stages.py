"""What the single steps and the whole update share: fitting each stage, and writing its layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ...imagery.classes import NO_CLASS, Codes
from ...imagery.outputs import Layout, create_rasters
from ...imagery.raster import Raster
from ...imagery.reader import Spectra
from ...imagery.sources.describe import require_roles
from ...imagery.sources.maps import describe_map
from ...options.inputs import RasterInput
from ...options.landcover import ClassifyOptions, FilterOptions, RefineOptions
from ...options.results import MapClass, Written
from ...progress import Progress
from .block import Block, Sample, mask_labels
from .classifier import Examples
from .legend import Legend
from .map_legend import choose_legend, map_reader
from .marks import Marks
from .open_water import OpenWater
from .plausibility import check_band_order, check_codes, check_spectra
from .refine import Refiner, load_rules
from .relabel import STATUSES, Relabeller
from .study_area import Layers, StudyArea
from .subclasses import SubclassFilter

CHANGE = Layout(
    ("change",), (MapClass(0, "Unchanged", "#e6e6e6"), MapClass(1, "Changed", "#d7191c"))
)
STATUS = Layout(("status",), STATUSES)
CONFIDENCE = Layout(("confidence",))
# Caps the time of step 2, and gives a class of 1 % three thousand pixels.
_FILTER_PIXELS = 300_000


def area_for_rules(
    old_map: RasterInput,
    images: Mapping[str, Raster | None],
    options: RefineOptions,
    progress: Progress,
) -> tuple[StudyArea, Legend]:
    legend = choose_legend(options.legend, raster := describe_map(old_map), progress)
    surfaces = {"elevation": options.dem, "lights": options.night_lights}
    readers = {"map": partial(map_reader, legend)}
    return StudyArea(progress, {"map": raster}, images, surfaces, readers), legend


def fit_refiner(
    area: StudyArea,
    sample: Sample,
    name: str,
    legend: Legend,
    rules: str | None,
    progress: Progress,
) -> Refiner:
    """Fit the rules on the image `name`, once the legend and the bands have proved plausible."""
    image, table = area.images[name], load_rules(rules, legend)
    check_codes(area.pixel_counts, legend)
    if has_rules := {rule.type for rule in table} & {
        legend.type_of(code) for code in area.pixel_counts
    }:
        require_roles(image)
        check_band_order(image, sample.block.images[name])
    refiner = Refiner.fit(sample, name, image, legend, table)
    check_spectra(sample, name, refiner.indices, legend)
    if rules and (idle := {rule.type for rule in table} - has_rules):
        progress(0, f"No class of the map has these types of your rules: {', '.join(sorted(idle))}")
    if not has_rules:
        progress(0, "No class has a type with rules, so every label passes the rules")
    elif refiner.unused:
        progress(0, f"The inputs give no {', '.join(refiner.unused)}; the other rules are used")
    if rules:  # They replace all of ours.
        return refiner
    return replace(refiner, water=OpenWater.fit(sample, name, refiner.indices, legend))


def transferred(samples: Codes, change: Codes) -> Codes:
    """Step 4: keep the samples on ground that was seen not to change."""
    return mask_labels(samples, change == 0)


def fit_filter(codes: Codes, sample: Sample, name: str, options: FilterOptions) -> SubclassFilter:
    """Fit on the even windows alone: as a tool, this step cannot tell which classes were rare."""
    drawn = np.zeros(codes.shape, bool)
    drawn.ravel()[sample.draw(sample.even & (codes != NO_CLASS), _FILTER_PIXELS)] = True
    return SubclassFilter.fit(codes, sample.block.images[name], drawn, options)


def fit_relabeller(
    sample: Sample,
    marks: Mapping[str, Marks],
    classes: tuple[MapClass, ...],
    options: ClassifyOptions,
    progress: Progress,
) -> Relabeller:
    """Train on the sample's map "samples", and on the marks "samples" and "corrections"."""
    maps = sample.block.maps
    samples = maps["samples"]
    if "corrections" in maps:
        samples = mask_labels(samples, maps["corrections"] == NO_CLASS)
    drawn = Examples.under(samples, sample)
    # Beside the user's own samples, which are few, corrections keep their full weight.
    added = (m.examples if "samples" in marks else m.beside(drawn) for m in marks.values())
    examples = sum(added, drawn)
    relabeller = Relabeller.fit(examples, sample, options)
    if rare := [entry.name for entry in classes if entry.code not in relabeller.classifier.codes]:
        progress(0, f"Too few samples to learn, and so left as they were: {', '.join(rare)}")
    return relabeller


def label_layers(
    relabeller: Relabeller, image: Spectra, maps: Mapping[str, Codes], with_confidence: bool
) -> Layers:
    labels = relabeller.apply(image, maps.get("map"), maps.get("change"))
    if "corrections" in maps:
        labels = labels.overruled(maps["corrections"])
    layers: Layers = {"output": labels.codes, "status": labels.status}
    return layers | {"confidence": labels.confidence()} if with_confidence else layers


def write_layers(
    area: StudyArea,
    compute: Callable[[Block], Layers],
    outputs: Mapping[str, tuple[Path | None, Layout]],
    halo: int = 0,
    observe: Callable[[Window, Layers], None] = lambda *_: None,
    finish: Callable[[], None] = lambda: None,
) -> Written:
    """Stream the study area once into the outputs that have a path. They appear after `finish`."""
    wanted = {name: (path, layout) for name, (path, layout) in outputs.items() if path}
    with create_rasters(area.grid, wanted) as writers:
        for window, layers in area.stream(compute, halo):
            observe(window, layers)
            for name, writer in writers.items():
                writer.write(layers[name], window)
        finish()
    paths = {name: str(path) for name, (path, _) in wanted.items()}
    return Written(paths, {name: list(layout.classes) for name, (_, layout) in wanted.items()})
