"""Examples that remember their scene, so that they carry over to the next.

The disaster dock notes in each example the layer that it was marked on, and in that layer its
earlier image and cloud mask. A click on a burnt house then still shows a burnt house when the map
turns to another place, or to the date before.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from qgis.core import QgsFeature, QgsProject, QgsRasterLayer

from ...errors import LandSiftError
from ...options.inputs import ImageInput, LabelledRegions, Region
from ...options.outlines import ExamplesElsewhere, OutlineScene
from ..host import tr
from ..inputs import class_name, raster_input

SCENE_FIELD = "landsift_scene"
BEFORE_PROPERTY, MASK_PROPERTY = "landsift/before", "landsift/mask"


def project_scenes(project: QgsProject | None) -> dict[str, OutlineScene]:
    """Describe a project's raster files by their layer ids. Call it on the main thread."""
    layers = {
        key: layer
        for key, layer in (project.mapLayers() if project else {}).items()
        if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal"
    }
    rasters, scenes = {key: raster_input(layer) for key, layer in layers.items()}, {}
    for key, layer in layers.items():
        before = rasters.get(layer.customProperty(BEFORE_PROPERTY, ""))
        image = ImageInput(
            (rasters[key],), mask=rasters.get(layer.customProperty(MASK_PROPERTY, ""))
        )
        scenes[key] = OutlineScene(image, ImageInput((before,)) if before else None)
    return scenes


def by_scene(
    places: LabelledRegions,
    features: Iterable[QgsFeature],
    scene: OutlineScene,
    scenes: Mapping[str, OutlineScene],
) -> tuple[LabelledRegions, list[ExamplesElsewhere]]:
    """Part the examples of `scene` from those that were marked on another of `scenes`."""
    marked_on = {
        feature.id(): class_name(feature[SCENE_FIELD])
        for feature in features
        if feature.fields().lookupField(SCENE_FIELD) >= 0
    }
    groups: dict[OutlineScene, list[tuple[Region, str]]] = defaultdict(list)
    for region, label in zip(places.regions, places.labels):
        # Outside a project, as in qgis_process, the ids mean nothing.
        key = marked_on.get(region.id) if scenes else None
        groups[_read_like(scenes.get(key), scene) if key else scene].append((region, label))
    parted = {
        key: LabelledRegions(tuple(r for r, _ in rows), tuple(label for _, label in rows))
        for key, rows in groups.items()
    }
    own = parted.pop(scene, LabelledRegions((), ()))
    return own, [ExamplesElsewhere(*item) for item in parted.items()]


def _read_like(other: OutlineScene | None, scene: OutlineScene) -> OutlineScene:
    """Return `other` with the band roles of `scene`, and an earlier image only if that has one."""
    if other is None:
        raise LandSiftError(
            tr(
                "Some examples were marked on an image that is not in the project; "
                'delete them, or clear their field "{}" to use them on this image.'
            ).format(SCENE_FIELD)
        )
    if other.image.files[0].path == scene.image.files[0].path:
        return scene
    before = other.before and scene.before and replace(other.before, roles=scene.before.roles)
    return OutlineScene(replace(other.image, roles=scene.image.roles), before, scene.dem)
