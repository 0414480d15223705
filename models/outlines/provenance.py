"""Say in words how a map of outlines was made."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import shapely
import shapely.affinity

from ...imagery.coordinates import project
from ...options.inputs import LabelledRegions, Region
from ...options.outlines import ExamplesElsewhere, OutlineOptions
from ...options.provenance import Provenance, examples_sentence
from ..physics.rules import FLOOD
from ..physics.sampling import BEFORE
from .fitting import all_labels
from .scene import Scene
from .segmenter import Segmenter


def describe_method(
    scene: Scene,
    model: Segmenter,
    examples: LabelledRegions,
    elsewhere: Sequence[ExamplesElsewhere],
    options: OutlineOptions,
) -> Provenance:
    before = scene.dates.rasters.get(BEFORE)
    if model.linear is None:
        rules = "; ".join(f"{kind}: {scene.rule(kind)}" for kind in model.recipe.kinds)
        how = f"by a physical rule ({rules})"
    else:
        evidence = "spectra" if model.recipe.token_axes is None else "spectra and DINOv2 texture"
        how = f"by a linear classifier on the {evidence}{' of both dates' * bool(before)}"
    source = examples_sentence(all_labels(examples, elsewhere))
    if options.saved_model:
        source = f"It applied the saved model {Path(options.saved_model).name}."
    if FLOOD in model.kinds and not before:
        how += "; without an earlier image, flood includes permanent water"
    if scene.clouds:
        how += "; thick cloud was looked for, as no mask was given"
    method = f"LandSift labelled each pixel {how}. {source}"
    return Provenance(method, scene.dates.after.name, before.name if before else "")


def footprint_of(scene: Scene, boundary: shapely.Geometry | None) -> str:
    """Return the hull of the image, or of a boundary in its pixels, as WKT in degrees."""
    grid = scene.grid
    if grid.resolution is None:
        return ""
    hull = (boundary or grid.outline).convex_hull
    placed = shapely.affinity.affine_transform(hull, grid.transform.to_shapely())
    moved = project(Region(shapely.geometry.mapping(placed), grid.crs), "EPSG:4326")
    return str(shapely.to_wkt(moved.simplify(1e-6), rounding_precision=7))
