"""The dock in which users draw examples, and browse similar places or count the objects."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsGeometry, QgsProject
from qgis.gui import QgsDockWidget, QgsMapCanvas, QgsMapLayerComboBox
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.host import icon, tr
from ..engine.client import Engine
from .index_panel import IndexPanel
from .object_clicks import after_click, with_example
from .objects_panel import ObjectsPanel
from .query_panel import is_adding
from .rectangle_tool import RectangleTool
from .result_layers import hide_results, set_shown
from .saved_choices import PROJECT_SCOPE
from .search_marks import SAVED_EXAMPLES, VIEW, SearchMarks
from .similar_panel import SimilarPanel
from .status import Status, confirm

# The project's entries for the layer that was last marked, and for the page that was open.
_LAYER, _PAGE = "search/layer", "search/page"
# How near to an earlier click another one takes it back.
_CLICK_PIXELS = 6


class SearchDock(QgsDockWidget):
    def __init__(self, canvas: QgsMapCanvas, engine: Engine, parent: QWidget) -> None:
        super().__init__(tr("Search and count"), parent)
        self.setObjectName("LandSiftSearchDock")
        self._canvas, self._image_id = canvas, ""
        self.tool, self.marks = RectangleTool(canvas), SearchMarks(self)
        # Gathers a burst of edits into one run.
        self._edits = QTimer(self, singleShot=True, interval=0)
        # While a project closes, its layers signal their end but must not be touched.
        self._removals = QTimer(self, singleShot=True, interval=0)
        self.layers = QgsMapLayerComboBox()
        self.layers.setFilters(Qgis.LayerFilter.RasterLayer)
        self.draw_button = QPushButton(icon("search"), tr("Draw an example"), checkable=True)
        self.draw_button.setToolTip(tr("Hold Shift to add it to the current search"))
        self.undo_button, self.clear_button = (
            QToolButton(icon=QgsApplication.getThemeIcon(name), toolTip=tip)
            for name, tip in (
                ("/mActionUndo.svg", tr("Undo the last mark")),
                ("/mActionDeleteSelected.svg", tr("Clear the examples and marks")),
            )
        )
        self.in_view = QCheckBox(tr("Only in this view"))
        self.all_button = QPushButton(tr("Find all"))
        self.all_button.setToolTip(tr("Outline and count every object like the examples"))
        self.index_panel = IndexPanel(canvas, engine, self.layers)
        self.similar = SimilarPanel(canvas, engine, self.index_panel, self.marks)
        self.objects = ObjectsPanel(canvas, engine, self.marks)
        self.pages = QTabWidget(documentMode=True)
        self.pages.addTab(self.similar, tr("Similar places"))
        self.pages.addTab(self.objects, tr("Objects"))
        self._lay_out()
        self._connect()
        self._hide_results()
        self._resume()

    def _lay_out(self) -> None:
        self.setWidget(QWidget())
        column = QVBoxLayout(self.widget())
        for wide, widgets in (
            (self.layers, (QLabel(tr("Layer")), self.layers)),
            (self.draw_button, (self.draw_button, self.undo_button, self.clear_button)),
            (self.all_button, (self.in_view, self.all_button)),
        ):
            column.addLayout(row := QHBoxLayout())
            for widget in widgets:
                row.addWidget(widget, stretch=widget is wide)
        column.addWidget(self.pages, stretch=1)

    def _connect(self) -> None:
        self.tool.setButton(self.draw_button)
        self.tool.drawn.connect(self.add_place)
        self.draw_button.clicked.connect(self._use_tool)
        self.undo_button.clicked.connect(self.marks.undo)
        self.clear_button.clicked.connect(self._clear)
        self.in_view.clicked.connect(self._use_view)
        self.all_button.clicked.connect(self._find_all)
        self.pages.currentChanged.connect(self._turn_page)
        self.similar.query.asked.connect(self._ask)
        self.index_panel.readyChanged.connect(self._follow_index)
        self.objects.runs.busyChanged.connect(self._enable)
        self.marks.changed.connect(self._edits.start)
        self._edits.timeout.connect(self._follow_marks)
        self._removals.timeout.connect(self._follow_removals)
        self.closed.connect(partial(self._use_tool, False))
        for signal, slot in self._outside_signals():
            signal.connect(slot)

    def _outside_signals(self) -> list[tuple[Any, Callable[[], None]]]:
        """List the connections that must not outlive the plugin."""
        project = QgsProject.instance()
        return [
            (self.layers.layerChanged, self._follow_layer),
            (project.layersAdded, self._hide_results),
            (project.layersRemoved, self._check_soon),
            (project.readProject, self._resume),
        ]

    @property
    def is_up_to_date(self) -> bool:
        is_busy = self._edits.isActive() or self.similar.searches.is_busy
        return self.objects.is_up_to_date and not is_busy

    @property
    def _is_counting(self) -> bool:
        return self.pages.currentWidget() is self.objects

    @property
    def _status(self) -> Status:
        return self.objects.status if self._is_counting else self.similar.status

    def shut_down(self) -> None:
        for signal, slot in self._outside_signals():
            signal.disconnect(slot)
        self._edits.stop()
        self._removals.stop()
        self.index_panel.shut_down()
        self.similar.searches.cancel()
        self.objects.runs.busyChanged.disconnect(self._enable)
        self.objects.stop()
        self._use_tool(False)
        self.tool.deleteLater()

    def add_place(self, place: QgsGeometry) -> None:
        """Take a rectangle or a click, in the CRS of the map."""
        self.tool.clear()
        mark = self.marks.new(place, crs := self._canvas.mapSettings().destinationCrs())
        if not mark.geometry.intersects(self.marks.image.extent()):
            self._status.warn(tr("That is outside the image."))
            return
        if not (self._is_counting or self.index_panel.index.exists()):
            self.pages.setCurrentWidget(self.objects)  # Objects need no index.
        marks, live = self.marks.all(), self.objects.live
        if not self._is_counting:
            if is_adding():
                self._take_view()
                self.marks.replace([*marks, mark])
            elif self._start_anew():
                self.marks.replace([mark])
        elif mark.is_point and not self.objects.was_searched(mark.geometry):
            self._status.warn(tr("That is outside the searched view; find all again here."))
        elif mark.is_point and live:
            reach = place.buffer(_CLICK_PIXELS * self._canvas.mapUnitsPerPixel(), 2)
            near = self.marks.new(reach, crs).geometry
            self.marks.replace(after_click(marks, mark, near, live.outline_at(mark.geometry)))
        else:
            self.marks.replace(with_example(marks, mark))

    def _ask(self, words: str, image_file: str, adds: bool) -> None:
        if adds or self._start_anew():
            self._take_view()
            self.similar.query.remember(words, image_file)
            self.marks.replace(self.marks.all() if adds else [])

    def _start_anew(self) -> bool:
        """Make way for a new search, unless the user would rather keep counting."""
        question = tr("Start a new search? It replaces the counted objects and their marks.")
        if self.objects.live and not confirm(self, question):
            return False
        self.objects.forget()
        self.similar.reset()
        self.similar.query.remember()
        self._take_view()
        return True

    def _clear(self) -> None:
        self.similar.query.remember()
        self.marks.remember(SAVED_EXAMPLES, "")
        self.marks.replace([])

    def _use_view(self) -> None:
        self._take_view()
        self._follow_index()

    def _take_view(self) -> None:
        """Take the view as it is now, and keep it while the user goes from result to result."""
        is_limited = self.in_view.isChecked() and self.marks.image
        self.marks.remember(VIEW, self.marks.view(self._canvas.mapSettings()) if is_limited else "")

    def _find_all(self) -> None:
        self.pages.setCurrentWidget(self.objects)
        self._use_tool(True)
        index = self.index_panel.index if self.index_panel.is_ready else None
        self.objects.find_all(self.in_view.isChecked(), index)

    def _use_tool(self, wanted: bool) -> None:
        if not wanted:
            self._canvas.unsetMapTool(self.tool)
            return
        self._canvas.setMapTool(self.tool)
        if not self._is_counting:
            self._status.say(tr("Drag a rectangle around an example on the map, or click it."))

    def _turn_page(self) -> None:
        """Each page's results would hide the other's."""
        set_shown(("hits", "heatmap"), not self._is_counting)
        set_shown(("objects",), self._is_counting)
        self._update_page()

    def _follow_index(self) -> None:
        self.objects.skip.setVisible(self.index_panel.is_ready)
        if not self.index_panel.is_ready:
            self.similar.reset()
        elif not self._is_counting:
            self.similar.search()

    def _follow_marks(self) -> None:
        if not self.marks.has_object_examples():
            self.objects.forget()
        self._update_page()

    def _update_page(self) -> None:
        self._remember()
        self._follow_index()
        if self._is_counting and self.isVisible():
            self.objects.follow_marks()
        self._enable()

    def _follow_layer(self) -> None:
        image = self.layers.currentLayer()
        # The box also signals when other layers come and go.
        if (image_id := image.id() if image else "") != self._image_id:
            self._image_id = image_id
            self._take_up_layer()

    def _take_up_layer(self) -> None:
        self.marks.follow(self.layers.currentLayer())
        self.in_view.setChecked(bool(self.marks.recall(VIEW)))
        self.similar.query.resume()
        self.index_panel.follow_layer()
        self.objects.resume()
        self._enable()

    def _check_soon(self) -> None:
        self._removals.start()

    def _follow_removals(self) -> None:
        self.objects.follow_removals()
        self._enable()

    def _enable(self) -> None:
        has_image = self.marks.image is not None
        for widget in (self.draw_button, self.clear_button, self.in_view, self.all_button):
            widget.setEnabled(has_image)
        corrects = self._is_counting and self.objects.live
        self.draw_button.setText(tr("Draw or correct") if corrects else tr("Draw an example"))
        self.undo_button.setEnabled(self.marks.can_undo)
        if not has_image:
            self._use_tool(False)

    def _remember(self) -> None:
        if self.marks.image is not None:
            QgsProject.instance().writeEntry(PROJECT_SCOPE, _LAYER, self._image_id)
            QgsProject.instance().writeEntry(PROJECT_SCOPE, _PAGE, self.pages.currentIndex())

    def _resume(self) -> None:
        """Go back to where the search of a reopened project was left."""
        project = QgsProject.instance()
        page = project.readNumEntry(PROJECT_SCOPE, _PAGE)[0]
        if image := project.mapLayer(project.readEntry(PROJECT_SCOPE, _LAYER)[0]):
            self.layers.setLayer(image)
        self._follow_layer()
        self._take_up_layer()
        self.pages.setCurrentIndex(page)

    def _hide_results(self) -> None:
        hide_results(self.layers, self.objects.zones.layers)
