"""The dock that lists the sites' files, says whether they fit together, and aggregates them."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from qgis.core import QgsApplication
from qgis.gui import QgsDockWidget, QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from ..algorithms.host import icon, tr
from ..algorithms.scene_tool import model_filter
from ..engine.client import Engine
from ..engine.jobs import Jobs
from ..options.federated import METHODS, AggregateOptions, format_merges
from ..options.results import Aggregation, SiteFile
from ..options.scenes import MODEL_SUFFIX
from .merge_list import MergeList
from .site_inputs import site_values
from .status import Status, confirm
from .tasks import JobTask, TaskRunner
from .tool_dialogs import open_file, open_tool

_T = TypeVar("_T")


class FederationDock(QgsDockWidget):
    def __init__(self, engine: Engine, parent: QWidget) -> None:
        super().__init__(tr("Train across sites"), parent)
        self.setObjectName("LandSiftFederationDock")
        self._engine, self._model = engine, Path()
        self._files: list[str] = []
        self.runs = TaskRunner(self)
        self.train_button = QPushButton(tr("Make this site's file…"))
        self.add_button, self.remove_button = (
            QPushButton(tr("Add files…")),
            QPushButton(tr("Remove")),
        )
        self.table = QTreeWidget(selectionMode=QAbstractItemView.SelectionMode.ExtendedSelection)
        self.table.setHeaderLabels(
            [tr("File and classes"), tr("Examples"), tr("Share"), tr("Privacy")]
        )
        self.table.header().setStretchLastSection(False)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._fit_columns()
        # In a narrower dock the other columns leave no room for the files' names.
        self.table.setMinimumWidth(self.table.fontMetrics().averageCharWidth() * 52)
        self.merge_list, self.privacy = MergeList(), QLabel(wordWrap=True, visible=False)
        self.privacy.setTextFormat(Qt.TextFormat.PlainText)
        self.method, self.output = QComboBox(), QgsFileWidget()
        self.method.addItems(METHODS)
        self.output.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.output.setConfirmOverwrite(False)
        self.output.setFilter(model_filter())
        self.run_button = QPushButton(icon("federation"), tr("Aggregate"))
        self.options_button = QPushButton(tr("Options…"))
        self.report_button, self.map_button = (
            QPushButton(tr("Report")),
            QPushButton(tr("Map with it…")),
        )
        self.status = Status(self.runs)
        self._lay_out()

        self.train_button.clicked.connect(self._train)
        self.add_button.clicked.connect(self._browse)
        self.remove_button.clicked.connect(self._remove)
        self.run_button.clicked.connect(self._run)
        self.options_button.clicked.connect(self._open_options)
        self.report_button.clicked.connect(self._open_report)
        self.map_button.clicked.connect(self._map)
        self._inspect()

    def _lay_out(self) -> None:
        def side_by_side(*buttons: QPushButton) -> QHBoxLayout:
            row = QHBoxLayout()
            for button in buttons:
                row.addWidget(button)
            return row

        self.setWidget(QWidget())
        form = QFormLayout(self.widget())
        for row in (
            self.train_button,
            side_by_side(self.add_button, self.remove_button),
            self.table,
            self.merge_list,
            self.privacy,
        ):
            form.addRow(row)
        form.addRow(tr("Method"), self.method)
        form.addRow(tr("Save as"), self.output)
        form.addRow(side_by_side(self.run_button, self.options_button))
        form.addRow(self.status)
        form.addRow(side_by_side(self.report_button, self.map_button))

    def shut_down(self) -> None:
        self.runs.cancel()

    def add_files(self, paths: Sequence[str]) -> None:
        self._files = list(dict.fromkeys([*self._files, *paths]))
        if self._files and not self.output.filePath():
            self.output.setFilePath(str(Path(self._files[0]).with_name(f"global{MODEL_SUFFIX}")))
        self._inspect()

    def _browse(self) -> None:
        kinds = tr("Models (*.safetensors *.npz *.pt *.pth *.bin *.ckpt)")
        self.add_files(QFileDialog.getOpenFileNames(self, tr("The sites' files"), "", kinds)[0])

    def _remove(self) -> None:
        rows = {self.table.indexOfTopLevelItem(item) for item in self.table.selectedItems()}
        self._files = [path for row, path in enumerate(self._files) if row not in rows]
        self._inspect()

    def _inspect(self) -> None:
        self.runs.cancel()
        self.table.clear()
        for button in (self.run_button, self.report_button, self.map_button):
            button.setEnabled(False)
        if self._files:
            files = list(map(Path, self._files))
            self._start(
                tr("Reading the files"), self._show_files, lambda j: j.inspect_models(files)
            )
        else:
            self._show_notes([])
            self.status.say(tr("Add the file that each site has sent."))

    def _start(self, title: str, show: Callable[[_T], None], job: Callable[[Jobs], _T]) -> None:
        def work(task: JobTask) -> None:
            task.show(show, job(task.jobs))

        self.status.say(f"{title}…")
        self.runs.start(JobTask(title, self._engine, work, self.status.warn, self.status.say))

    def _show_files(self, files: Sequence[SiteFile]) -> None:
        for file in files:
            about = "≈ " if file.epsilon else ""
            examples = "" if file.examples is None else f"{about}{file.examples:,.0f}"
            privacy = f"ε = {file.epsilon:g}" if file.epsilon else tr("not private")
            item = QTreeWidgetItem(
                self.table, [Path(file.path).name, examples, "", privacy if file.kind else ""]
            )
            self._mark(item, file.problem or file.kind, "Critical" if file.problem else "Success")
            for name, count in file.classes.items():
                QTreeWidgetItem(item, [name, f"{about}{count:,}"])
            item.setExpanded(len(files) * len(file.classes) < 30)
        self._fit_columns()
        problems = [file.problem for file in files if file.problem]
        self.run_button.setEnabled(not problems)
        self._show_notes(files)
        warnings = list(dict.fromkeys(warning for file in files for warning in file.warnings))
        if self.merge_list.count():
            warnings.insert(0, tr("Some class names are alike; tick those that mean one class."))
        if problems:
            self.status.warn(tr("The marked files cannot join the others. {}").format(problems[0]))
        elif warnings:
            self.status.warn(" ".join(warnings))
        else:
            kinds = " / ".join(dict.fromkeys(file.kind for file in files))
            self.status.say(tr("The files fit together, and hold {}.").format(kinds))

    def _fit_columns(self) -> None:
        """Qt's own mode for this measures every row again after each change of a cell."""
        for column in range(1, self.table.columnCount()):
            self.table.resizeColumnToContents(column)

    def _show_notes(self, files: Sequence[SiteFile]) -> None:
        self.merge_list.offer({old: new for file in files for old, new in file.similar.items()})
        # Private files differ only in their budget, which the table shows; the weakest speaks.
        ordered = sorted(files, key=lambda file: file.epsilon or 0)
        meanings = {bool(file.epsilon): file.privacy for file in ordered if file.privacy}
        self.privacy.setText("\n".join(meanings.values()))
        self.privacy.setVisible(bool(meanings))

    def _mark(self, item: QTreeWidgetItem, text: str, state: str) -> None:
        item.setIcon(0, QgsApplication.getThemeIcon(f"/mIcon{state}.svg"))
        item.setToolTip(0, f"<p>{html.escape(text, quote=False)}</p>")

    def _run(self) -> None:
        if not (path := self.output.filePath()):
            self.status.warn(tr("Choose where to save the model."))
            return
        model = Path(path if path.lower().endswith(MODEL_SUFFIX) else path + MODEL_SUFFIX)
        replaced = [file.name for file in (model, _report_of(model)) if file.exists()]
        if replaced and not confirm(self, tr("Replace {}?").format(", ".join(replaced))):
            return
        files = list(map(Path, self._files))
        options = AggregateOptions(self.method.currentText(), merge=self.merge_list.merges())
        self._start(
            tr("Aggregating"),
            partial(self._show_result, model),
            lambda jobs: jobs.aggregate_models(files, model, options, _report_of(model)),
        )

    def _show_result(self, model: Path, result: Aggregation) -> None:
        self._model = model
        for row, site in enumerate(result.sites):
            item = self.table.topLevelItem(row)
            item.setText(2, "" if site.share is None else f"{site.share:.0%}")
            if site.is_outlier:
                self._mark(item, tr("Disagrees with the other sites"), "Warning")
        self.report_button.setEnabled(True)
        self.map_button.setEnabled(bool(result.sites[0].file.classes))
        if result.warnings:
            self.status.warn(" ".join(result.warnings))
        else:
            self.status.say(tr("Saved {}. Send it to every site.").format(model.name))

    def _train(self) -> None:
        self._open("trainlocalmodel", site_values())
        self.tool_dialog.algorithmFinished.connect(self._add_trained)

    def _add_trained(self, succeeded: bool, results: dict[str, Any]) -> None:
        if succeeded and results.get("OUTPUT"):
            self.add_files([str(results["OUTPUT"])])

    def _map(self) -> None:
        self._open("classifyscenes", {"MODEL": str(self._model)})

    def _open_options(self) -> None:
        method, merge = self.method.currentText(), format_merges(self.merge_list.merges())
        self._open("aggregatemodels", {"MODELS": self._files, "METHOD": method, "MERGE": merge})

    def _open(self, tool: str, values: dict[str, Any]) -> None:
        self.tool_dialog = open_tool(tool, values)

    def _open_report(self) -> None:
        open_file(_report_of(self._model))


def _report_of(model: Path) -> Path:
    return model.with_suffix(".html")
