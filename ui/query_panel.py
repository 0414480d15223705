"""The parts of a search: examples, words, an image file, and the user's marks."""

from __future__ import annotations

from dataclasses import replace

from qgis.core import QgsGeometry
from qgis.gui import QgsFilterLineEdit, QgsMapCanvas
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QApplication,
    QCheckBox,
    QFileDialog,
    QGridLayout,
    QPushButton,
    QSpinBox,
    QWidget,
)

from ..algorithms.host import icon, tr
from ..algorithms.inputs import extent_regions, region
from ..options.inputs import RasterInput, Region
from ..options.search import COUNT, MAX_TEXT, Query

# More than this is work for Find all or the Processing tool, not for the eye.
_MAX_RESULTS = 500


class QueryPanel(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._regions: list[Region] = []
        self._image: str | None = None
        self._area: tuple[Region, ...] = ()
        self.marks: dict[int, bool] = {}
        self.revision: str | None = None
        self.text = QgsFilterLineEdit(placeholderText=tr("Or search by words, such as blue roofs"))
        self.text.setShowSearchIcon(True)
        self.text.setMaxLength(MAX_TEXT)
        self.draw_button = QPushButton(icon("search"), tr("Draw an example"), checkable=True)
        self.draw_button.setToolTip(tr("Hold Shift to add it to the current search"))
        self.image_button = QPushButton(tr("Image…"), toolTip=tr("Search by an image file"))
        self.in_view = QCheckBox(tr("Only in this view"))
        self.count = QSpinBox(suffix=tr(" results"))
        self.count.setRange(COUNT.low, _MAX_RESULTS)
        self.count.setValue(Query.count)

        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.draw_button, 0, 0)
        grid.addWidget(self.image_button, 0, 1)
        grid.addWidget(self.text, 1, 0, 1, 2)
        grid.addWidget(self.in_view, 2, 0)
        grid.addWidget(self.count, 2, 1)
        grid.setColumnStretch(0, 1)
        self.text.returnPressed.connect(self._use_text)
        self.image_button.clicked.connect(self._browse)
        self.in_view.toggled.connect(self._use_view)

    def query(self, raster: RasterInput | None) -> Query | None:
        right, wrong = (
            tuple(t for t, mark in self.marks.items() if mark == wanted) for wanted in (True, False)
        )
        if not (self._regions or self._image or self.text.text().strip()):
            return None
        query = Query(
            tuple(self._regions), raster, self._image, self.count.value(), text=self.text.text()
        )
        return replace(query, right=right, wrong=wrong, area=self._area, revision=self.revision)

    def clear(self) -> None:
        self._regions, self._image, self.marks = [], None, {}
        self.text.clear()

    def add_place(self, geometry: QgsGeometry) -> None:
        if not _is_adding():
            self.clear()
        self._regions.append(region(geometry, self._canvas.mapSettings().destinationCrs()))
        self._use_view()

    def add_image(self, path: str) -> None:
        self.clear()
        self._image = path
        self._use_view()

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(self, tr("Example image"))[0]:
            self.add_image(path)

    def _use_text(self) -> None:
        if not _is_adding():
            self._regions, self._image, self.marks = [], None, {}
        self._use_view()

    def _use_view(self) -> None:
        """Take the view as it is now, and keep it while the user goes from result to result."""
        settings = self._canvas.mapSettings()
        view = extent_regions(settings.visibleExtent(), settings.destinationCrs())
        self._area = view if self.in_view.isChecked() else ()
        self.changed.emit()


def _is_adding() -> bool:
    return bool(QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier)
