"""The dock in which users draw a rectangle and browse the places that look like it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from qgis.core import QgsProcessingUtils, QgsProject
from qgis.gui import QgsDockWidget, QgsMapCanvas
from qgis.PyQt.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from ..algorithms.features import result_crs
from ..algorithms.host import tr
from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.results import SearchResult
from ..options.search import Query
from . import result_layers
from .hit_list import HitList
from .index_panel import IndexPanel
from .query_panel import QueryPanel
from .rectangle_tool import RectangleTool
from .status import Status
from .tasks import JobTask, TaskRunner

# Per request: fewer show the first ones sooner, and more need fewer round trips to the worker.
_THUMBNAILS_AT_ONCE = 16


class SearchDock(QgsDockWidget):
    def __init__(self, canvas: QgsMapCanvas, engine: Engine, parent: QWidget) -> None:
        super().__init__(tr("Find similar patches"), parent)
        self.setObjectName("LandSiftSearchDock")
        self._canvas, self._engine = canvas, engine
        self.searches = TaskRunner(self)
        self.tool = RectangleTool(canvas)
        self.index_panel = IndexPanel(canvas, engine)
        self.query = QueryPanel(canvas)
        self.query.setEnabled(False)
        self.right_button = QPushButton(tr("✓ Right"), toolTip=tr("Mark the selected results (+)"))
        self.wrong_button = QPushButton(tr("✗ Wrong"), toolTip=tr("Mark the selected results (-)"))
        self.all_button = QPushButton(tr("Find all"), toolTip=tr("Add every match as a layer"))
        self.status = Status(self.searches)
        self.hits = HitList(canvas)
        self._lay_out()

        self.tool.setButton(self.query.draw_button)
        self.tool.drawn.connect(self.query.add_place)
        self.query.changed.connect(self._search)
        self.hits.marked.connect(self._mark)
        self.right_button.clicked.connect(partial(self._mark, True))
        self.wrong_button.clicked.connect(partial(self._mark, False))
        self.all_button.clicked.connect(self._find_all)
        self.query.draw_button.clicked.connect(self._use_tool)
        self.index_panel.readyChanged.connect(self._set_ready)
        self.closed.connect(partial(self._use_tool, False))
        QgsProject.instance().cleared.connect(self._reset)

    def _lay_out(self) -> None:
        row = QHBoxLayout()
        for button in (self.right_button, self.wrong_button, self.all_button):
            row.addWidget(button)
        self._mark_buttons = QWidget(enabled=False)
        self._mark_buttons.setLayout(row)
        row.setContentsMargins(0, 0, 0, 0)
        self.setWidget(QWidget())
        column = QVBoxLayout(self.widget())
        column.addWidget(self.index_panel)
        column.addWidget(self.query)
        column.addWidget(self.status)
        column.addWidget(self.hits, stretch=1)
        column.addWidget(self._mark_buttons)

    def shut_down(self) -> None:
        QgsProject.instance().cleared.disconnect(self._reset)
        self.index_panel.shut_down()
        self.searches.cancel()
        self._use_tool(False)
        self.tool.deleteLater()

    def _set_ready(self, ready: bool) -> None:
        self.query.setEnabled(ready)
        if not ready:
            # Marks are tile numbers, which mean other tiles in another or an updated index.
            self.searches.cancel()
            self.hits.clear()
            self.query.marks.clear()
            self._mark_buttons.setEnabled(False)
            self._use_tool(False)

    def _use_tool(self, wanted: bool) -> None:
        if wanted:
            self._canvas.setMapTool(self.tool)
            self.status.say(tr("Drag a rectangle around an example on the map, or click it."))
        else:
            self._canvas.unsetMapTool(self.tool)

    def _reset(self) -> None:
        self.searches.cancel()
        self.hits.clear()
        self.query.clear()
        self.status.say("")

    def _mark(self, is_right: bool) -> None:
        if tiles := self.hits.selected_tiles():
            self.query.marks.update(dict.fromkeys(tiles, is_right))
            self._search()
        else:
            self.status.say(tr("Select one result or several first."))

    def _search(self) -> None:
        if query := self.query.query(self.index_panel.raster()):
            self._start(tr("Finding similar patches"), self._find, query)

    def _find_all(self) -> None:
        try:
            if query := self.query.query(self.index_panel.raster()):
                self._start(tr("Finding all"), self._export, replace(query, find_all=True))
        except LandSiftError as error:
            self.status.warn(str(error))

    def _start(
        self, title: str, work: Callable[[Path, Query, JobTask], None], query: Query
    ) -> None:
        self.status.say(f"{title}…")
        job = partial(work, self.index_panel.index, query)
        self.searches.start(JobTask(title, self._engine, job, self._fail, self.status.say))

    def _export(self, index: Path, query: Query, task: JobTask) -> None:
        result = task.jobs.search_similar(index=index, query=query)
        task.show(self._show_matches, result_layers.write_hits(result), len(result.hits))

    def _show_matches(self, file: str, count: int) -> None:
        result_layers.add_matches(file, count)
        message = tr("{:,} places match. If some are wrong, mark more and find all again.")
        self.status.say(message.format(count))

    def _find(self, index: Path, query: Query, task: JobTask) -> None:
        """Search in the background. Show the hits first, and thumbnails as they arrive."""
        result = task.jobs.search_similar(index=index, query=query)
        task.show(self._show_hits, result)
        tiles = [hit.tile for hit in result.hits]
        for start in range(0, len(tiles), _THUMBNAILS_AT_ONCE):
            batch = tiles[start : start + _THUMBNAILS_AT_ONCE]
            thumbnails = task.jobs.render_thumbnails(index=index, tiles=batch)
            task.show(self.hits.show_thumbnails, start, thumbnails)
            if start == 0 and result.heatmap:
                output = Path(QgsProcessingUtils.generateTempFilename("similarity.tif"))
                heatmap = task.jobs.write_heatmap(
                    index=index, request=result.heatmap, output=output
                )
                task.show(result_layers.show_heatmap, heatmap, result_crs(result))

    def _show_hits(self, result: SearchResult) -> None:
        self.query.revision = result.revision
        self.hits.show_hits(result, self.query.marks)
        self._mark_buttons.setEnabled(True)
        result_layers.show_hits(result)
        self.status.say(
            tr("{} places, best first. Mark some right or wrong to improve them.").format(
                len(result.hits)
            )
        )

    def _fail(self, message: str) -> None:
        self.status.warn(message)
        self.index_panel.check()  # If the index is at fault, this offers to build it again.
