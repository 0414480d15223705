"""The thumbnails of a search, which lead to their places on the map."""

from __future__ import annotations

import base64
import html
from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import QListView, QListWidget, QListWidgetItem

from ..algorithms.features import polygon, result_crs
from ..options.results import Hit, SearchResult
from .layers import go_to

_SIDE = 78


class HitList(QListWidget):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._hits: list[Hit] = []
        self._crs = QgsCoordinateReferenceSystem()
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setMovement(QListView.Movement.Static)
        self.setIconSize(QSize(_SIDE, _SIDE))
        self.setUniformItemSizes(True)
        self.setSpacing(2)
        self.itemClicked.connect(self._zoom_to_selected)
        self.itemSelectionChanged.connect(self._zoom_to_selected)

    def show_hits(self, result: SearchResult) -> None:
        self.clear()
        self._hits, self._crs = result.hits, result_crs(result)
        blank = QPixmap(_SIDE, _SIDE)
        blank.fill(QColor(128, 128, 128, 60))
        for hit in result.hits:
            item = QListWidgetItem(QIcon(blank), f"#{hit.rank}  {hit.score:.2f}", self)
            item.setToolTip(f"<p>{html.escape(Path(hit.source).name)}</p>")

    def show_thumbnails(self, start: int, pictures: Sequence[str]) -> None:
        for row, picture in enumerate(pictures, start):
            pixmap = QPixmap()
            pixmap.loadFromData(base64.b64decode(picture))
            self.item(row).setIcon(QIcon(pixmap))

    def _zoom_to_selected(self) -> None:
        for item in self.selectedItems():
            go_to(self._canvas, polygon(self._hits[self.row(item)].corners), self._crs)
