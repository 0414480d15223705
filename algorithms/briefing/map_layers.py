"""The layers under the print layout's map, kept inside the project's file."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsContrastEnhancement,
    QgsFillSymbol,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsPalLayerSettings,
    QgsProject,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ...options.briefing import CLOSE_UP_COLOUR, MapFrame, MapLayers
from ..crs import crs_from_wkt
from ..main_thread import MainThread
from ..sinks import write_error
from ..styles import legend_text
from .sheet import font


def open_map_layers(frame: MapFrame, files: MapLayers, main: MainThread) -> list[QgsMapLayer]:
    """Return the outlines, the classes and the image."""
    layers = [
        main.call(partial(_outlines, str(files.outlines))),
        main.call(partial(_classes, str(files.classes), frame)),
        main.call(partial(_image, str(files.image))),
    ]
    main.call(partial(_set_crs, layers, frame.crs))
    return layers


def attach_layer(project: QgsProject, layer: QgsMapLayer) -> None:
    """Copy a layer's file into the project, and point the layer at the copy."""
    (path, bar, options), crs = layer.source().partition("|"), layer.crs()
    attached = project.createAttachedFile(Path(path).name)
    try:
        shutil.copyfile(path, attached)
    except OSError as error:
        raise write_error(attached) from error
    layer.setDataSource(f"{attached}{bar}{options}", layer.name(), layer.providerType())
    layer.setCrs(crs)


def add_hidden_group(project: QgsProject, layers: list[QgsMapLayer], group: str) -> None:
    node = project.layerTreeRoot().addGroup(group)
    node.setItemVisibilityChecked(False)
    node.setExpanded(False)
    for layer in layers:
        node.addLayer(project.addMapLayer(layer, False))


def _raster(path: str, name: str) -> QgsRasterLayer:
    return QgsRasterLayer(path, name, "gdal", QgsRasterLayer.LayerOptions(loadDefaultStyle=False))


def _set_crs(layers: list[QgsMapLayer], wkt: str) -> None:
    crs = crs_from_wkt(wkt)
    for layer in layers:
        layer.setCrs(crs)


def _image(path: str) -> QgsRasterLayer:
    layer = _raster(path, "image")
    layer.setContrastEnhancement(QgsContrastEnhancement.ContrastEnhancementAlgorithm.NoEnhancement)
    return layer


def _classes(path: str, frame: MapFrame) -> QgsRasterLayer:
    layer, entries = _raster(path, "classes"), []
    for swatch in frame.palette:
        (colour := QColor(swatch.colour)).setAlphaF(swatch.opacity)
        entries.append(
            QgsPalettedRasterRenderer.Class(swatch.code, colour, legend_text(swatch.name))
        )
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))
    return layer


def _outlines(path: str) -> QgsVectorLayer:
    layer = QgsVectorLayer(f"{path}|geometrytype=Polygon", "outlines", "ogr")
    zone = _edge("#ffffff", 0.55)
    zone.appendSymbolLayer(_edge("#222222", 0.25).takeSymbolLayer(0))
    kinds = [(0, zone, "zone"), (1, _edge(CLOSE_UP_COLOUR, 0.5), "close-up")]
    present = layer.uniqueValues(layer.fields().lookupField("close_up"))
    categories = [QgsRendererCategory(*kind) for kind in kinds if kind[0] in present]
    layer.setRenderer(QgsCategorizedSymbolRenderer("close_up", categories))
    text = font(7.5, bold=True)
    text.buffer().setEnabled(True)
    text.buffer().setSize(0.7)
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.placement = "name", Qgis.LabelPlacement.Horizontal
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
    return layer


def _edge(colour: str, width: float) -> QgsFillSymbol:
    style = {"style": "no", "outline_color": colour, "outline_width": str(width)}
    return QgsFillSymbol.createSimple(style)
