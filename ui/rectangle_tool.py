"""The map tool with which users point at an example."""

from __future__ import annotations

from qgis.core import Qgis, QgsGeometry
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, QRect, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent
from qgis.PyQt.QtWidgets import QApplication


class RectangleTool(QgsMapTool):
    """Emits the dragged rectangle, or the clicked point, in the canvas CRS."""

    drawn = pyqtSignal(QgsGeometry)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._start: QPoint | None = None
        self._band: QgsRubberBand | None = None

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self.clear()
        if event.button() == Qt.MouseButton.LeftButton:
            self._start = event.originalPixelPoint()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._start is not None:
            self._draw(self._rectangle(self._start, event.originalPixelPoint()))

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._start is None:
            return
        start, end, self._start = self._start, event.originalPixelPoint(), None
        if (end - start).manhattanLength() < QApplication.startDragDistance() / 2:
            self.clear()
            self.drawn.emit(QgsGeometry.fromPointXY(self.toMapCoordinates(start)))
        else:
            self._draw(rectangle := self._rectangle(start, end))
            self.drawn.emit(rectangle)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clear()

    def deactivate(self) -> None:
        self.clear()
        super().deactivate()

    def clear(self) -> None:
        if self._band is not None:
            self.canvas().scene().removeItem(self._band)
        self._start = self._band = None

    def _rectangle(self, start: QPoint, end: QPoint) -> QgsGeometry:
        """Take all four corners from the screen, since the canvas may be rotated."""
        box = QRect(start, end)
        corners = (box.topLeft(), box.topRight(), box.bottomRight(), box.bottomLeft())
        return QgsGeometry.fromPolygonXY([[self.toMapCoordinates(corner) for corner in corners]])

    def _draw(self, rectangle: QgsGeometry) -> None:
        if self._band is None:
            self._band = QgsRubberBand(self.canvas(), Qgis.GeometryType.Polygon)
            self._band.setStrokeColor(QColor("#ffea00"))
            self._band.setSecondaryStrokeColor(QColor("black"))
            self._band.setFillColor(QColor(0, 0, 0, 0))
            self._band.setWidth(2)
        self._band.setToGeometry(rectangle, None)
