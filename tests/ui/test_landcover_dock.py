"""The land-cover dock, in the real desktop."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import qgis.utils
from osgeo import gdal, ogr, osr
from qgis.PyQt.QtCore import QEvent, QPointF
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

from landsift.tests.helpers import UTM, wait_until
from landsift.tests.landscape import (
    BARE,
    FELLED,
    FOREST,
    MISLABELLED,
    THIRTY_METRES,
    WATER,
    Landscape,
    layout,
    read,
)
from landsift.tests.ui.gestures import (
    LEFT,
    NO_KEY,
    add_raster,
    canvas,
    click,
    click_map,
    layer,
    on_screen,
    open_dock,
    project,
    view_in_web_mercator,
)
from landsift.ui.layer_snapshot import LayerSnapshot
from landsift.ui.reference_layer import read_reference
from landsift.ui.review_window import ReviewWindow


def choose_inputs(dock, land, old_map=None):
    images = {"BEFORE": land.before.files[0], "AFTER": land.after.files[0]}
    for name, raster in images.items():
        dock.inputs.layers[name].setLayer(add_raster(raster.path))
    dock.inputs.layers["MAP"].setLayer(old_map or add_raster(land.map.path))


def run(dock, button):
    """Press a button that starts an update, and return the new map."""
    click(button)
    wait_until(lambda: not dock.updates.is_busy)
    assert "Kept 9" in dock.status.label.text(), dock.status.label.text()
    return read(dock.assess.map.currentLayer().source())


def open_review(dock, button):
    click(button)
    wait_until(lambda: any(each.isVisible() for each in dock.findChildren(ReviewWindow)))
    return next(each for each in dock.findChildren(ReviewWindow) if each.isVisible())


def draw_through(*pixels):
    first, *others = (on_screen(*THIRTY_METRES @ pixel) for pixel in pixels)
    QTest.mousePress(canvas().viewport(), LEFT, NO_KEY, first)
    for place in others:
        move = QMouseEvent(QEvent.Type.MouseMove, QPointF(place), LEFT, LEFT, NO_KEY)
        QApplication.sendEvent(canvas().viewport(), move)
    QTest.mouseRelease(canvas().viewport(), LEFT, NO_KEY, others[-1])


def test_a_map_of_polygons_is_updated_and_every_stage_is_shown(desktop, tmp_path):
    dock, land = open_dock(desktop, "landcover"), Landscape(tmp_path)
    click(dock.run_button)
    assert "Choose the old map, its legend" in dock.status.label.text()
    (crs := osr.SpatialReference()).SetFromUserInput(UTM)
    path = str(tmp_path / "parcels.gpkg")
    with gdal.Open(land.map.path) as old, ogr.GetDriverByName("GPKG").CreateDataSource(path) as new:
        parcels = new.CreateLayer("parcels", crs, ogr.wkbPolygon)
        parcels.CreateFields([ogr.FieldDefn(name, ogr.OFTInteger) for name in ("year", "cover")])
        gdal.Polygonize(old.GetRasterBand(1), None, parcels, 1)
    choose_inputs(dock, land, qgis.utils.iface.addVectorLayer(path, "parcels", "ogr"))
    click(dock.run_button)
    assert "Choose the field" in dock.status.label.text()
    dock.inputs.field.setField("cover")
    assert (run(dock, dock.run_button) == land.truth).mean() > 0.99
    assert len(project().layerTreeRoot().findGroup("parcels-update-1").findLayers()) == 9
    assert "Forest" in [entry.label for entry in layer("Updated land cover").renderer().classes()]
    assert {change["to_name"] for change in layer("Changes").getFeatures()} >= {"Water bodies"}
    assert (tmp_path / "parcels-update-1" / "areas.csv").exists()
    assert dock.report_button.isVisible()
    click(dock.options_button)
    given = dock.tool_dialog.createProcessingParameters()
    assert (given["AFTER"], given["MAP_FIELD"]) == (layer("after").id(), "cover")
    dock.tool_dialog.close()


def test_corrections_are_final_and_are_saved_with_the_project(desktop, tmp_path):
    dock, land = open_dock(desktop, "landcover"), Landscape(tmp_path)
    page = dock.correct
    choose_inputs(dock, land)
    assert not page.isEnabled()
    first = run(dock, dock.run_button)
    dock.tabs.setCurrentIndex(1)
    view_in_web_mercator()

    window = open_review(dock, page.largest_button)
    assert [view.layers.currentLayer().name() for view in window.views] == ["before", "after"]
    while "Artificial" not in window.caption.text():
        click(window.skip_button)
    assert window.caption.text().startswith("Forest → Artificial")
    QTest.keyClick(window, "a")
    window.close()
    window = open_review(dock, page.uncertain_button)
    assert "1 answered" in window.progress.text()
    while window.back_button.isEnabled():
        click(window.back_button)
    while not window.buttons[0].isChecked():
        click(window.skip_button)
    QTest.keyClick(window, "r")
    window.close()
    assert [each["class"] for each in layer("Corrections").getFeatures()] == ["20"]

    click(page.mark_button)
    page.classes.setCurrentText("Bare land")
    for pixel in ((100, 67), (20, 100)):
        click_map(*THIRTY_METRES @ pixel)
    wait_until(lambda: layer("Corrections").featureCount() == 3)
    click(page.undo_button)
    page.classes.setCurrentText("Solar farm")
    click(page.image_box)
    wait_until(lambda: [each.name() for each in canvas().layers()[1:2]] == ["New image"])
    draw_through((170, 100), (190, 100), (190, 120), (171, 101))
    assert "new class" in dock.status.label.text()

    dock.inputs.folder.setFilePath(str(tmp_path))
    project().write(str(saved := tmp_path / "saved.qgz"))
    assert not project().isDirty()
    project().clear()
    assert not page.isEnabled()
    project().read(str(saved))
    wait_until(page.isEnabled)
    assert dock.inputs.folder.filePath() == str(tmp_path)
    second = run(dock, page.apply_button)
    assert (second[FELLED][first[FELLED] != FOREST] == FOREST).all()
    assert (second[MISLABELLED][first[MISLABELLED] == WATER] == BARE).all()
    assert second[100, 20] == land.truth[100, 20]
    assert second[105, 185] not in np.unique(land.old)
    assert "Solar farm" in [page.classes.itemText(n) for n in range(page.classes.count())]
    assert (tmp_path / "map-update-2" / "corrections.gpkg").exists()
    assert layer("New image") is None
    assert not page.image_box.isChecked()
    names = [node.name() for node in project().layerTreeRoot().children()]
    assert names[:3] == ["Corrections", "map-update-2", "map-update-1"]
    project().removeMapLayer(layer("Corrections"))
    assert dock.inputs.layer("CORRECTIONS") is None


def test_a_project_of_format_1_goes_on(desktop, tmp_path):
    dock, _ = open_dock(desktop, "landcover"), Landscape(tmp_path)
    stored = Path(__file__).with_name("format_1") / "landcover.qgz"
    assert project().read(shutil.copy(stored, tmp_path))
    sample = read_reference(LayerSnapshot(dock.assess.points.currentLayer()))
    assert (sample.labels, sample.labels_before) == (("20",), ("10",))
    assert sum(sample.strata_km2.values()) == pytest.approx(36, rel=0.01)
    click(dock.run_button)
    wait_until(lambda: not dock.updates.is_busy)
    assert read(dock.assess.map.currentLayer().source())[100, 20] == BARE


def test_points_are_labelled_at_both_dates_and_give_the_changed_area(desktop, tmp_path):
    dock, land = open_dock(desktop, "landcover"), Landscape(tmp_path)
    page = dock.assess
    choose_inputs(dock, land)
    run(dock, dock.run_button)
    dock.tabs.setCurrentIndex(2)
    wait_until(page.draw_button.isEnabled)
    assert page.suggestion.text().startswith("30")
    page.least.setValue(8)
    page.margin.setValue(20)
    assert page.suggestion.text().startswith("48 points")
    click(page.draw_button)
    wait_until(page.label_button.isEnabled)
    click(page.assess_button)
    wait_until(page.label_button.isEnabled)
    assert 'field "reference" is empty' in dock.status.label.text(), dock.status.label.text()

    window = open_review(dock, page.label_button)
    keys = dict(zip(np.unique(layout()), "12345", strict=True))
    assert window.caption.text() == "Point 1: what was it before?"
    for number in range(2 * 48):
        if number == 11:  # Labelling goes on where it was left.
            window.close()
            window = open_review(dock, page.label_button)
        pixel = window.place.geometry
        assert pixel.area() == pytest.approx(900)
        column, row = map(int, ~THIRTY_METRES @ tuple(pixel.centroid().asPoint()))
        QTest.keyClick(window, keys[(layout(), land.truth)[number % 2][row, column]])
    assert window.progress.text().endswith("96 answered. That is all.")
    window.close()
    click(page.assess_button)
    wait_until(page.report_button.isVisible)
    assert "Overall accuracy" in dock.status.label.text()
    folder = tmp_path / "map-update-1" / "output-accuracy-1"
    with open(folder / "changes.csv", encoding="utf-8-sig") as file:
        change = next(csv.DictReader(file))
    assert abs(float(change["estimated_km2"]) - 0.27) < float(change["estimated_margin_km2"])
