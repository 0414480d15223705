"""The dock in which users name classes, click examples, and watch the map follow."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProcessingUtils,
    QgsProject,
)
from qgis.gui import QgsDockWidget, QgsMapCanvas, QgsMapLayerComboBox, QgsSpinBox
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QFormLayout, QHBoxLayout, QPushButton, QWidget

from ..algorithms.host import icon, tr
from ..algorithms.index_location import index_of
from ..algorithms.inputs import raster_input
from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.fewshot import FewShotOptions
from ..options.grid import TILE_SIZE, GridOptions
from ..options.results import ClassArea, Preview
from ..options.scenes import SCENE_GRID, Examples, SceneInput
from .class_panel import ClassPanel
from .example_layer import FIELD, ExampleLayer
from .layers import optional_layer_box, shown_bands
from .rectangle_tool import RectangleTool
from .result_layers import hide_results, show_preview
from .review_panel import ReviewPanel
from .status import Status, confirm
from .tasks import JobTask, TaskRunner
from .tool_dialogs import open_tool


class DisasterDock(QgsDockWidget):
    def __init__(self, canvas: QgsMapCanvas, engine: Engine, parent: QWidget) -> None:
        super().__init__(tr("Map a disaster"), parent)
        self.setObjectName("LandSiftDisasterDock")
        self._canvas, self._engine = canvas, engine
        self._class_areas: list[ClassArea] = []
        self._undo_ids: list[int] = []
        self._watched_layer_id = ""
        self._is_stale = False
        self.runs, self.tool = TaskRunner(self), RectangleTool(canvas)
        # Gathers a burst of edits into one run.
        self._run_timer = QTimer(self, singleShot=True, interval=0)
        self.layers, self.mask = QgsMapLayerComboBox(), optional_layer_box()
        self.layers.setFilters(Qgis.LayerFilter.RasterLayer)
        self.tile_size = QgsSpinBox(suffix=tr(" px"), singleStep=32, keyboardTracking=False)
        self.tile_size.setRange(0, TILE_SIZE.high)
        self.tile_size.setSpecialValueText(tr("Suit the image"))
        self.classes, self.review = ClassPanel(), ReviewPanel(canvas)
        self.click_button = QPushButton(icon("disasters"), tr("Click examples"), checkable=True)
        self.undo_button, self.export_button = QPushButton(tr("Undo")), QPushButton(tr("Export…"))
        self.status = Status(self.runs)
        self._lay_out()
        self._connect()
        self._hide_results()
        self._refresh()

    def _lay_out(self) -> None:
        buttons = QHBoxLayout()
        buttons.addWidget(self.click_button, stretch=1)
        buttons.addWidget(self.undo_button)
        self.setWidget(QWidget())
        form = QFormLayout(self.widget())
        form.addRow(tr("Image"), self.layers)
        form.addRow(tr("Cloud mask"), self.mask)
        form.addRow(tr("Tile size"), self.tile_size)
        for row in (self.classes, buttons, self.status, self.review, self.export_button):
            form.addRow(row)

    def _connect(self) -> None:
        self.tool.setButton(self.click_button)
        self.tool.drawn.connect(self._add_clicked)
        self.click_button.clicked.connect(self._use_tool)
        self.undo_button.clicked.connect(self._undo)
        self.export_button.clicked.connect(self._export)
        self.classes.added.connect(self._add_class)
        self.classes.removed.connect(self._remove_class)
        self.review.answered.connect(self._add_example)
        self.closed.connect(partial(self._use_tool, False))
        self.closed.connect(self.review.pause)
        self.runs.busyChanged.connect(self._run_if_stale)
        self._run_timer.timeout.connect(self._run_if_stale)
        for changed in (self.opened, self.layers.activated, self.mask.activated):
            changed.connect(self._invalidate)
        self.tile_size.valueChanged.connect(self._invalidate)
        self.layers.layerChanged.connect(self._refresh)
        project = QgsProject.instance()
        project.layersAdded.connect(self._hide_results)
        project.layersRemoved.connect(self._refresh)
        project.readProject.connect(self._refresh)
        project.cleared.connect(self._reset)

    @property
    def is_up_to_date(self) -> bool:
        return not (self._is_stale or self.runs.is_busy)

    def shut_down(self) -> None:
        project = QgsProject.instance()
        project.layersAdded.disconnect(self._hide_results)
        project.layersRemoved.disconnect(self._refresh)
        project.readProject.disconnect(self._refresh)
        project.cleared.disconnect(self._reset)
        self.layers.layerChanged.disconnect(self._refresh)
        self._reset()
        self._use_tool(False)
        self.tool.deleteLater()

    def _hide_results(self) -> None:
        hide_results(self.layers, self.mask)

    def _reset(self) -> None:
        self._class_areas, self._undo_ids, self._watched_layer_id, self._is_stale = (
            [],
            [],
            "",
            False,
        )
        self.runs.cancel()
        self.review.reset()
        self._refresh()

    def _refresh(self) -> None:
        """Show the classes of the project's example layer, and follow the user's edits of it."""
        examples, has_image = ExampleLayer.find(), self.layers.currentLayer() is not None
        counts = examples.counts() if examples else {}
        self.classes.show_classes(counts, self._class_areas)
        self.classes.setEnabled(has_image)
        self.undo_button.setEnabled(bool(examples and self._undo_ids))
        for button in (self.click_button, self.export_button):
            button.setEnabled(has_image and bool(counts))
        if not (has_image and counts):
            self._use_tool(False)
            self.review.reset()
            hints = (tr("Add a raster layer to begin."), tr("Add a class, such as flood."))
            self.status.say(hints[has_image])
        if examples and examples.layer.id() != self._watched_layer_id:
            self._watched_layer_id = examples.layer.id()
            examples.layer.layerModified.connect(self._invalidate)
            examples.layer.afterRollBack.connect(self._invalidate)
            examples.layer.afterCommitChanges.connect(
                self._undo_ids.clear
            )  # Saving changes the ids.

    def _use_tool(self, wanted: bool) -> None:
        if wanted:
            self._canvas.setMapTool(self.tool)
        else:
            self._canvas.unsetMapTool(self.tool)

    def _add_class(self, name: str) -> None:
        examples = ExampleLayer.find() or ExampleLayer.create(self.layers.currentLayer().crs())
        name = next((old for old in examples.counts() if old.casefold() == name.casefold()), name)
        examples.add_class(name)
        self.classes.show_classes(examples.counts(), self._class_areas, select=name)
        self._invalidate()
        self._use_tool(True)

    def _remove_class(self, name: str) -> None:
        if not (examples := ExampleLayer.find()):
            return
        question = tr('Remove "{}" and its examples?').format(name)
        if not examples.counts().get(name) or confirm(self, question):
            examples.remove_class(name)
            self._undo_ids.clear()
            self._invalidate()

    def _add_clicked(self, geometry: QgsGeometry) -> None:
        self.tool.clear()
        settings, layer = self._canvas.mapSettings(), self.layers.currentLayer()
        if not settings.layerExtentToOutputExtent(layer, layer.extent()).contains(
            geometry.centroid().asPoint()
        ):
            self.status.warn(tr("That is outside the image."))
        elif name := self.classes.selected:
            self._add_example(geometry, settings.destinationCrs(), name)

    def _add_example(
        self, geometry: QgsGeometry, crs: QgsCoordinateReferenceSystem, name: str
    ) -> None:
        if examples := ExampleLayer.find():
            self._undo_ids.append(examples.add(geometry, crs, name))
            self._invalidate()

    def _undo(self) -> None:
        if examples := ExampleLayer.find():
            examples.remove([self._undo_ids.pop()])
            self._invalidate()

    def _invalidate(self) -> None:
        self._is_stale = True
        self._refresh()
        self._run_timer.start()

    def _run_if_stale(self) -> None:
        """Classify again if the inputs changed and no job is running.

        A running job is not cancelled, since it may be encoding the scene for all later runs.
        """
        examples = ExampleLayer.find()
        if self.runs.is_busy or not (self._is_stale and self.isVisible()):
            return
        self._is_stale = False
        if not (examples and self.export_button.isEnabled()):
            return
        try:
            scene = self._scene()
        except LandSiftError as error:
            self.status.warn(str(error))
            return
        labelled, options = Examples(examples.places()), FewShotOptions(tuple(examples.counts()))
        output = Path(QgsProcessingUtils.generateTempFilename("classes.tif"))

        def work(task: JobTask) -> None:
            task.show(self._show, task.jobs.preview_few_shot(scene, labelled, output, options))

        title, status = tr("Classifying"), self.status
        status.say(f"{title}…")
        self.runs.start(JobTask(title, self._engine, work, status.warn, status.say))

    def _scene(self) -> SceneInput:
        """Describe the chosen image, with its search index unless tile size or bands are set."""
        layer, mask, size = (
            self.layers.currentLayer(),
            self.mask.currentLayer(),
            self.tile_size.value(),
        )
        index, bands = index_of(layer), shown_bands(layer)
        return SceneInput(
            raster_input(layer, bands),
            str(index) if index.is_file() and not size and not bands else None,
            raster_input(mask) if mask else None,
            grid=GridOptions(size or None, SCENE_GRID.overlap, SCENE_GRID.levels),
        )

    def _show(self, preview: Preview) -> None:
        self._class_areas = preview.classes
        show_preview(preview)
        self.review.offer(preview)
        if examples := ExampleLayer.find():
            examples.colour(preview.classes)
            self.status.say(
                tr("Select a class and click its examples. Click where the map is wrong.")
            )
        self._refresh()

    def _export(self) -> None:
        examples = ExampleLayer.find()
        try:
            scene = self._scene()
        except LandSiftError as error:
            self.status.warn(str(error))
            return
        counts = examples.counts() if examples else {}
        values = {
            "INPUT": self.layers.currentLayer(),
            "INDEX": scene.index,
            "MASK": self.mask.currentLayer(),
            "BANDS": ",".join(map(str, shown_bands(self.layers.currentLayer()) or ())),
            "TILE_SIZE": scene.grid.tile_size,
            "EXAMPLES": examples.layer if examples and any(counts.values()) else None,
            "CLASS_FIELD": FIELD,
            "CLASSES": ", ".join(name for name, count in counts.items() if not count),
        }
        self.tool_dialog = open_tool("fewshotclassify", values)
