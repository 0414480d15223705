"""The dock's live map: the part in view, from evidence that is kept between clicks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.windows import Window

from ...cache import Cache
from ...imagery.outputs import Layout, check_geotiff, create_rasters
from ...imagery.pixel_grid import PixelGrid, grown
from ...options.inputs import LabelledRegions, Region
from ...options.outlines import ExamplesElsewhere, OutlineOptions, OutlineScene
from ...options.results import Preview, UncertainTile
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..guard import writes
from ..landcover.block import Mask
from ..physics.sampling import SMALL_IMAGE, observed
from .classes import ready_names
from .evidence import Evidence
from .fitting import all_labels
from .polygons import AreaCount
from .scene import Recipe, Scene
from .segment import DEFAULTS, NO_PLACES, class_areas, legend_of, mapping_unit, segmenter_for
from .segmenter import Decision

# Of an image too large to show whole: about the pixels of a map canvas.
_VIEW_PIXELS = 800**2
# Uncertainty that fills a square of this side is a kind of ground; a smaller one is a mixed edge.
_UNCERTAIN_SIDE = 6
# Suggestions come from different parts of the view, this many to a side.
_PARTS = 6
_views: Cache[tuple[Evidence, Mask]] = Cache(2)


@writes("output")
@with_cpu_fallback
def preview_outlines(
    scene: OutlineScene,
    output: Path,
    examples: LabelledRegions = NO_PLACES,
    options: OutlineOptions = DEFAULTS,
    view: Region | None = None,
    elsewhere: Sequence[ExamplesElsewhere] = (),
    progress: Progress = silent,
) -> Preview:
    """Write the map of `segment_few_shot`, and list the places where a click helps most.

    Of a large image it maps only `view` if that meets it, on coarser pixels if need be.
    Once there are examples, a name that has none is left out unless physics knows it.
    """
    check_geotiff(output)
    with Scene(scene, progress) as opened:
        if examples.regions or elsewhere:
            labels = {*all_labels(examples, elsewhere)}
            options = replace(options, names=ready_names(opened, options.names, labels))
        model = segmenter_for(scene, opened, examples, elsewhere, options)
        coarse, window, shrink = _view(opened, view)
        recipe, halo = model.recipe, opened.halo // shrink + 1
        key = (opened.key, recipe.key, window.flatten(), shrink)
        evidence, cloud = _views.get(
            key, lambda: _read(opened, recipe, coarse, grown(window, halo), shrink)
        )
        whole = model.decide(evidence, mapping_unit(opened, options) // shrink**2)
        inner = np.s_[..., halo:-halo, halo:-halo]
        opened.report_cloud(float(cloud[inner].mean()))
        decision = Decision(whole.codes[inner], whole.scores[inner], whole.owners)
        corner = coarse.transform @ Affine.translation(window.col_off, window.row_off)
        grid = replace(coarse, transform=corner, width=window.width, height=window.height)
        legend, counts = legend_of(model), AreaCount(grid, len(model.names) + 1)
        counts.add(decision.codes, 0)
        with create_rasters(grid, {"map": (output, Layout(("class",), legend))}) as writers:
            writers["map"].write(decision.codes, grid.window)
        uncertain = _least_certain(
            decision, grid, model.names, _UNCERTAIN_SIDE * max(opened.step // shrink, 1)
        )
        classes = [replace(c, tiles=c.tiles * shrink**2) for c in class_areas(legend, counts)]
        return Preview(
            str(output), classes, uncertain, grid.crs, grid == opened.grid, tuple(opened.warnings)
        )


def _view(scene: Scene, view: Region | None) -> tuple[PixelGrid, Window, int]:
    """Return a grid of pixels `shrink` times as wide, the view's window of it, and `shrink`."""
    grid = scene.grid
    if grid.width * grid.height <= SMALL_IMAGE:
        return grid, grid.window, 1
    seen = grid.place(view) & grid.outline if view else grid.outline
    if not seen.area:
        seen = grid.outline
    shrink = math.ceil(math.sqrt(seen.envelope.area / _VIEW_PIXELS))
    left, top, right, bottom = (edge / shrink for edge in seen.bounds)
    window = Window.from_slices((int(top), math.ceil(bottom)), (int(left), math.ceil(right)))
    return grid.coarser(shrink), window, shrink


def _read(
    scene: Scene, recipe: Recipe, grid: PixelGrid, window: Window, shrink: int
) -> tuple[Evidence, Mask]:
    """Return the evidence, and where undeclared cloud hides the ground."""
    with scene.dates.on(grid).open() as area:
        block = area.read(window)
        evidence = scene.evidence(recipe, scene.clear_part(block, shrink), shrink)
    return evidence, observed(block) & ~evidence.valid


def _least_certain(
    decision: Decision, grid: PixelGrid, names: Sequence[str], side: int
) -> list[UncertainTile]:
    """Return the least certain square of each part of the view, the least certain first."""
    rows, columns = grid.height // side, grid.width // side
    if not rows or not columns:
        return []
    # Three pixels along each side of a square judge it well enough.
    step = side // 3
    some = np.s_[..., step // 2 : rows * side : step, step // 2 : columns * side : step]
    sparse = Decision(decision.codes[some], decision.scores[some], decision.owners)
    sure = np.nan_to_num(sparse.confidence(), nan=9).reshape(rows, 3, columns, 3).mean(axis=(1, 3))
    found = []
    for ys in np.array_split(np.arange(rows), min(_PARTS, rows)):
        for xs in np.array_split(np.arange(columns), min(_PARTS, columns)):
            y, x = np.unravel_index(sure[np.ix_(ys, xs)].argmin(), (len(ys), len(xs)))
            y, x = ys[y], xs[x]
            if sure[y, x] <= 1:
                corners = side * np.array([[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]])
                places = np.column_stack(grid.transform @ corners.T).tolist()
                name = names[int(sparse.codes[3 * y + 1, 3 * x + 1]) - 1]
                found.append(UncertainTile(places, name, float(sure[y, x])))
    return sorted(found, key=lambda place: place.confidence)
