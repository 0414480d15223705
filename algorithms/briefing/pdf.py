"""Print a layout of one page and one map to a PDF, from a background thread.

QGIS's exporter would hold the main thread for a quarter of a second, mostly to draw the map. So the
map is drawn here, and only the items round it there.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsLayoutExporter,
    QgsLayoutItemMap,
    QgsMapRendererCustomPainterJob,
)
from qgis.PyQt.QtCore import QMarginsF, QRectF, Qt
from qgis.PyQt.QtGui import QPageSize, QPainter, QPdfWriter, QPen

from ..main_thread import MainThread
from ..sinks import draft_of, write_error

_DPI = 300
_DOTS_PER_MM = _DPI / 25.4


def export_pdf(map_item: QgsLayoutItemMap, path: Path, main: MainThread) -> None:
    """Print the page that holds `map_item`."""
    with draft_of(path) as draft:
        draft.touch()  # Qt would not say why it cannot.
        _print(map_item, draft, main)
        if b"%%EOF" not in draft.read_bytes()[-9:]:  # Qt does not notice a full disk.
            raise write_error(path)


def _print(item: QgsLayoutItemMap, path: Path, main: MainThread) -> None:
    writer = QPdfWriter(str(path))
    writer.setResolution(_DPI)
    writer.setPageSize(main.call(partial(_page_size, item)))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        painter.save()
        job, box, frame = main.call(partial(_prepare_map, item, painter))
        job.renderPrepared()
        painter.setPen(frame)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setClipping(False)
        painter.drawRect(box)
        painter.restore()
        main.call(partial(_draw_round_map, item, painter))


def _page_size(item: QgsLayoutItemMap) -> QPageSize:
    size = item.layout().pageCollection().page(0).pageSize().toQSizeF()
    return QPageSize(size, QPageSize.Unit.Millimeter, "", QPageSize.SizeMatchPolicy.ExactMatch)


def _prepare_map(
    item: QgsLayoutItemMap, painter: QPainter
) -> tuple[QgsMapRendererCustomPainterJob, QRectF, QPen]:
    """Move the painter to the map's corner. Return the map's job, its box and its frame's pen."""
    context = item.layout().renderContext()
    context.setDpi(_DPI)
    context.setTextRenderFormat(Qgis.TextRenderFormat.AlwaysText)
    size = item.rect().size() * _DOTS_PER_MM
    box = QRectF(0, 0, size.width(), size.height())
    painter.translate(item.pos() * _DOTS_PER_MM)
    painter.setClipRect(box)
    job = QgsMapRendererCustomPainterJob(item.mapSettings(item.extent(), size, _DPI, True), painter)
    job.prepare()
    width = item.frameStrokeWidth().length() * _DOTS_PER_MM
    return job, box, QPen(item.frameStrokeColor(), width)


def _draw_round_map(item: QgsLayoutItemMap, painter: QPainter) -> None:
    context = item.layout().renderContext()
    context.setPagesVisible(False)  # The white paper would cover the map.
    item.setExcludeFromExports(True)
    QgsLayoutExporter(item.layout()).renderPage(painter, 0)
    item.setExcludeFromExports(False)
    context.setPagesVisible(True)
