"""Let a tool that works in the background do short steps on the main thread."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from qgis.PyQt.QtCore import QCoreApplication, QObject, pyqtSignal, pyqtSlot

from ..errors import Cancelled

_T = TypeVar("_T")
# A cancel is noticed within this time, also while a QGIS that quits waits for its tasks.
_POLL_SECONDS = 0.05


class MainThread(QObject):
    _asked = pyqtSignal(object, object)

    def __init__(self, is_cancelled: Callable[[], bool]) -> None:
        super().__init__()
        self._is_cancelled = is_cancelled
        self.moveToThread(QCoreApplication.instance().thread())
        self._asked.connect(self._answer)

    def call(self, step: Callable[[], _T]) -> _T:
        """Wait for the step, and return or raise what it does."""
        outcome: Future[_T] = Future()
        self._asked.emit(step, outcome)
        while not wait([outcome], _POLL_SECONDS).done:
            if self._is_cancelled() and outcome.cancel():
                raise Cancelled
        return outcome.result()

    @pyqtSlot(object, object)
    def _answer(self, step: Callable[[], Any], outcome: Future[Any]) -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                if self._is_cancelled():
                    raise Cancelled
                outcome.set_result(step())
            except Exception as error:  # noqa: BLE001 - raised again in the thread that waits
                outcome.set_exception(error)
