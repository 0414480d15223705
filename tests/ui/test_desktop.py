"""The plugin as a whole, in the real desktop: its window, dialogs and life cycle."""

import processing
import psutil
import qgis.utils
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget

from landsift.algorithms.workflow import WORKFLOWS
from landsift.tests.helpers import aerial, meadow, wait_until, write_raster
from landsift.tests.ui.gestures import (
    active_tasks,
    add_raster,
    click,
    enter,
    layer,
    open_dock,
    project,
)


def start_a_tool(name, **values):
    dialog = processing.createAlgorithmDialog(f"landsift:{name}", values)
    dialog.show()
    click(dialog.runButton())
    wait_until(active_tasks)
    return dialog


def test_all_docks_together_fit_a_laptop(desktop):
    for dock in desktop.docks.values():
        dock.show()
    QTest.qWait(100)
    assert qgis.utils.iface.mainWindow().minimumSizeHint().height() < 720


def test_each_workflow_opens_in_the_modeler(desktop):
    assert WORKFLOWS
    for path in WORKFLOWS:
        desktop.open_workflow(path)
        assert desktop.modeler.model().validate()[0]
        desktop.modeler.close()


def test_set_up_says_ready_and_copies_diagnostics(desktop):
    desktop.setup.show()
    wait_until(lambda: not desktop.setup.runs.is_busy)
    assert desktop.setup.status.label.text().startswith("Ready for all jobs")
    click(desktop.setup.copy_button)
    assert "rasterio 1." in QgsApplication.clipboard().text()
    desktop.setup.close()


def test_a_tool_runs_as_a_batch(desktop, index, tmp_path):
    small = write_raster(tmp_path / "small.tif", meadow()[:, :128, :128])
    tool = QgsApplication.processingRegistry().createAlgorithmById("landsift:searchsimilar")
    batch, outputs = BatchAlgorithmDialog(tool), [tmp_path / "1.gpkg", tmp_path / "2.gpkg"]
    common = {"INDEX": str(index), "IMAGE": str(small)}
    batch.execute([{**common, "OUTPUT": str(output)} for output in outputs])
    wait_until(lambda: all(output.exists() for output in outputs) and not active_tasks())
    batch.close()


def test_closing_the_project_drops_a_docks_job_and_lets_a_tool_finish(desktop, tmp_path):
    dock = open_dock(desktop, "disasters")
    image = add_raster(write_raster(tmp_path / "large.tif", aerial()))
    enter(dock.classes.name.lineEdit(), "landslide")
    wait_until(lambda: dock.runs.is_busy)
    dialog = start_a_tool("findanomalies", INPUT=image, TILE_SIZE=512)
    project().clear()
    wait_until(lambda: not active_tasks() and layer("Anomalies"))
    assert not layer("Classes")
    dialog.close()


def test_a_reload_during_a_build_leaves_nothing_behind(desktop, tmp_path):
    dock, window = open_dock(desktop, "search"), qgis.utils.iface.mainWindow()
    image = add_raster(write_raster(tmp_path / "large.tif", aerial()))
    wait_until(dock.index_panel.build_button.isVisible)
    click(dock.index_panel.build_button)
    wait_until(lambda: "left" in dock.index_panel.build_status.label.text())
    dialog = start_a_tool("findanomalies", INPUT=image, TILE_SIZE=16)
    assert qgis.utils.unloadPlugin("landsift")
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    wait_until(lambda: not active_tasks())
    assert not psutil.Process().children()
    assert not list(tmp_path.rglob("*.part"))
    dialog.close()
    assert not QgsApplication.processingRegistry().providerById("landsift")
    assert not window.findChildren(QDockWidget, "LandSiftSearchDock")
    project().clear()

    assert qgis.utils.loadPlugin("landsift")
    assert qgis.utils.startPlugin("landsift")
    assert QgsApplication.processingRegistry().algorithmById("landsift:buildindex")
    assert len(window.findChildren(QDockWidget, "LandSiftSearchDock")) == 1
