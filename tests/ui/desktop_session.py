"""Runs inside the QGIS desktop: uses the plugin with the mouse, as an analyst would.

Writes "ok" or a traceback to `outcome.txt` in the folder that LANDSIFT_SITE names.
"""

import os
import sys
import traceback
from pathlib import Path

import numpy as np
import processing
import psutil
import qgis.utils
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsPointXY,
    QgsProject,
)
from qgis.PyQt.QtCore import QEvent, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget
from safetensors.numpy import load_file

from landsift.algorithms.workflow import WORKFLOWS
from landsift.tests import town
from landsift.tests.helpers import COPY, TREE, UTM, outline, wait_until, write_raster
from landsift.tests.landscape import Landscape

SITE = Path(os.environ["LANDSIFT_SITE"])
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
iface, project = qgis.utils.iface, QgsProject.instance()
canvas = iface.mapCanvas()


def on_screen(x, y):
    to_canvas = QgsCoordinateTransform(QgsCoordinateReferenceSystem(UTM), project.crs(), project)
    pixel = canvas.getCoordinateTransform().transform(to_canvas.transform(QgsPointXY(x, y)))
    return QPoint(round(pixel.x()), round(pixel.y()))


def drag_around(window):
    left, bottom, right, top = outline(window).bounds
    QTest.mousePress(canvas.viewport(), LEFT, NO_KEY, on_screen(left, top))
    QTest.mouseMove(canvas.viewport(), on_screen(right, bottom))
    QTest.mouseRelease(canvas.viewport(), LEFT, NO_KEY, on_screen(right, bottom))


def layer(name):
    return next(iter(project.mapLayersByName(name)), None)


def best_corners(count):
    features = list(layer("Similar patches").getFeatures())[:count]
    return {feature.geometry().boundingBox().xMinimum() for feature in features}


def build_an_index(dock):
    panel = dock.index_panel
    assert "Add a raster layer" in panel.status.label.text()
    iface.addRasterLayer(str(SITE / "small.tif"), "small")
    wait_until(panel.build_button.isVisible)
    assert "no index yet. It would hold 59 tiles" in panel.status.label.text()
    assert not dock.query.draw_button.isEnabled()
    QTest.mouseClick(panel.build_button, LEFT)
    panel.build_status.cancel_button.click()  # A fast machine is done before it shows.
    wait_until(lambda: panel.build_button.isVisible() and panel.build_button.isEnabled())
    assert "Build again to resume" in panel.build_status.label.text()
    QTest.mouseClick(panel.build_button, LEFT)
    wait_until(dock.query.draw_button.isEnabled)
    assert (SITE / "small.tif.landsift").exists()
    project.clear()


def search_in_another_crs(dock):
    iface.addRasterLayer(str(SITE / "meadow.tif"), "meadow")
    dock.index_panel.file.setFilePath(str(SITE / "meadow.landsift"))
    wait_until(dock.query.draw_button.isEnabled)
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    canvas.zoomToFullExtent()
    dock.query.count.setValue(8)
    QTest.mouseClick(dock.query.draw_button, LEFT)
    arrivals = []
    project.layerWasAdded.connect(lambda added: arrivals.append((added.name(), dock.hits.count())))
    drag_around(TREE)
    wait_until(lambda: not dock.searches.is_busy)
    assert arrivals == [("Similar patches", 8), ("Similarity", 8)]
    assert best_corners(2) == {outline(TREE).bounds[0], outline(COPY).bounds[0]}
    assert len({dock.hits.item(row).icon().cacheKey() for row in range(8)}) == 8
    assert dock.hits.item(7).icon().pixmap(64).toImage().pixelColor(9, 9).alpha() == 255


def search_again(dock):
    assert canvas.mapTool() is dock.tool
    drag_around(COPY)
    drag_around(meadow := (0, 256, 128, 128))
    wait_until(lambda: not dock.searches.is_busy)
    assert best_corners(1) == {outline(meadow).bounds[0]}
    assert len(project.mapLayers()) == 3
    assert dock.index_panel.layers.count() == 1

    item = dock.hits.visualItemRect(dock.hits.item(0))
    QTest.mouseClick(dock.hits.viewport(), LEFT, NO_KEY, item.center())
    off_centre = on_screen(*outline(meadow).centroid.coords[0]) - canvas.viewport().rect().center()
    assert off_centre.manhattanLength() < 6

    drag_around((-180, 256, 100, 100))
    wait_until(lambda: not dock.searches.is_busy)
    assert "lies outside the imagery" in dock.status.label.text()


def mark_results_and_find_all(dock):
    canvas.zoomToFullExtent()
    drag_around((0, 256, 128, 128))
    wait_until(lambda: not dock.searches.is_busy)
    QTest.mouseClick(dock.all_button, LEFT)
    assert "at least three right examples" in dock.status.label.text()
    for rows, key in (((1, 2), Qt.Key.Key_Plus), ((7,), Qt.Key.Key_Minus)):
        for row in rows:
            dock.hits.item(row).setSelected(True)
        marked = dock.hits.selected_tiles()
        QTest.keyClick(dock.hits, key)
        wait_until(lambda: not dock.searches.is_busy)
    dock.hits.selectAll()
    assert marked[0] not in dock.hits.selected_tiles()
    assert sum("✓" in dock.hits.item(row).text() for row in range(8)) == 2
    QTest.mouseClick(dock.all_button, LEFT)
    wait_until(lambda: not dock.searches.is_busy)
    count = int(dock.status.label.text().split()[0])
    assert layer(f"Matches ({count})").featureCount() == count >= 3

    QTest.keyClicks(dock.query.text, "white dead trees")
    QTest.keyClick(dock.query.text, Qt.Key.Key_Return)
    wait_until(lambda: not dock.searches.is_busy)
    assert (dock.status.label.text()[:8], dock.query.marks) == ("8 places", {})


def reopen_the_moved_project(dock):
    assert project.write(str(SITE / "work.qgz"))
    project.clear()
    moved = SITE.rename(SITE.with_name("moved"))
    try:
        assert project.read(str(moved / "work.qgz"))
        wait_until(dock.query.draw_button.isEnabled)
        assert dock.index_panel.index == moved / "meadow.landsift"
        assert layer("Similar patches").featureCount() == 8
        assert layer("Similarity").isValid()
        project.clear()
    finally:
        moved.rename(SITE)


def run_from_the_dialogs(dock):
    iface.addRasterLayer(str(SITE / "meadow.tif"), "meadow")
    wait_until(dock.index_panel.options_button.isVisible)
    QTest.mouseClick(dock.index_panel.options_button, LEFT)
    dialog = dock.index_panel.tool_dialog
    dialog.mainWidget().setParameters({**dialog.createProcessingParameters(), "TILE_SIZE": 512})
    QTest.mouseClick(dialog.runButton(), LEFT)
    wait_until(dock.query.draw_button.isEnabled)
    assert dock.index_panel.status.label.text().startswith("4 tiles")
    dialog.close()

    tool = QgsApplication.processingRegistry().createAlgorithmById("landsift:searchsimilar")
    batch, outputs = BatchAlgorithmDialog(tool), [SITE / "1.gpkg", SITE / "2.gpkg"]
    common = {"INDEX": str(SITE / "meadow.landsift"), "IMAGE": str(SITE / "small.tif")}
    batch.execute([{**common, "OUTPUT": str(output)} for output in outputs])
    wait_until(lambda: all(output.exists() for output in outputs) and not tasks())
    batch.close()


def update_a_land_cover_map(_):
    project.clear()
    dock, land = qgis.utils.plugins["landsift"].desktop.docks["landcover"], Landscape(SITE)
    dock.setUserVisible(True)
    paths = {"MAP": land.map, "BEFORE": land.before.files[0], "AFTER": land.after.files[0]}
    layers = {name: iface.addRasterLayer(raster.path, name) for name, raster in paths.items()}
    QTest.mouseClick(dock.run_button, LEFT)
    assert "Choose the old map, its legend" in dock.status.label.text()
    for name, chosen in layers.items():
        dock.layers[name].setLayer(chosen)
    QTest.mouseClick(dock.run_button, LEFT)
    wait_until(lambda: not dock.updates.is_busy)
    assert dock.status.label.text().startswith("Kept 98"), dock.status.label.text()
    assert len(project.layerTreeRoot().findGroup("map-update-1").findLayers()) == 7
    assert "Forest" in [entry.label for entry in layer("Updated land cover").renderer().classes()]
    assert dock.report_button.isVisible()
    QTest.mouseClick(dock.options_button, LEFT)
    assert dock.tool_dialog.createProcessingParameters()["AFTER"] == layers["AFTER"].id()
    dock.tool_dialog.close()


def map_a_disaster(_):
    project.clear()
    dock = qgis.utils.plugins["landsift"].desktop.docks["disasters"]
    dock.setUserVisible(True)
    iface.addRasterLayer(str(write_raster(SITE / "town.tif", town.pixels())), "town")
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    canvas.zoomToFullExtent()
    dock.tile_size.setValue(town.SIDE)

    def legend():
        wait_until(lambda: dock.is_up_to_date)
        assert layer("Classes"), dock.status.label.text()
        return [entry.label for entry in layer("Classes").renderer().classes()]

    for name, cell in (("burn scar", (2, 5)), ("meadow", (1, 1)), ("forest", (0, 4))):
        QTest.keyClicks(dock.classes.name.lineEdit(), name)
        QTest.keyClick(dock.classes.name.lineEdit(), Qt.Key.Key_Return)
        place = on_screen(*town.square(*cell).centroid.coords[0])
        QTest.mouseClick(canvas.viewport(), LEFT, NO_KEY, place)
    assert layer("Examples").featureCount() == 3, dock.status.label.text()
    first = ["burn scar (1.2 ha)", "meadow (4.9 ha)", "forest (3.7 ha)"]
    assert legend() == first, legend()

    QTest.mouseClick(dock.review.next_button, LEFT)
    assert min(canvas.extent().height(), canvas.extent().width()) < 400
    is_meadow = dock.review.answer.currentText() == "meadow"
    dock.review.answer.setCurrentText("forest" if is_meadow else "meadow")
    QTest.mouseClick(dock.review.confirm_button, LEFT)
    assert (layer("Examples").featureCount(), legend() != first) == (4, True)
    QTest.mouseClick(dock.undo_button, LEFT)
    assert legend() == first

    examples = layer("Examples")
    examples.startEditing()
    examples.changeAttributeValue(1, examples.fields().lookupField("class"), "wildfire")
    assert "wildfire (1.2 ha)" in legend(), legend()
    examples.rollBack()
    assert project.write(str(SITE / "disaster.qgz"))
    project.clear()
    assert dock.classes.list.count() == 0
    assert project.read(str(SITE / "disaster.qgz"))
    assert (dock.classes.list.count(), layer("Examples").featureCount()) == (3, 3)
    QTest.mouseClick(dock.export_button, LEFT)
    QTest.mouseClick(dock.tool_dialog.runButton(), LEFT)
    wait_until(lambda: layer("Classified tiles"))
    assert [entry.label() for entry in layer("Classified tiles").renderer().categories()] == first
    dock.tool_dialog.close()
    dock.close()


def aggregate_site_files(_):
    dock = qgis.utils.plugins["landsift"].desktop.docks["federation"]
    dock.setUserVisible(True)
    files = [SITE / f"{name}.npz" for name in ("north", "south", "other")]
    for number, file in enumerate(files):
        np.savez(file, w=np.full(2 + number // 2, float(number)))
    dock.add_files(list(map(str, files)))
    wait_until(lambda: "cannot join" in dock.status.label.text())
    assert not dock.run_button.isEnabled()
    assert 'has "w" as [3] floats' in dock.table.topLevelItem(2).toolTip(0)
    dock.table.topLevelItem(2).setSelected(True)
    QTest.mouseClick(dock.remove_button, LEFT)
    wait_until(dock.run_button.isEnabled)
    dock.output.setFilePath(str(SITE / "joint.safetensors"))
    QTest.mouseClick(dock.run_button, LEFT)
    wait_until(dock.report_button.isEnabled)
    assert dock.table.topLevelItem(1).text(2) == "50%"
    assert load_file(SITE / "joint.safetensors")["w"].tolist() == [0.5, 0.5]
    dock.close()


def see_everything_on_a_laptop(_):
    desktop, window = qgis.utils.plugins["landsift"].desktop, iface.mainWindow()
    for dock in desktop.docks.values():
        dock.show()
    QTest.qWait(100)
    assert window.minimumSizeHint().height() < 720
    for path in WORKFLOWS:
        desktop.open_workflow(path)
        assert desktop.modeler.model().validate()[0]
        desktop.modeler.close()
    desktop.setup.show()
    wait_until(lambda: not desktop.setup.runs.is_busy)
    assert desktop.setup.status.label.text().startswith("Ready for all jobs")
    QTest.mouseClick(desktop.setup.copy_button, LEFT)
    assert "rasterio 1." in QgsApplication.clipboard().text()
    desktop.setup.close()
    desktop.docks["search"].raise_()


def tasks():
    return QgsApplication.taskManager().countActiveTasks()


def start_a_tool(name, **values):
    dialog = processing.createAlgorithmDialog(f"landsift:{name}", values)
    dialog.show()
    QTest.mouseClick(dialog.runButton(), LEFT)
    wait_until(tasks)
    return dialog


def close_the_project_during_tasks(_):
    """A tool finishes for the new project; a dock's job is dropped."""
    project.clear()
    dock = qgis.utils.plugins["landsift"].desktop.docks["disasters"]
    dock.setUserVisible(True)
    image = iface.addRasterLayer(str(SITE / "large.tif"), "large")
    QTest.keyClicks(dock.classes.name.lineEdit(), "flood")
    QTest.keyClick(dock.classes.name.lineEdit(), Qt.Key.Key_Return)
    wait_until(lambda: dock.runs.is_busy)
    dialog = start_a_tool("findanomalies", INPUT=image, TILE_SIZE=512)
    project.clear()
    wait_until(lambda: not tasks() and layer("Anomalies"))
    assert not layer("Classes")
    dialog.close()
    dock.close()
    qgis.utils.plugins["landsift"].desktop.docks["search"].raise_()


def reload_during_a_build(dock):
    project.clear()
    image = iface.addRasterLayer(str(SITE / "large.tif"), "large")
    wait_until(dock.index_panel.build_button.isVisible)
    QTest.mouseClick(dock.index_panel.build_button, LEFT)
    wait_until(lambda: "left" in dock.index_panel.build_status.label.text())
    dialog = start_a_tool("findanomalies", INPUT=image, TILE_SIZE=16)
    assert qgis.utils.unloadPlugin("landsift")
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    wait_until(lambda: not tasks())
    assert not psutil.Process().children()
    assert not list(SITE.rglob("*.part"))
    dialog.close()
    assert not QgsApplication.processingRegistry().providerById("landsift")
    assert not iface.mainWindow().findChildren(QDockWidget, "LandSiftSearchDock")
    project.clear()

    assert qgis.utils.loadPlugin("landsift")
    assert qgis.utils.startPlugin("landsift")
    assert QgsApplication.processingRegistry().algorithmById("landsift:buildindex")
    assert len(iface.mainWindow().findChildren(QDockWidget, "LandSiftSearchDock")) == 1


def main():
    slot_errors = []
    sys.excepthook = lambda *error: slot_errors.extend(traceback.format_exception(*error))
    try:
        iface.mainWindow().resize(1400, 900)
        dock = qgis.utils.plugins["landsift"].desktop.docks["search"]
        dock.toggleViewAction().trigger()
        for step in (
            build_an_index,
            search_in_another_crs,
            search_again,
            mark_results_and_find_all,
            reopen_the_moved_project,
            run_from_the_dialogs,
            update_a_land_cover_map,
            map_a_disaster,
            aggregate_site_files,
            see_everything_on_a_laptop,
            close_the_project_during_tasks,
            reload_during_a_build,
        ):
            step(dock)
    except Exception:  # noqa: BLE001 - handed to the test that started QGIS
        slot_errors.append(traceback.format_exc())
    (SITE / "outcome.txt").write_text("".join(slot_errors) or "ok", encoding="utf-8")
    project.clear()
    iface.actionExit().trigger()


QTimer.singleShot(0, main)
