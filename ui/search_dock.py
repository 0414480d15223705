"""The dock in which users draw a rectangle and browse the places that look like it."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.core import QgsGeometry, QgsProcessingUtils, QgsProject
from qgis.gui import QgsDockWidget, QgsMapCanvas
from qgis.PyQt.QtWidgets import QHBoxLayout, QPushButton, QSpinBox, QVBoxLayout, QWidget

from ..algorithms.features import result_crs
from ..algorithms.host import icon, tr
from ..algorithms.inputs import region
from ..engine.client import Engine
from ..options.results import SearchResult
from ..options.search import COUNT, Query
from . import result_layers
from .hit_list import HitList
from .index_panel import IndexPanel
from .rectangle_tool import RectangleTool
from .status import Status
from .tasks import JobTask, TaskLane

# More than this is work for the Processing tool, not for the eye.
_MAX_RESULTS = 500
_THUMBNAILS_AT_ONCE = 16


class SearchDock(QgsDockWidget):
    def __init__(self, canvas: QgsMapCanvas, engine: Engine, parent: QWidget) -> None:
        super().__init__(tr("Find similar patches"), parent)
        self.setObjectName("LandSiftSearchDock")
        self._canvas, self._engine = canvas, engine
        self.searches = TaskLane(self)
        self.tool = RectangleTool(canvas)
        self.index_panel = IndexPanel(engine)
        self.draw_button = QPushButton(icon("search"), tr("Draw an example"), checkable=True)
        self.draw_button.setEnabled(False)
        self.count = QSpinBox(suffix=tr(" results"))
        self.count.setRange(COUNT.low, _MAX_RESULTS)
        self.count.setValue(Query.count)
        self.status = Status(self.searches)
        self.hits = HitList(canvas)
        self._lay_out()

        self.tool.setButton(self.draw_button)
        self.tool.drawn.connect(self._search)
        self.draw_button.clicked.connect(self._use_tool)
        self.index_panel.readyChanged.connect(self._set_ready)
        self.closed.connect(partial(self._use_tool, False))
        QgsProject.instance().cleared.connect(self._forget)

    def _lay_out(self) -> None:
        row = QHBoxLayout()
        row.addWidget(self.draw_button, stretch=1)
        row.addWidget(self.count)
        self.setWidget(QWidget())
        column = QVBoxLayout(self.widget())
        column.addWidget(self.index_panel)
        column.addLayout(row)
        column.addWidget(self.status)
        column.addWidget(self.hits, stretch=1)

    def shut_down(self) -> None:
        QgsProject.instance().cleared.disconnect(self._forget)
        self.index_panel.shut_down()
        self.searches.cancel()
        self._use_tool(False)
        self.tool.deleteLater()

    def _set_ready(self, ready: bool) -> None:
        self.draw_button.setEnabled(ready)
        if not ready:
            self._use_tool(False)

    def _use_tool(self, wanted: bool) -> None:
        if wanted:
            self._canvas.setMapTool(self.tool)
            self.status.say(tr("Drag a rectangle around an example on the map, or click it."))
        else:
            self._canvas.unsetMapTool(self.tool)

    def _forget(self) -> None:
        self.searches.cancel()
        self.hits.clear()
        self.status.say("")

    def _search(self, geometry: QgsGeometry) -> None:
        example = region(geometry, self._canvas.mapSettings().destinationCrs())
        query = Query((example,), self.index_panel.raster(), count=self.count.value())
        work = partial(self._find, self.index_panel.index, query)
        title = tr("Finding similar patches")
        self.status.say(f"{title}…")
        self.searches.start(JobTask(title, self._engine, work, self._fail, self.status.say))

    def _find(self, index: Path, query: Query, task: JobTask) -> None:
        """Runs in the background. The hits come first; pictures follow as they are made."""
        result: SearchResult = task.job("search_similar", index=index, query=query)
        task.show(self._show_hits, result)
        tiles = [hit.tile for hit in result.hits]
        for start in range(0, len(tiles), _THUMBNAILS_AT_ONCE):
            batch = tiles[start : start + _THUMBNAILS_AT_ONCE]
            pictures = task.job("render_thumbnails", index=index, tiles=batch)
            task.show(self.hits.show_thumbnails, start, pictures)
            if start == 0 and result.heatmap:
                output = QgsProcessingUtils.generateTempFilename("similarity.tif")
                heatmap = task.job(
                    "write_heatmap", index=index, request=result.heatmap, output=output
                )
                task.show(result_layers.show_heatmap, heatmap, result_crs(result))

    def _show_hits(self, result: SearchResult) -> None:
        self.hits.show_hits(result)
        result_layers.show_hits(result)
        self.status.say(
            tr("{} places, best first. Click one to go there.").format(len(result.hits))
        )

    def _fail(self, message: str) -> None:
        self.status.warn(message)
        self.index_panel.check()  # If the index is at fault, this offers to build it again.
