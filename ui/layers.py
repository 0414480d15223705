"""Choosing raster layers, and going to places on the map."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import QComboBox

# The view is this many times as wide as the tile, to show it in its context.
_ZOOM_OUT_FACTOR = 4


def optional_layer_box() -> QgsMapLayerComboBox:
    box = QgsMapLayerComboBox()
    box.setFilters(Qgis.LayerFilter.RasterLayer)
    box.setAllowEmptyLayer(True)
    box.setLayer(None)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def shown_bands(layer: QgsRasterLayer) -> tuple[int, ...] | None:
    """Return the bands that the user chose to see, or None while QGIS shows just the first ones."""
    renderer = layer.renderer()
    bands = tuple(renderer.usesBands()) if renderer else ()
    return bands if len(bands) in (1, 3) and bands not in ((1,), (1, 2, 3)) else None


def go_to(canvas: QgsMapCanvas, outline: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> None:
    """Zoom the canvas to `outline`, which is in `crs`, and flash it."""
    outline, target = QgsGeometry(outline), canvas.mapSettings().destinationCrs()
    try:
        outline.transform(QgsCoordinateTransform(crs, target, QgsProject.instance()))
    except QgsCsException:  # The place does not exist on this map.
        return
    canvas.setExtent(outline.boundingBox().scaled(_ZOOM_OUT_FACTOR))
    canvas.refresh()
    canvas.flashGeometries([outline], flashes=1)
