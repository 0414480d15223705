"""The print layout's map, with its north arrow, scale bar and legend."""

from __future__ import annotations

import base64

from qgis.core import (
    Qgis,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLayoutPoint,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QRectF

from ...options.briefing import WIDTH_MM, MapFrame
from .sheet import MARGIN, Sheet, font

_VEIL = "#d9ffffff"  # White, and a little translucent.
_NORTH_ARROW = (
    b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-4 0 8 12" width="80" height="120">'
    b'<path d="M-.9 3.4V1.2L.9 3.4V1.2" fill="none" stroke="#000" stroke-width=".4" '
    b'stroke-linejoin="bevel"/><path d="M0 4.3 2.2 11 0 9.5 -2.2 11Z"/></svg>'
)


def add_map(sheet: Sheet, frame: MapFrame, layers: list[QgsMapLayer]) -> QgsLayoutItemMap:
    item, (width, height) = QgsLayoutItemMap(sheet.layout), frame.size_mm
    sheet.place(item, "Map", QRectF(MARGIN, sheet.top, width, height))
    item.setCrs(layers[0].crs())
    item.setKeepLayerSet(True)
    item.setLayers(layers)
    item.zoomToExtent(QgsRectangle(*frame.bounds))
    item.setFrameEnabled(True)
    item.setFrameStrokeWidth(QgsLayoutMeasurement(0.2))
    arrow = QgsLayoutItemPicture(sheet.layout)
    arrow.setPicturePath(
        f"base64:{base64.b64encode(_NORTH_ARROW).decode()}", Qgis.PictureFormat.SVG
    )
    arrow.setLinkedMap(item)
    sheet.place(arrow, "North arrow", QRectF(MARGIN + width - 10, sheet.top + 2, 8, 12), _VEIL)
    sheet.top += height
    _add_scale_bar(sheet, item, frame.bar_metres)
    _add_legend(sheet, item, frame, layers)
    return item


def _add_scale_bar(sheet: Sheet, item: QgsLayoutItemMap, metres: float) -> None:
    bar, is_long = QgsLayoutItemScaleBar(sheet.layout), metres >= 1000
    sheet.place(bar, "Scale bar", QRectF(0, 0, 1, 1), _VEIL)
    bar.setLinkedMap(item)
    bar.setUnits(Qgis.DistanceUnit.Kilometers if is_long else Qgis.DistanceUnit.Meters)
    bar.setUnitLabel("km" if is_long else "m")
    bar.setUnitsPerSegment(metres / (2000 if is_long else 2))
    bar.setNumberOfSegmentsLeft(0)
    bar.setNumberOfSegments(2)
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setTextFormat(font(7.5))
    bar.resizeToMinimumWidth()
    bar.attemptMove(QgsLayoutPoint(MARGIN + 2, sheet.top - 2 - bar.rect().height()))


def _add_legend(
    sheet: Sheet, item: QgsLayoutItemMap, frame: MapFrame, layers: list[QgsMapLayer]
) -> None:
    legend, (outlines, classes, _) = QgsLayoutItemLegend(sheet.layout), layers
    legend.setLinkedMap(item)
    legend.setAutoUpdateModel(False)
    (root := legend.model().rootGroup()).removeAllChildren()
    for layer in (classes, outlines) if outlines.featureCount() else (classes,):
        QgsLegendRenderer.setNodeLegendStyle(root.addLayer(layer), QgsLegendStyle.Style.Hidden)
    node = root.findLayer(classes)
    first = len(legend.model().layerOriginalLegendNodes(node)) - len(frame.palette)
    listed = [first + n for n, swatch in enumerate(frame.palette) if swatch.is_listed]
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, listed)
    legend.model().refreshLayerLegend(node)
    names = [swatch.name for swatch in frame.palette if swatch.is_listed]
    # A letter of the legend is about 1.5 mm wide, and its swatch with the gaps 11 mm.
    columns = int(WIDTH_MM // (11 + 1.5 * max(map(len, [*names, "close-up"]))))
    legend.setColumnCount(max(min(columns, len(names) + 2), 1))
    legend.setSplitLayer(True)
    legend.setBoxSpace(0)
    legend.setColumnSpace(4)
    legend.setSymbolWidth(5)
    legend.setSymbolHeight(3)
    legend.setDrawRasterStroke(False)
    legend.rstyle(QgsLegendStyle.Style.SymbolLabel).setTextFormat(font(8))
    legend.rstyle(QgsLegendStyle.Style.Symbol).setMargin(QgsLegendStyle.Side.Top, 1)
    legend.rstyle(QgsLegendStyle.Style.Hidden).setMargin(0)
    size = QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize(sheet.context)
    sheet.place(legend, "Legend", QRectF(MARGIN, sheet.top + 0.5, size.width(), size.height()))
    legend.setBackgroundEnabled(False)
    sheet.top += 2 + size.height()
