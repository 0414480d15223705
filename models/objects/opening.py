"""From what the user gave to a search that is ready to run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.fingerprint import file_version
from ...imagery.raster import Raster
from ...options.inputs import Region
from ...progress import Progress
from ..cores import core_count
from .descriptors import DESCRIPTOR
from .examples import boxes_round
from .marks import Warn, patch_for, place_marks, rounded_patch
from .saved import read_examples, resized
from .scene import ObjectScene, encoder_pool, scaled
from .search import Marks, Search

# Where there are only points, this many set the scale. Later ones correct the result.
_GUIDING_POINTS = 3
_boxes: Cache[list[shapely.Polygon]] = Cache(8)


@contextmanager
def open_search(
    picture: Raster,
    examples: Sequence[Region],
    negatives: Sequence[Region],
    saved_examples: str | None,
    warn: Warn,
    progress: Progress,
) -> Iterator[Search]:
    if not (examples or saved_examples):
        raise LandSiftError("There is no example; draw a box round one object, or give saved ones.")
    saved = read_examples(Path(saved_examples)) if saved_examples else None
    placed = place_marks(picture, examples, "example", warn)
    if not (placed or saved):
        raise LandSiftError(
            f'No example lies on what "{picture.name}" shows; '
            "check their CRS, and its nodata value and mask."
        )
    wrong = place_marks(picture, negatives, "negative", warn)
    drawn, clicked = [s for s in placed if s.area], [s for s in placed if not s.area]
    with encoder_pool(core_count()) as pool:
        if not (drawn or saved):
            drawn = _guessed_boxes(picture, clicked[:_GUIDING_POINTS], pool, progress)
            clicked = clicked[_GUIDING_POINTS:]
        saved_patch = saved.patch_on(picture, warn) if saved else 0
        patch = patch_for(drawn, warn) if drawn else rounded_patch(saved_patch)
        known = [np.zeros(0, DESCRIPTOR)] * 2
        if saved:
            known = [resized(a, saved_patch / patch) for a in (saved.examples, saved.negatives)]
        shapes = (scaled(np.array(s, object), 1 / patch).tolist() for s in (drawn, clicked, wrong))
        with ObjectScene(picture, patch, pool, progress) as scene:
            yield Search(scene, Marks(*shapes, *known))


def _guessed_boxes(
    picture: Raster, points: Sequence[shapely.Point], pool: Executor, progress: Progress
) -> list[shapely.Polygon]:
    key = (picture, *map(file_version, picture.paths), *(point.wkb for point in points))
    if not (boxes := _boxes.get(key, partial(boxes_round, picture, points, pool, progress))):
        raise LandSiftError("There is no distinct object under a point; draw a box round one.")
    size = np.sqrt(shapely.area(boxes)).mean()
    progress(0, f"Taking the objects under the points to be about {size:.0f} pixels across")
    return boxes
