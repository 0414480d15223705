"""Run engine jobs in the background and bring their results back to the main thread."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot

from ..engine.client import Engine
from ..engine.jobs import Jobs
from ..errors import Cancelled, LandSiftError

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    _Ts = TypeVarTuple("_Ts")


class JobTask(QgsTask):
    """Calls `work(task)` in a background thread.

    `work` runs jobs through `task.jobs`, and updates the UI through `task.show`. QGIS asks before
    it quits during a `lengthy` task, and announces its end.
    """

    shown = pyqtSignal(object)

    def __init__(
        self,
        title: str,
        engine: Engine,
        work: Callable[[JobTask], None],
        on_error: Callable[[str], None],
        on_note: Callable[[str], None],
        lengthy: bool = False,
    ) -> None:
        flags = QgsTask.Flag.CanCancel
        if not lengthy:
            flags |= QgsTask.Flag.CancelWithoutPrompt | QgsTask.Flag.Silent
        super().__init__(title, flags)
        self._engine, self._work, self._on_error, self._on_note = engine, work, on_error, on_note

    @property
    def jobs(self) -> Jobs:
        return self._engine.jobs(self.report, self.isCanceled)

    def show(self, callback: Callable[[Unpack[_Ts]], None], *arguments: Unpack[_Ts]) -> None:
        """Call `callback(*arguments)` on the main thread."""
        self.shown.emit(partial(callback, *arguments))

    def run(self) -> bool:
        try:
            self._work(self)
        except Cancelled:
            return False
        except LandSiftError as error:
            self.show(self._on_error, str(error))
            return False
        return True

    def report(self, fraction: float, note: str = "") -> None:
        self.setProgress(100 * fraction)
        if note:
            self.show(self._on_note, note)


class TaskRunner(QObject):
    """Runs one task at a time, so that each reuses the warm worker of the one before.

    Only the newest task updates the UI: the pending callbacks of an earlier one are dropped.
    """

    progressed = pyqtSignal(float)
    busyChanged = pyqtSignal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: JobTask | None = None
        self._waiting: JobTask | None = None
        self._shows_results = False

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def start(self, task: JobTask) -> None:
        """Cancel the running task, and start this one once it has stopped."""
        self.cancel()
        self._waiting = task
        if self._running is None:
            self._start_next()

    def cancel(self) -> None:
        self._waiting, self._shows_results = None, False
        if self._running is not None:
            self._running.cancel()

    @pyqtSlot()
    def _start_next(self) -> None:
        self._running, self._waiting, self._shows_results = self._waiting, None, True
        if (task := self._running) is not None:
            task.shown.connect(self._show)
            task.progressChanged.connect(self.progressed)
            task.taskCompleted.connect(self._start_next)
            task.taskTerminated.connect(self._start_next)
            QgsApplication.taskManager().addTask(task)
        self.busyChanged.emit(self.is_busy)

    @pyqtSlot(object)
    def _show(self, callback: Callable[[], None]) -> None:
        if self._shows_results:
            callback()
