"""A line that tells what is going on, with a progress bar and a cancel button while it goes on."""

from __future__ import annotations

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QProgressBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.host import tr
from .tasks import TaskRunner

# A quicker task ends before a bar could be read, and would only make the dock jump.
_BAR_DELAY_MS = 700


class Status(QWidget):
    def __init__(self, runner: TaskRunner) -> None:
        super().__init__()
        self.label = QLabel(wordWrap=True)
        self.label.setTextFormat(Qt.TextFormat.PlainText)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setMinimumWidth(1)  # A long path must not widen the dock.
        self.cancel_button = QToolButton(autoRaise=True, toolTip=tr("Cancel"))
        self.cancel_button.setIcon(QgsApplication.getThemeIcon("/mTaskCancel.svg"))
        self._bar, self._running = QProgressBar(), QWidget(visible=False)
        self._delay = QTimer(self, singleShot=True, interval=_BAR_DELAY_MS)

        row, column = QHBoxLayout(self._running), QVBoxLayout(self)
        row.addWidget(self._bar)
        row.addWidget(self.cancel_button)
        column.addWidget(self.label)
        column.addWidget(self._running)
        for layout in (row, column):
            layout.setContentsMargins(0, 0, 0, 0)

        self._delay.timeout.connect(self._running.show)
        self.cancel_button.clicked.connect(runner.cancel)
        runner.progressed.connect(self._show_progress)
        runner.busyChanged.connect(self._show_busy)

    def say(self, text: str) -> None:
        self.label.setStyleSheet("")
        self.label.setText(text)

    def warn(self, text: str) -> None:
        self.label.setStyleSheet("QLabel { border-left: 3px solid #d93025; padding-left: 4px }")
        self.label.setText(text)

    def _show_progress(self, percent: float) -> None:
        self._bar.setValue(round(percent))

    def _show_busy(self, busy: bool) -> None:
        self._bar.setValue(0)
        if busy:
            self._delay.start()
        else:
            self._delay.stop()
            self._running.hide()


def confirm(parent: QWidget, question: str) -> bool:
    """Ask a yes-or-no question. It is plain text, so markup in a name is not rendered."""
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "LandSift", question, buttons.Yes | buttons.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    return bool(box.exec() == buttons.Yes)
