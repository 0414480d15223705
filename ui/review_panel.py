"""Step through the least certain places, and say what each one is."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsGeometry
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QGroupBox, QLabel, QPushButton

from ..algorithms.features import polygon, result_crs
from ..algorithms.host import tr
from ..options.results import Preview, UncertainTile
from ..options.scenes import UNKNOWN_NAME
from .layers import go_to


class ReviewPanel(QGroupBox):
    answered = pyqtSignal(QgsGeometry, QgsCoordinateReferenceSystem, str)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(tr("Where a click helps most"))
        self._canvas, self._crs = canvas, QgsCoordinateReferenceSystem()
        self._uncertain: list[UncertainTile] = []
        self._seen: list[list[list[float]]] = []
        self._outline: QgsRubberBand | None = None
        self.label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.answer = QComboBox()
        self.confirm_button, self.next_button = QPushButton(tr("Confirm")), QPushButton()
        grid = QGridLayout(self)
        grid.addWidget(self.label, 0, 0, 1, 3)
        for column, widget in enumerate((self.answer, self.confirm_button, self.next_button)):
            grid.addWidget(widget, 1, column)
        grid.setColumnStretch(0, 1)
        self.confirm_button.clicked.connect(self._confirm)
        self.next_button.clicked.connect(self._next)
        self.reset()

    def reset(self) -> None:
        self._uncertain, self._seen = [], []
        self.setEnabled(False)
        self.pause()

    def pause(self) -> None:
        if self._outline is not None:
            self._canvas.scene().removeItem(self._outline)
        self._outline = None
        self.label.setText(tr("Saying what these are improves the map fastest."))
        self.next_button.setText(tr("Start"))
        for widget in (self.answer, self.confirm_button):
            widget.setEnabled(False)

    def offer(self, preview: Preview) -> None:
        self._uncertain, self._crs = preview.uncertain, result_crs(preview)
        self._set_answers(entry.name for entry in preview.classes if entry.name != UNKNOWN_NAME)
        self.setEnabled(True)

    def _set_answers(self, names: Iterable[str]) -> None:
        chosen = self.answer.currentText()
        self.answer.clear()
        self.answer.addItems(list(names))
        self.answer.setCurrentText(chosen)

    def _next(self) -> None:
        self.pause()
        tile = next((tile for tile in self._uncertain if tile.corners not in self._seen), None)
        if tile is None:
            self.label.setText(tr("You have seen them all."))
            self._seen.clear()
            return
        self._seen.append(tile.corners)
        self._outline = QgsRubberBand(self._canvas, Qgis.GeometryType.Polygon)
        self._outline.setStrokeColor(QColor("#ffea00"))
        self._outline.setWidth(3)
        self._outline.setToGeometry(polygon(tile.corners), self._crs)
        go_to(self._canvas, polygon(tile.corners), self._crs)
        question = tr("The outlined place is mapped as {} ({:.0%} sure). What is it?")
        self.label.setText(question.format(tile.name, tile.confidence))
        self.answer.setCurrentText(tile.name)
        self.next_button.setText(tr("Skip"))
        for widget in (self.answer, self.confirm_button):
            widget.setEnabled(True)

    def _confirm(self) -> None:
        self.answered.emit(polygon(self._seen[-1]), self._crs, self.answer.currentText())
        self._next()
