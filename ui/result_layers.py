"""The dock's two layers. Each search refills them, and their files are saved inside the project."""

from __future__ import annotations

import shutil

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..algorithms.hit_features import hit_features, hit_fields, result_crs
from ..algorithms.host import tr
from ..algorithms.styles import style_heatmap, style_hits
from ..options.results import Heatmap, SearchResult

_ROLE = "landsift/result"


def result_layer(role: str) -> QgsMapLayer | None:
    """Return the project's "hits" or "heatmap" layer."""
    layers = QgsProject.instance().mapLayers().values()
    return next((layer for layer in layers if layer.customProperty(_ROLE) == role), None)


def show_hits(result: SearchResult) -> None:
    project, crs = QgsProject.instance(), result_crs(result)
    path = project.createAttachedFile("similar.fgb")
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "FlatGeobuf"
    options.layerOptions = ["SPATIAL_INDEX=NO"]  # An index would shuffle the ranks.
    writer = QgsVectorFileWriter.create(
        path, hit_fields(), Qgis.WkbType.Polygon, crs, project.transformContext(), options
    )
    writer.addFeatures(list(hit_features(result)))
    del writer  # Closes the file.
    if not _refill("hits", path, crs):
        settings = QgsVectorLayer.LayerOptions()
        settings.skipCrsValidation = True
        layer = QgsVectorLayer(path, tr("Similar patches"), "ogr", settings)
        layer.setReadOnly(True)
        style_hits(layer)
        _add(layer, "hits", position=0)
    # Until its successor arrives, the old heat map would pass for this search's.
    if heatmap := result_layer("heatmap"):
        heatmap.setOpacity(0)


def show_heatmap(heatmap: Heatmap, crs: QgsCoordinateReferenceSystem) -> None:
    path = QgsProject.instance().createAttachedFile("similarity.tif")
    shutil.move(heatmap.path, path)
    if not (layer := _refill("heatmap", path, crs)):
        settings = QgsRasterLayer.LayerOptions()
        settings.skipCrsValidation = True
        layer = QgsRasterLayer(path, tr("Similarity"), "gdal", settings)
        _add(layer, "heatmap", position=1)
    style_heatmap(layer, heatmap)
    layer.triggerRepaint()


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


def _add(layer: QgsMapLayer, role: str, position: int) -> None:
    project = QgsProject.instance()
    layer.setCustomProperty(_ROLE, role)
    project.addMapLayer(layer, addToLegend=False)
    project.layerTreeRoot().insertLayer(position, layer)


def is_result(layer: QgsMapLayer) -> bool:
    return bool(layer.customProperty(_ROLE))
