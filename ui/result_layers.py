"""The docks' layers. Each result refills them, and their files are saved inside the project."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsLayerTreeLayer,
    QgsMapLayer,
    QgsProject,
    QgsProperty,
    QgsRasterLayer,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtGui import QColor

from ..algorithms.features import hit_features, hit_fields, result_crs
from ..algorithms.host import tr
from ..algorithms.styles import style_classes, style_heatmap, style_hits
from ..options.results import Heatmap, Preview, SearchResult
from .vector_files import write_temporary

_ROLE, _SET_ASIDE = "landsift/result", "landsift/set_aside"
MARKS = "marks"
# From the top of the layer tree down, so that no result hides a finer one.
_ORDER = ("examples", MARKS, "features", "objects", "hits", "kept", "heatmap")
# Unlike the cyan of live results, and the yellow, green and red of marks.
_KEPT_COLOURS = ("#ff4dff", "#ff9900", "#ffffff", "#9d7bff")


def result_layer(role: str) -> QgsMapLayer | None:
    """Return the project's layer with this role, such as "hits", "heatmap" or "classes"."""
    layers = QgsProject.instance().mapLayers().values()
    return next((layer for layer in layers if layer.customProperty(_ROLE) == role), None)


def vector_layer(path: str, title: str) -> QgsVectorLayer:
    """Open a file without asking the user for its CRS."""
    settings = QgsVectorLayer.LayerOptions()
    settings.skipCrsValidation = True
    return QgsVectorLayer(path, title, "ogr", settings)


def raster_layer(path: str, title: str) -> QgsRasterLayer:
    """Open a file without asking the user for its CRS."""
    settings = QgsRasterLayer.LayerOptions()
    settings.skipCrsValidation = True
    return QgsRasterLayer(path, title, "gdal", settings)


def show_vector(
    role: str,
    file: str,
    title: str,
    crs: QgsCoordinateReferenceSystem,
    style: Callable[[QgsVectorLayer], None],
) -> QgsVectorLayer:
    if not (layer := _refill(role, path := _attached(file), crs)):
        style(layer := vector_layer(path, title))
        layer.setCrs(crs)
        add_result(layer, role, _position(role))
    layer.setReadOnly(True)
    return layer


def show_hits(result: SearchResult, file: str) -> None:
    show_vector("hits", file, tr("Similar patches"), result_crs(result), style_hits)
    # Until its successor arrives, the old heat map would pass for this search's.
    if heatmap := result_layer("heatmap"):
        heatmap.setOpacity(0)


def keep_search(about: str) -> str:
    """Leave the hits and the heat map out of later searches. Return the new name of the hits."""
    layers = QgsProject.instance().mapLayers().values()
    about = about or str(1 + sum(layer.customProperty(_ROLE) == "kept hits" for layer in layers))
    if heatmap := result_layer("heatmap"):
        heatmap.setName(f"{heatmap.name()}: {about}")
        heatmap.setCustomProperty(_ROLE, "heatmap kept")
        _node(heatmap).setItemVisibilityChecked(False)  # It would blend with the next one.
    if not (hits := result_layer("hits")):
        return ""
    hits.setName(f"{hits.name()}: {about}")
    _recolour(hits)
    hits.setCustomProperty(_ROLE, "kept hits")
    QgsProject.instance().setDirty(True)
    return str(hits.name())


def add_kept(file: str, title: str, style: Callable[[QgsVectorLayer], None]) -> str:
    """Add a layer that later searches leave alone, and return its name."""
    style(layer := vector_layer(_attached(file), title))
    _recolour(layer)
    add_result(layer, "kept", _position("kept"))
    return title


def add_matches(file: str, count: int) -> None:
    def style(layer: QgsVectorLayer) -> None:
        style_hits(layer)
        layer.setLabelsEnabled(False)

    add_kept(file, tr("Matches ({:,})").format(count), style)


def _recolour(layer: QgsVectorLayer) -> None:
    """Tell a kept layer from the live one, and from those kept before."""
    layers = QgsProject.instance().mapLayers().values()
    kept = sum(_rank(other) == _ORDER.index("kept") for other in layers)
    if isinstance(renderer := layer.renderer(), QgsSingleSymbolRenderer):
        outline = renderer.symbol().symbolLayer(0)
        outline.setDataDefinedProperty(QgsSymbolLayer.Property.StrokeColor, QgsProperty())
        outline.setStrokeColor(QColor(_KEPT_COLOURS[kept % len(_KEPT_COLOURS)]))
        layer.emitStyleChanged()
        layer.triggerRepaint()


def set_shown(roles: Iterable[str], is_shown: bool) -> None:
    """Hide layers for a while, or show them again. What the user has hidden stays hidden."""
    for layer in filter(None, map(result_layer, roles)):
        node = _node(layer)
        if bool(layer.customProperty(_SET_ASIDE)) if is_shown else node.itemVisibilityChecked():
            node.setItemVisibilityChecked(is_shown)
            layer.setCustomProperty(_SET_ASIDE, "" if is_shown else "yes")


def remove_result(layer: QgsMapLayer) -> None:
    file = _file_of(layer)
    QgsProject.instance().removeMapLayer(layer)
    _detach(file)


def write_hits(result: SearchResult) -> str:
    """Return a temporary file. A spatial index would shuffle the ranks."""
    features = hit_features(result)
    return write_temporary(hit_fields(), Qgis.WkbType.Polygon, result_crs(result), features, False)


def _attached(file: str) -> str:
    return str(shutil.move(file, QgsProject.instance().createAttachedFile(Path(file).name)))


def _detach(file: str) -> None:
    # The user may have pointed the layer at a file of their own.
    if file in QgsProject.instance().attachedFiles():
        QgsProject.instance().removeAttachedFile(file)


def _file_of(layer: QgsMapLayer) -> str:
    return str(layer.source().partition("|")[0])


def _node(layer: QgsMapLayer) -> QgsLayerTreeLayer:
    return QgsProject.instance().layerTreeRoot().findLayer(layer)


def _rank(layer: QgsMapLayer | None) -> int:
    kind = str(layer.customProperty(_ROLE, "") if layer else "").partition(" ")[0]
    return _ORDER.index(kind) if kind in _ORDER else len(_ORDER)


def _position(role: str) -> int:
    """Return the place in the layer tree under the leading results that rank above this role."""
    nodes = QgsProject.instance().layerTreeRoot().children()
    layers = (node.layer() if isinstance(node, QgsLayerTreeLayer) else None for node in nodes)
    return sum(1 for _ in takewhile(lambda layer: _rank(layer) < _ORDER.index(role), layers))


def show_heatmap(heatmap: Heatmap, result: SearchResult) -> None:
    layer = _show_raster("heatmap", heatmap.path, tr("Similarity"), result_crs(result))
    style_heatmap(layer, heatmap)
    layer.triggerRepaint()


def show_preview(preview: Preview, in_pixels: bool = False) -> None:
    layer = _show_raster("classes", preview.path, tr("Classes"), result_crs(preview))
    style_classes(layer, preview.classes, in_pixels)
    layer.triggerRepaint()


def hide_preview() -> None:
    if layer := result_layer("classes"):
        style_classes(layer, [])
        layer.triggerRepaint()


def _show_raster(
    role: str, file: str, title: str, crs: QgsCoordinateReferenceSystem
) -> QgsRasterLayer:
    if not (layer := _refill(role, path := _attached(file), crs)):
        layer = raster_layer(path, title)
        add_result(layer, role, _position(role) if role in _ORDER else 1)
    return layer


def _refill(role: str, path: str, crs: QgsCoordinateReferenceSystem) -> QgsMapLayer | None:
    """Point the layer at a new file, keeping its place and visibility in the layer tree."""
    if layer := result_layer(role):
        old = _file_of(layer)
        layer.setDataSource(path, layer.name(), layer.providerType())
        layer.setCrs(crs)
        _detach(old)
    return layer


def add_result(layer: QgsMapLayer, role: str, position: int) -> None:
    project = QgsProject.instance()
    layer.setCustomProperty(_ROLE, role)
    project.addMapLayer(layer, addToLegend=False)
    project.layerTreeRoot().insertLayer(position, layer)


def hide_results(*boxes: QgsMapLayerComboBox) -> None:
    """Keep these layers from being offered as imagery."""
    layers = QgsProject.instance().mapLayers().values()
    for box in boxes:
        box.setExceptedLayerList([layer for layer in layers if layer.customProperty(_ROLE)])
