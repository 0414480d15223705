"""The dock in which users update a land-cover map, correct it, and assess it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProject
from qgis.gui import QgsDockWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QHBoxLayout, QPushButton, QTabBar, QVBoxLayout, QWidget

from ..algorithms.host import icon, tr
from ..engine.client import Engine
from ..errors import LandSiftError
from .assess_page import AssessPage
from .correct_page import CorrectPage
from .correction_layer import CorrectionLayer
from .status import Status
from .tasks import JobTask, TaskRunner
from .tool_dialogs import open_file, open_tool
from .update_page import UpdatePage
from .update_run import REPORT_FILE, Run, open_layers

# The notes of a run that stay on the screen. The report has them all.
_WARNING = re.compile(r"^Warning|out of register|are left out$")


class LandCoverDock(QgsDockWidget):
    def __init__(self, canvas: QgsMapCanvas, engine: Engine, parent: QWidget) -> None:
        super().__init__(tr("Update land cover"), parent)
        self.setObjectName("LandSiftLandCoverDock")
        self._engine, self.updates = engine, TaskRunner(self)
        # While a project closes, its layers signal their end but must not be touched.
        self._refresh_timer = QTimer(self, singleShot=True, interval=0)
        self.status, self.inputs = Status(self.updates), UpdatePage()
        self.correct = CorrectPage(canvas, engine, self.inputs, self.status)
        self.assess = AssessPage(engine, self.updates, self.inputs, self.status)
        self.run_button = QPushButton(icon("landcover"), tr("Update the map"))
        self.options_button = QPushButton(tr("Options…"))
        self.report_button = QPushButton(tr("Open the report"))
        self.tables_button = QPushButton(tr("Open the tables"))
        # Not a QTabWidget, whose pages are all as tall as the tallest and push the status away.
        self.tabs, self._pages = QTabBar(), (self.inputs, self.correct, self.assess)
        self._lay_out()
        self._connect()
        self._reset()
        self._show_page(0)

    def _lay_out(self) -> None:
        for first, second in (
            (self.run_button, self.options_button),
            (self.report_button, self.tables_button),
        ):
            self.inputs.form.addRow(row := QHBoxLayout())
            row.addWidget(first, stretch=1)
            row.addWidget(second)
        for title in (tr("Update"), tr("Correct"), tr("Assess")):
            self.tabs.addTab(title)
        self.setWidget(QWidget())
        column = QVBoxLayout(self.widget())
        column.addWidget(self.tabs)
        for page in self._pages:
            page.layout().setContentsMargins(0, 0, 0, 0)
            column.addWidget(page)
        column.addWidget(self.status)
        column.addStretch()

    def _connect(self) -> None:
        for button in (self.run_button, self.correct.apply_button):
            button.clicked.connect(self._run)
            self.updates.busyChanged.connect(button.setDisabled)
        self.options_button.clicked.connect(self._open_tool)
        self.report_button.clicked.connect(partial(self._open, REPORT_FILE))
        self.tables_button.clicked.connect(partial(self._open, ""))
        self.tabs.currentChanged.connect(self._show_page)
        self.closed.connect(self.correct.stop)
        self.closed.connect(self.assess.close_labelling)
        self._refresh_timer.timeout.connect(self._refresh)
        for signal, slot in self._outside_signals():
            signal.connect(slot)

    def _outside_signals(self) -> list[tuple[Any, Callable[[], None]]]:
        """List the connections that must not outlive the plugin."""
        project = QgsProject.instance()
        return [
            (project.layerTreeRoot().layerOrderChanged, self._refresh_soon),
            (project.readProject, self._refresh_soon),
            (project.cleared, self._reset),
        ]

    def shut_down(self) -> None:
        for signal, slot in self._outside_signals():
            signal.disconnect(slot)
        self._reset()
        self._refresh_timer.stop()
        self.correct.tool.deleteLater()

    def _reset(self) -> None:
        self.updates.cancel()
        self.correct.stop()
        self.assess.stop()
        self.status.say(tr("Choose the old map and a new image. The rest is optional."))
        self._refresh()

    def _show_page(self, number: int) -> None:
        self.correct.put_tool_away()
        for page in self._pages:
            page.hide()
        self._pages[number].show()
        if not self._pages[number].isEnabled():
            self.status.say(tr("Update a map first."))

    def _refresh_soon(self) -> None:
        self._refresh_timer.start()

    def _refresh(self) -> None:
        has_run = Run.latest() is not None
        self.correct.setEnabled(has_run)
        self.correct.refresh()
        for button in (self.report_button, self.tables_button):
            button.setVisible(has_run)

    def _run(self) -> None:
        try:
            update, folder = self.inputs.plan()
        except LandSiftError as error:
            self.status.warn(str(error))
            return

        notes: list[str] = []

        def work(task: JobTask) -> None:
            task.show(self._show_run, open_layers(update(task.jobs), folder), folder, notes)

        def note(text: str) -> None:
            notes.append(text)
            self.status.say(text)

        title = tr("Updating the land-cover map")
        self.status.say(f"{title}…")
        self.correct.stop()
        self.updates.start(JobTask(title, self._engine, work, self.status.warn, note, lengthy=True))

    def _show_run(self, layers: dict[str, QgsMapLayer], folder: Path, notes: list[str]) -> None:
        if warnings := [note for note in notes if _WARNING.search(note)]:
            self.status.warn("\n".join([notes[-1], *warnings]))
        marks = (self.inputs.layer("CORRECTIONS"), self.assess.points.currentLayer())
        run = Run.add(layers, folder, on_top=[layer for layer in marks if layer is not None])
        if (corrections := marks[0]) is not None:  # A class that they added has its colour now.
            CorrectionLayer(corrections).colour(run.classes)
        self.assess.map.setLayer(run.map)
        # Nobody can label the old date without an image of it.
        self.assess.old_map.setLayer(run.layer("aligned") if self.inputs.layer("BEFORE") else None)
        self._refresh()

    def _open(self, name: str, *_: object) -> None:
        if run := Run.latest():
            open_file(run.folder / name)

    def _open_tool(self) -> None:
        self.tool_dialog = open_tool("updatelandcover", self.inputs.tool_values())
