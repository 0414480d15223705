"""Whether a job may leave out undeclared cloud: not if the user wants it, or its like, mapped."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...cache import Cache
from ...imagery.pixel_grid import grown
from ...options.inputs import LabelledRegions, Region
from ...options.outlines import ExamplesElsewhere, OutlineOptions
from ..physics.clouds import cloud_reach
from ..words.catalogue import CLOUD, Catalogue
from .examples import Pixels, by_cell, place_examples
from .fitting import all_labels
from .scene import Scene

_is_on_cloud: Cache[bool] = Cache(2000)


def may_hide_cloud(
    scene: Scene,
    examples: LabelledRegions,
    elsewhere: Sequence[ExamplesElsewhere],
    options: OutlineOptions,
) -> bool:
    catalogue = Catalogue(options.descriptions)
    names = {*options.names, *all_labels(examples, elsewhere)}
    if any(catalogue.describe(name).kind == CLOUD for name in names):
        return False
    is_marked = _marks_cloud(scene, examples.regions)
    for other in elsewhere:
        with Scene(other.scene, scene.progress) as there:
            is_marked = is_marked or _marks_cloud(there, other.places.regions)
    if is_marked:
        scene.warn("An example lies on what looks like cloud, so cloud is mapped as ground")
    return not is_marked


def _marks_cloud(scene: Scene, regions: Sequence[Region]) -> bool:
    if not regions or not scene.cloud_rules():
        return False
    placed = (pixels for pixels, _ in place_examples(scene, regions) if len(pixels))
    keyed = {(scene.key, pixels.tobytes()): pixels for pixels in placed}
    return any(_is_on_cloud.get_each([*keyed], lambda new: _judge(scene, [keyed[k] for k in new])))


def _judge(scene: Scene, examples: Sequence[Pixels]) -> list[bool]:
    """Tell for each example whether most of it looks like cloud."""
    rules, reach = scene.cloud_rules(), cloud_reach(scene.grid.resolution or 0)
    clouded = np.zeros(len(examples))
    for window, pixels, owners in by_cell(scene, examples):
        cloud = scene.cloud_in(scene.area.read(grown(window, reach)), rules)
        np.add.at(clouded, owners, cloud[*(pixels + reach).T])
    return list(2 * clouded > [len(pixels) for pixels in examples])
