"""The docks' layers. Each result refills them, and their files are saved inside the project."""

from __future__ import annotations

import shutil
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsMapLayer,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtGui import QColor

from ..algorithms.features import hit_features, hit_fields, result_crs
from ..algorithms.host import tr
from ..algorithms.styles import style_classes, style_heatmap, style_hits
from ..options.results import Heatmap, Preview, SearchResult

_ROLE = "landsift/result"


def result_layer(role: str) -> QgsMapLayer | None:
    """Return the project's "hits", "heatmap", "classes" or "examples" layer."""
    layers = QgsProject.instance().mapLayers().values()
    return next((layer for layer in layers if layer.customProperty(_ROLE) == role), None)


def show_hits(result: SearchResult) -> None:
    if not _refill("hits", path := _attached(write_hits(result)), result_crs(result)):
        layer = _hit_layer(path, tr("Similar patches"))
        layer.setReadOnly(True)
        add_result(layer, "hits", position=0)
    # Until its successor arrives, the old heat map would pass for this search's.
    if heatmap := result_layer("heatmap"):
        heatmap.setOpacity(0)


def add_matches(file: str, count: int) -> None:
    """Add a layer that later searches leave alone."""
    layer = _hit_layer(_attached(file), tr("Matches ({:,})").format(count))
    layer.setLabelsEnabled(False)
    layer.renderer().symbol().symbolLayer(0).setStrokeColor(QColor("#ffea00"))
    add_result(layer, "matches", position=0)


def write_hits(result: SearchResult) -> str:
    """Return a temporary file. Any thread may call this."""
    path, crs = QgsProcessingUtils.generateTempFilename("similar.fgb"), result_crs(result)
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "FlatGeobuf"
    options.layerOptions = ["SPATIAL_INDEX=NO"]  # An index would shuffle the ranks.
    writer = QgsVectorFileWriter.create(
        path, hit_fields(), Qgis.WkbType.Polygon, crs, QgsCoordinateTransformContext(), options
    )
    for feature in hit_features(result):
        writer.addFeature(feature)
    del writer  # Closes the file.
    return str(path)


def _attached(file: str) -> str:
    return str(shutil.move(file, QgsProject.instance().createAttachedFile(Path(file).name)))


def _hit_layer(path: str, title: str) -> QgsVectorLayer:
    settings = QgsVectorLayer.LayerOptions()
    settings.skipCrsValidation = True
    style_hits(layer := QgsVectorLayer(path, title, "ogr", settings))
    return layer


def show_heatmap(heatmap: Heatmap, crs: QgsCoordinateReferenceSystem) -> None:
    layer = _show_raster("heatmap", heatmap.path, tr("Similarity"), crs)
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
        settings = QgsRasterLayer.LayerOptions()
        settings.skipCrsValidation = True
        layer = QgsRasterLayer(path, title, "gdal", settings)
        add_result(layer, role, position=1)
    return layer


def _refill(role: str, path: str, crs: QgsCoordinateReferenceSystem) -> QgsMapLayer | None:
    """Point the layer at a new file, keeping its place and visibility in the layer tree."""
    if layer := result_layer(role):
        old = layer.source()
        layer.setDataSource(path, layer.name(), layer.providerType())
        layer.setCrs(crs)
        project = QgsProject.instance()
        if old in project.attachedFiles():  # The user may have pointed it at a file of their own.
            project.removeAttachedFile(old)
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
