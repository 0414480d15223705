"""Outline classes to the pixel, and write the map with its areas and polygons."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.outputs import Layout, RasterWriter, check_geotiff, create_rasters
from ...imagery.pixel_grid import box_of, grown
from ...options.colours import class_colours
from ...options.inputs import LabelledRegions, Region
from ...options.outlines import ExamplesElsewhere, OutlineOptions, OutlineOutputs, OutlineScene
from ...options.results import ClassArea, MapClass, Outlines
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..guard import writes
from ..landcover.block import Block, Mask
from ..landcover.study_area import Layers, StudyArea
from ..model_file import check_model_name
from ..physics.rules import BURN
from ..physics.sampling import observed
from ..physics.severity import GRADES, Severity
from ..tables import write_table
from .cloud import may_hide_cloud
from .fitting import fit_segmenter
from .model_file import read_segmenter, write_segmenter
from .polygons import AreaCount, trace
from .provenance import describe_method, footprint_of
from .scene import Scene
from .segmenter import UNOBSERVED, Segmenter

NO_PLACES, DEFAULTS, _NO_OUTPUTS = LabelledRegions((), ()), OutlineOptions(), OutlineOutputs()
# Marks, for the count alone, the pixels outside the area that was asked for.
_OUTSIDE = 255


@writes("output", "outputs")
@with_cpu_fallback
def segment_few_shot(
    scene: OutlineScene,
    output: Path,
    examples: LabelledRegions = NO_PLACES,
    options: OutlineOptions = DEFAULTS,
    outputs: OutlineOutputs = _NO_OUTPUTS,
    elsewhere: Sequence[ExamplesElsewhere] = (),
    progress: Progress = silent,
) -> Outlines:
    """Write a class for each pixel of the scene's image, on its grid.

    Codes count from 1 in the order of the result's `classes`; 0 is unobserved.
    """
    check_geotiff(output, outputs.confidence, outputs.severity)
    check_model_name(outputs.model)
    with Scene(scene, progress) as opened, tempfile.TemporaryDirectory() as folder:
        # Opened first, because GDAL's settings must end after those of the writers.
        area, boundary = opened.area, boundary_of(opened, options.area)
        model = segmenter_for(scene, opened, examples, elsewhere, options)
        rules = [opened.rule(kind) for kind in model.recipe.kinds]
        severity = Severity.of(rules, outputs.severity is not None)
        job = _Job(opened, model, mapping_unit(opened, options), boundary, severity, outputs)
        files = {"output": (output, Layout(("class",), legend := legend_of(model)))}
        if outputs.confidence:
            files["confidence"] = (outputs.confidence, Layout(("confidence",)))
        if outputs.severity:
            files["severity"] = (outputs.severity, Layout(("severity",), GRADES))
        traced = {"traced": (Path(folder, "traced.tif"), files["output"][1])}
        with create_rasters(opened.grid, files) as writers:
            with create_rasters(opened.grid, traced if outputs.polygons else {}) as more:
                counts, grades = job.stream(area, writers | more, options.scheduler)
            polygons = [*trace(traced["traced"][0], opened.grid, progress)] if more else []
            classes = class_areas(legend, counts)
            unseen = ClassArea("unobserved", "", int(counts.pixels[0]), counts.km2(UNOBSERVED))
            graded = class_areas(GRADES, grades) if severity else []
            provenance = replace(
                describe_method(opened, model, examples, elsewhere, options),
                observed_km2=sum((c.km2 or 0.0 for c in classes), 0.0),
                unobserved_km2=unseen.km2 or 0.0,
                footprint=footprint_of(opened, boundary),
            )
            writers["output"].tag(provenance.tags())
            if outputs.areas:
                _write_areas(outputs.areas, [*classes, unseen], graded, model)
            if outputs.model:
                write_segmenter(outputs.model, model)
    return Outlines(classes, unseen, graded, polygons, opened.grid.crs, provenance.text())


def segmenter_for(
    given: OutlineScene,
    scene: Scene,
    examples: LabelledRegions,
    elsewhere: Sequence[ExamplesElsewhere],
    options: OutlineOptions,
) -> Segmenter:
    if not options.saved_model:
        if hides_cloud := may_hide_cloud(scene, examples, elsewhere, options):
            scene.hide_cloud()
        model = fit_segmenter(given, scene, examples, elsewhere, options)
        return replace(model, hides_cloud=hides_cloud)
    if examples.regions or elsewhere or options.names:
        raise LandSiftError("A saved model brings its classes; give it, or examples and names.")
    model = read_segmenter(Path(options.saved_model))
    if model.hides_cloud:
        scene.hide_cloud()
    if model.recipe.spectra:
        scene.check_fits(model.recipe.spectra, "the model")
    for kind in model.recipe.kinds:
        scene.rule(kind)  # Fitted here, as the threads that use it may not read.
    return model


def mapping_unit(scene: Scene, options: OutlineOptions) -> int:
    """By default four pixels, or four of the half metre that finer ones are blurred to."""
    return options.mapping_unit or min(4 * scene.step**2, 64)


def legend_of(model: Segmenter) -> tuple[MapClass, ...]:
    entries = zip(model.names, class_colours(model.names), strict=True)
    return tuple(MapClass(code, *entry) for code, entry in enumerate(entries, 1))


def class_areas(legend: Sequence[MapClass], counts: AreaCount) -> list[ClassArea]:
    return [
        ClassArea(c.name, c.colour, int(counts.pixels[c.code]), counts.km2(c.code)) for c in legend
    ]


@dataclass(frozen=True)
class _Job:
    """One pass over the image. `boundary` is in pixels."""

    scene: Scene
    model: Segmenter
    mapping_unit: int
    boundary: shapely.Geometry | None
    severity: Severity | None
    outputs: OutlineOutputs

    def stream(
        self, area: StudyArea, writers: dict[str, RasterWriter], scheduler: str | None
    ) -> tuple[AreaCount, AreaCount]:
        """Write the blocks, and return the areas of the classes and of the grades of severity."""
        grid, boundary = self.scene.grid, self.boundary
        counts, grades = (
            AreaCount(grid, len(self.model.names) + 1),
            AreaCount(grid, len(GRADES) + 1),
        )
        windows = [w for w in grid.blocks() if boundary is None or boundary.intersects(box_of(w))]
        if with_encoder := self.model.recipe.token_axes is not None:
            self.scene.dense  # noqa: B018 - opens the files before the threads start
        # A patch under the mapping unit reaches no further than that, so blocks agree on it.
        halo = self.scene.halo + self.mapping_unit
        if scheduler:
            self.scene.encode_on(scheduler, (grown(w, halo) for w in windows), with_encoder)
        clouded = 0
        for window, layers in area.stream(self._compute, halo, windows):
            clouded += int(np.count_nonzero(layers.get("cloud", 0)))
            counts.add(layers["counted"], window.row_off)
            if self.severity:
                grades.add(layers["severity"], window.row_off)
            for name, writer in writers.items():
                writer.write(layers[name], window)
        self.scene.report_cloud(clouded / max(counts.pixels.sum(), 1))
        return counts, grades

    def _compute(self, whole: Block) -> Layers:
        model, wanted, block = self.model, self._wanted(whole.window), self.scene.clear_part(whole)
        decision = model.decide(self.scene.evidence(model.recipe, block), self.mapping_unit, wanted)
        codes = decision.codes
        layers: Layers = {"output": codes}
        layers["counted"] = codes if wanted is None else np.where(wanted, codes, np.uint8(_OUTSIDE))
        if block is not whole:
            layers["cloud"] = observed(whole) & (layers["counted"] == UNOBSERVED)
        if self.outputs.confidence:
            layers["confidence"] = decision.confidence()
        if self.outputs.polygons:  # The background would be one polygon with a million holes.
            layers["traced"] = (
                codes if model.background is None else codes * (codes != model.background + 1)
            )
        if self.severity:
            layers["severity"] = self.severity.grades(block, codes == model.kinds.index(BURN) + 1)
        return layers

    def _wanted(self, window: Window) -> Mask | None:
        if self.boundary is None:
            return None
        corner = Affine.translation(window.col_off, window.row_off)
        part = shapely.clip_by_rect(self.boundary, *box_of(window).bounds)
        shapes = [] if part.is_empty else [part]
        return np.asarray(
            rasterize(shapes, (window.height, window.width), transform=corner, dtype="uint8") > 0
        )


def boundary_of(scene: Scene, area: Sequence[Region]) -> shapely.Geometry | None:
    if not area:
        return None
    shape = shapely.union_all([scene.grid.place(region) for region in area]) & scene.grid.outline
    if not shape.area:
        raise LandSiftError(f'The area lies outside "{scene.dates.after.name}"; check its CRS.')
    return shape


def _write_areas(
    path: Path, classes: Sequence[ClassArea], grades: Sequence[ClassArea], model: Segmenter
) -> None:
    burn = model.names[model.kinds.index(BURN)] if grades else ""
    named = [*((c.name, "", c) for c in classes), *((burn, g.name, g) for g in grades)]
    rows = [
        (
            name,
            c.tiles,
            *(("", "") if c.km2 is None else (round(100 * c.km2, 4), round(c.km2, 6))),
            *[grade][: bool(grades)],
        )
        for name, grade, c in named
    ]
    write_table(path, ("class", "pixels", "area_ha", "km2", *["severity"][: bool(grades)]), rows)
