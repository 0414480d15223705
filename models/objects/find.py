"""Find, outline and count the objects that are like a few examples."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.pixel_grid import box_of
from ...imagery.raster import Raster
from ...options.inputs import ImageInput, Region
from ...options.objects import MAX_OBJECTS, MAX_PIXELS, FoundObjects, ObjectOptions
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..guard import writes
from ..index.index import Index
from ..index.store import open_index
from ..model_file import check_model_name
from .marks import Warn
from .opening import open_search
from .overlap import separate
from .saved import write_examples
from .scene import open_picture, scaled
from .scoring import best_threshold
from .search import Search, blocks_in
from .shapes import Geometries, as_objects
from .skipping import likely_first

_DEFAULTS = ObjectOptions()
# Only an example scores 1.
_HIGHEST_SCORE = 0.999


@writes("saved_as")
@with_cpu_fallback
def find_objects(
    image: ImageInput,
    examples: Sequence[Region] = (),
    negatives: Sequence[Region] = (),
    options: ObjectOptions = _DEFAULTS,
    saved_as: Path | None = None,
    progress: Progress = silent,
) -> FoundObjects:
    """Return each object like the examples, those included.

    Examples are boxes, outlines or points, and negatives are points or polygons on wrong objects.
    Adding a point or a negative to a call that was made before only scores again, which is quick.
    `saved_as` gets the examples, for `options.saved_examples` on another image.
    """
    check_model_name(saved_as)
    warnings: list[str] = []

    def warn(note: str) -> None:
        warnings.append(note)
        progress(0, note)

    grid = (picture := open_picture(image)).grid
    for note in picture.notes:
        progress(0, note)
    area = _area(picture, options.area)
    index = open_index(options.index) if options.index else None
    with open_search(
        picture, examples, negatives, options.saved_examples, warn, progress
    ) as search:
        scene = search.scene
        _first_round(search, area := scaled(area, 1 / scene.patch), index, options.scheduler, warn)
        outlines, scores = _second_round(search, area, warn)
        threshold = best_threshold(scores) if options.threshold is None else options.threshold
        if not options.with_rejected:
            outlines, scores = outlines[scores >= threshold], scores[scores >= threshold]
        objects = as_objects(scaled(outlines, scene.patch), scores.tolist(), grid, options.shape)
        if saved_as:
            write_examples(saved_as, search.to_save())
    return FoundObjects(objects, int((scores >= threshold).sum()), threshold, grid.crs, warnings)


def _area(picture: Raster, regions: Sequence[Region]) -> shapely.Geometry:
    area = picture.grid.outline
    if regions and not (area := area & shapely.union_all([*map(picture.grid.place, regions)])).area:
        raise LandSiftError(f'The area lies outside "{picture.name}"; check its CRS.')
    if area.area > MAX_PIXELS:
        raise LandSiftError(
            f'"{picture.name}" has {area.area:,.0f} pixels to search, '
            f"past the limit of {MAX_PIXELS:,}; choose a smaller area."
        )
    return area


def _first_round(
    search: Search, area: shapely.Geometry, index: Index | None, scheduler: str | None, warn: Warn
) -> None:
    scene, blocks = search.scene, blocks_in(area)
    tiers = [blocks]
    if index is not None and search.examples:
        tiers = likely_first(scene, index, blocks, [e.outline for e in search.examples])
    elif index is not None:
        warn("The index is not used: it needs an example on this image")
    scene.progress(0, "Outlining candidates")
    remaining = iter(tiers)
    for number, tier in enumerate(remaining):
        if scheduler:
            search.propose_on(scheduler, tier)
        # The first tier holds the examples, so it says nothing about the rest.
        if not search.learn(tier, len(blocks)) and number:
            break
    if skipped := [*map(box_of, chain(*remaining))]:
        ground = scaled(shapely.union_all(skipped) & area, scene.patch)
        grid = scene.picture.grid
        size = f" ({ground.area * grid.pixel_areas().mean() / 1e6:.3g} km²)" * bool(grid.resolution)
        warn(
            f"Skipped {ground.area / scene.patch**2 / area.area:.0%} of the ground{size}, which "
            "the index finds least like the examples; leave it out to search everywhere"
        )


def _second_round(
    search: Search, area: shapely.Geometry, warn: Warn
) -> tuple[Geometries, NDArray[np.float64]]:
    """Return the outlines in patches and their scores, the best first."""
    outlines = [example.outline for example in search.examples]
    scores = [1.0] * len(outlines)
    for found, numbers, own in search.finds():
        search.scene.progress(1)
        outlines += map(found.outline, numbers.tolist())
        scores += own.astype(float).round(3).clip(max=_HIGHEST_SCORE).tolist()
        if len(outlines) > MAX_OBJECTS:
            raise LandSiftError(
                f"There are over {MAX_OBJECTS:,} candidates; search a smaller area."
            )
    order = np.argsort(np.negative(scores), kind="stable")
    shapes, scene = np.array(outlines, object)[order], search.scene
    kept = separate(shapes, scaled(scene.picture.grid.outline, 1 / scene.patch))
    if twice := (~kept[: len(search.examples)]).sum():
        warn(f"Counted once, as another example marks the same object: {twice} examples")
    kept &= shapely.intersects(area, shapely.centroid(shapes))
    return shapes[kept], np.array(scores)[order][kept]
