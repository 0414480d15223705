"""What Train local model is likely to want, from the layers of the project."""

from __future__ import annotations

from itertools import count
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..options.scenes import MODEL_SUFFIX
from .example_layer import ExampleLayer
from .layers import shown_bands
from .result_layers import result_layer

_CLASS_FIELDS = ("class", "class_name", "classname", "label", "category", "subtype", "type")
# The tools' own maps have these beside "class".
_MAP_FIELDS, _OUTLINE_FIELDS = {"confidence", "score"}, {"class", "area_ha"}


def site_values() -> dict[str, object]:
    """Prefer the disaster dock's examples, and otherwise layers that are shown and on top."""
    project = QgsProject.instance()
    tree, values = project.layerTreeRoot(), dict[str, object]()
    shown, results = tree.checkedLayers(), [*map(result_layer, ("heatmap", "classes", "hits"))]
    layers = sorted(tree.layerOrder(), key=lambda layer: layer not in shown)
    layers = [layer for layer in layers if layer.isValid() and layer not in results]
    clicked = ExampleLayer.find()
    vectors = [layer for layer in layers if isinstance(layer, QgsVectorLayer)]
    candidates = [clicked.layer, *vectors] if clicked else vectors
    examples = next((layer for layer in candidates if _class_field(layer)), None)
    if examples is not None:
        values |= {"EXAMPLES": examples, "CLASS_FIELD": _class_field(examples)}
    images = [x for x in layers if isinstance(x, QgsRasterLayer) and x.providerType() == "gdal"]
    # A single band is more often a mask or a DEM than the picture.
    images.sort(key=lambda image: (not _is_under(image, examples), image.bandCount() < 3))
    if images:
        values["INPUT"] = images[0]
        if bands := shown_bands(images[0]):
            values["BANDS"] = ",".join(map(str, bands))
    if project.absoluteFilePath():  # Otherwise the dialog offers a temporary file.
        names = (f"{project.baseName()}-site-{number}{MODEL_SUFFIX}" for number in count(1))
        paths = (Path(project.absolutePath(), name) for name in names)
        values["OUTPUT"] = str(next(path for path in paths if not path.exists()))
    return values


def _class_field(layer: QgsVectorLayer) -> str | None:
    names = {name.lower(): name for name in layer.fields().names()}
    is_shaped = layer.geometryType() in (Qgis.GeometryType.Point, Qgis.GeometryType.Polygon)
    is_map = ("level" in names and _MAP_FIELDS & {*names}) or {*names} - {"fid"} == _OUTLINE_FIELDS
    if not is_shaped or not layer.featureCount() or is_map:
        return None
    return next((str(names[name]) for name in _CLASS_FIELDS if name in names), None)


def _is_under(image: QgsRasterLayer, examples: QgsVectorLayer | None) -> bool:
    if examples is None:
        return True
    transform = QgsCoordinateTransform(examples.crs(), image.crs(), QgsProject.instance())
    try:
        return bool(image.extent().intersects(transform.transformBoundingBox(examples.extent())))
    except QgsCsException:
        return False
