"""The search dock's page for places that look alike: their thumbnails, and the user's marks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from qgis.core import QgsProcessingUtils
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QGridLayout, QPushButton, QVBoxLayout, QWidget

from ..algorithms.features import polygon
from ..algorithms.host import tr
from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.results import SearchResult
from ..options.search import Query
from . import result_layers
from .hit_list import HitList
from .index_panel import IndexPanel
from .query_panel import QueryPanel
from .search_marks import RIGHT, WRONG, SearchMarks
from .status import Status
from .tasks import JobTask, TaskRunner

# Per request: fewer show the first ones sooner, and more need fewer round trips to the worker.
_THUMBNAILS_AT_ONCE = 16


class SimilarPanel(QWidget):
    def __init__(
        self, canvas: QgsMapCanvas, engine: Engine, index: IndexPanel, marks: SearchMarks
    ) -> None:
        super().__init__()
        self._engine, self._index, self._marks = engine, index, marks
        self._shown: Query | None = None
        self.searches = TaskRunner(self)
        self.query, self.hits = QueryPanel(marks), HitList(canvas)
        self.right_button = QPushButton(tr("✓ Right"), toolTip=tr("Mark the selected results (+)"))
        self.wrong_button = QPushButton(tr("✗ Wrong"), toolTip=tr("Mark the selected results (-)"))
        self.keep_button = QPushButton(tr("Keep"))
        self.keep_button.setToolTip(tr("Keep these layers, so that the next search leaves them"))
        self.matches_button = QPushButton(tr("All matches"))
        self.matches_button.setToolTip(tr("Add every tile that matches the marks as a layer"))
        self.status = Status(self.searches)
        self._lay_out()

        self.hits.marked.connect(self._mark)
        self.right_button.clicked.connect(partial(self._mark, True))
        self.wrong_button.clicked.connect(partial(self._mark, False))
        self.keep_button.clicked.connect(self._keep)
        self.matches_button.clicked.connect(self._find_matches)
        self.searches.busyChanged.connect(self._enable)
        self.reset()

    def _lay_out(self) -> None:
        buttons = QGridLayout()
        for column, widget in enumerate((self.right_button, self.wrong_button, self.keep_button)):
            buttons.addWidget(widget, 0, column)
        buttons.addWidget(self.query.count, 1, 0, 1, 2)
        buttons.addWidget(self.matches_button, 1, 2)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 6, 0, 0)
        for widget in (self._index, self.query, self.status):
            column.addWidget(widget)
        column.addWidget(self.hits, stretch=1)
        column.addLayout(buttons)

    def reset(self) -> None:
        self.searches.cancel()
        self.hits.clear()
        self._shown = None
        self.status.say("")
        self._enable()

    def search(self) -> None:
        """Show the results of the query as it is now, unless they are shown already."""
        if not (query := self._query()):
            self.reset()
        elif query != self._shown:
            self._shown = query
            self._start(tr("Finding similar patches"), self._find, query)

    def _query(self) -> Query | None:
        if not self._index.is_ready:
            return None
        return self.query.query(self._index.raster(), self._index.revision)

    def _enable(self) -> None:
        self.query.setEnabled(self._index.is_ready)
        for button in (self.right_button, self.wrong_button, self.matches_button):
            button.setEnabled(bool(self.hits.count()))
        is_whole = self.hits.count() and not self.searches.is_busy
        self.keep_button.setEnabled(bool(is_whole and result_layers.result_layer("hits")))

    def _mark(self, is_right: bool) -> None:
        if not (hits := self.hits.selected_hits()):
            self.status.say(tr("Select one result or several first."))
            return
        kind, revision = RIGHT if is_right else WRONG, self._index.revision
        new = [
            self._marks.new(polygon(h.corners), self.hits.crs, kind, h.tile, revision) for h in hits
        ]
        tiles = {(mark.tile, revision) for mark in new}
        self._marks.replace(
            [m for m in self._marks.all() if (m.tile, m.revision) not in tiles] + new
        )

    def _keep(self) -> None:
        about = self.query.words or Path(self.query.image_file).name
        self.status.say(tr('Kept as "{}".').format(result_layers.keep_search(about)))
        self._enable()

    def _find_matches(self) -> None:
        try:
            if query := self._query():
                self._start(tr("Finding all matches"), self._export, replace(query, find_all=True))
        except LandSiftError as error:
            self.status.warn(str(error))

    def _start(
        self, title: str, work: Callable[[Path, Query, JobTask], None], query: Query
    ) -> None:
        self.status.say(f"{title}…")
        job = partial(work, self._index.index, query)
        self.searches.start(JobTask(title, self._engine, job, self._fail, self.status.say))

    def _export(self, index: Path, query: Query, task: JobTask) -> None:
        result = task.jobs.search_similar(index=index, query=query)
        task.show(self._show_matches, result_layers.write_hits(result), len(result.hits))

    def _show_matches(self, file: str, count: int) -> None:
        result_layers.add_matches(file, count)
        message = tr("{:,} places match. If some are wrong, mark more and try again.")
        self.status.say(message.format(count))

    def _find(self, index: Path, query: Query, task: JobTask) -> None:
        """Search in the background. Show the hits first, and thumbnails as they arrive."""
        result = task.jobs.search_similar(index=index, query=query)
        task.show(self._show_hits, result, result_layers.write_hits(result), query)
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
                task.show(result_layers.show_heatmap, heatmap, result)

    def _show_hits(self, result: SearchResult, file: str, query: Query) -> None:
        self.hits.show_hits(result, query.right)
        result_layers.show_hits(result, file)
        self._enable()
        self.status.say(
            tr("{} places, best first. Mark some right or wrong to improve them.").format(
                len(result.hits)
            )
        )

    def _fail(self, message: str) -> None:
        self.status.warn(message)
        self._index.check()  # If the index is at fault, this offers to build it again.
