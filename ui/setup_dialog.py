"""The dialog that installs the worker's Python, holds the settings, and says what is wrong."""

from __future__ import annotations

import platform
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.core import Qgis
from qgis.gui import QgsCollapsibleGroupBox, QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)
from qgis.utils import pluginMetadata

from ..algorithms import settings
from ..algorithms.host import icon, tr
from ..engine.client import Engine
from ..engine.machine import this_machine
from ..options.results import WorkerInfo
from ..options.setup import DEVICES, gigabytes
from .status import Status
from .tasks import JobTask, TaskRunner


class SetupDialog(QDialog):
    def __init__(self, engine: Engine, parent: QWidget) -> None:
        super().__init__(parent, windowTitle=tr("Set up LandSift"))
        self._engine, self._diagnostics = engine, list[str]()
        self.runs = TaskRunner(self)
        self.build, self.status = QComboBox(), Status(self.runs)
        for build, title in (
            ("cpu", tr("All jobs, on the processor")),
            ("gpu", tr("All jobs, on a graphics card")),
            ("light", tr("Land cover, outlines, buildings, briefings, aggregation")),
        ):
            size = tr("{:g} GB to download, {:g} GB on disk").format(*gigabytes(build))
            self.build.addItem(f"{title} ({size})", build)
        self.install_button = QPushButton(icon("setup"), tr("Install"), default=True)
        self.obstacle = QLabel(wordWrap=True)
        self.obstacle.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.python, self.models = QgsFileWidget(), QgsFileWidget()
        self.models.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.device, self.threads = QComboBox(), QSpinBox(maximum=1024, specialValueText=tr("All"))
        self.device.addItems(DEVICES)
        self._lay_out()

        self.install_button.clicked.connect(self._install)
        self.runs.busyChanged.connect(self._show_busy)
        self.python.lineEdit().editingFinished.connect(self._check)
        self.python.fileChanged.connect(partial(settings.store, settings.PYTHON))
        self.models.fileChanged.connect(partial(settings.store, settings.MODELS))
        self.device.textActivated.connect(partial(settings.store, settings.DEVICE))
        self.threads.valueChanged.connect(
            lambda count: settings.store(settings.THREADS, str(count))
        )

    def _lay_out(self) -> None:
        introduction = tr(
            "LandSift computes in a Python of its own, so that QGIS stays as it is. The first "
            "search then downloads the encoder (0.6 GB)."
        )
        self._settings = QgsCollapsibleGroupBox(tr("Settings"))
        self._settings.setCollapsed(True)
        form = QFormLayout(self._settings)
        form.addRow(tr("A Python of your own"), self.python)
        form.addRow(tr("Folder of encoders"), self.models)
        form.addRow(tr("Device"), self.device)
        form.addRow(tr("Threads"), self.threads)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.copy_button = buttons.addButton(
            tr("Copy diagnostics"), QDialogButtonBox.ButtonRole.ActionRole
        )
        self.copy_button.clicked.connect(self._copy)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        for widget in (
            QLabel(introduction, wordWrap=True),
            self.build,
            self.obstacle,
            self.install_button,
            self.status,
            self._settings,
        ):
            column.addWidget(widget)
        column.addStretch()
        column.addWidget(buttons)

    def _offer_builds(self) -> None:
        """Grey out the builds that this machine cannot run, and say why."""
        machine = this_machine()
        obstacles = [machine.obstacle(self.build.itemData(i)) for i in range(self.build.count())]
        for row, obstacle in enumerate(obstacles):
            self.build.model().item(row).setEnabled(not obstacle)
        if obstacles[self.build.currentIndex()] and "" in obstacles:
            self.build.setCurrentIndex(obstacles.index(""))
        self.obstacle.setText(next(filter(None, obstacles), ""))
        self.obstacle.setVisible(any(obstacles))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._offer_builds()
        for widget, name in ((self.python, settings.PYTHON), (self.models, settings.MODELS)):
            widget.blockSignals(True)
            widget.setFilePath(settings.setting(name))
            widget.blockSignals(False)
        self.device.setCurrentText(settings.setting(settings.DEVICE))
        threads = settings.setting(settings.THREADS)
        self.threads.setValue(int(threads) if threads.isdecimal() else 0)
        self._check()

    def _show_busy(self, busy: bool) -> None:
        for widget in (self.install_button, self.build):
            widget.setEnabled(not busy)

    def _check(self) -> None:
        if self.runs.is_busy:
            return
        if settings.chosen_python():
            self._start(
                tr("Checking"), lambda task: task.show(self._show, task.jobs.describe_worker())
            )
        else:
            self.status.say(tr("Nothing is installed yet. Choose a build, and press Install."))

    def _install(self) -> None:
        build = self.build.currentData()

        def work(task: JobTask) -> None:
            settings.create_installer(task.report, task.isCanceled).install(build)
            task.show(self._show, task.jobs.describe_worker())

        self._start(tr("Installing"), work, lengthy=True)

    def _start(self, title: str, work: Callable[[JobTask], None], lengthy: bool = False) -> None:
        self.status.say(f"{title}…")
        self.runs.start(
            JobTask(title, self._engine, work, self.status.warn, self.status.say, lengthy)
        )

    def _show(self, info: WorkerInfo) -> None:
        self._offer_builds()  # What was lacking may have been installed meanwhile.
        self._diagnostics = [
            info.python,
            *map(" ".join, info.versions.items()),
            f"{info.cores} cores",
        ]
        self._diagnostics += filter(None, [info.device, info.problem])
        if info.device:
            ready = tr("Ready for all jobs, on the {}.").format(info.device.upper())
            self.status.say(f"{ready} {info.problem}".strip())
        else:
            self.status.say(
                tr(
                    "Ready for land cover, outlines, buildings, briefings and aggregation. "
                    "The rest needs a full build."
                )
            )

    def _copy(self) -> None:
        about = [f"LandSift {pluginMetadata('landsift', 'version')}", f"QGIS {Qgis.version()}"]
        text = "\n".join(
            [*about, platform.platform(), *self._diagnostics, self.status.label.text()]
        )
        QApplication.clipboard().setText(text.replace(str(Path.home()), "~"))
