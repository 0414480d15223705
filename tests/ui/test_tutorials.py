"""The manual's tutorials, step by step on the example, in the real desktop.

With LANDSIFT_PICTURES=docs they also take the tutorials' pictures.
"""

import os
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest
import qgis.utils
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget, QTabBar

from landsift.devtools import ROOT, samples
from landsift.tests.helpers import wait_until
from landsift.tests.ui.gestures import canvas, click, drag_around, enter, layer, project
from landsift.ui.review_window import ReviewWindow

# In the half metres of `drag_around`.
DEAD_TREES = [(233, 98, 19, 21), (269, 91, 18, 23), (323, 327, 15, 23)]


@pytest.fixture
def folder(tmp_path):
    """The download is the one that all tests rest on, so it is not repeated."""
    for sample in (samples.AERIAL, samples.LANDSAT, samples.LAND_COVER):
        shutil.copy(sample.fetch(), tmp_path)
    return tmp_path


def try_the_example(desktop, folder, dock):
    window = qgis.utils.iface.mainWindow()
    window.findChild(QDockWidget, "Browser").hide()
    window.resize(1366, 768)
    desktop.example.folder = folder
    project().setDirty(False)
    desktop.example.start()
    wait_until(desktop.manual.isVisible)
    desktop.manual.close()
    desktop.docks[dock].setUserVisible(True)
    QTest.qWait(100)
    return desktop.docks[dock]


def picture(name, widget=None):
    if folder := os.getenv("LANDSIFT_PICTURES"):
        qgis.utils.iface.messageBar().clearWidgets()
        QTest.qWait(1500)
        wait_until(lambda: not canvas().isDrawing())
        (widget or qgis.utils.iface.mainWindow()).grab().save(f"{folder}/{name}.jpg", quality=80)


def promised(tutorial, pattern):
    """Return the number that a tutorial tells its reader to expect."""
    text = " ".join((ROOT / f"docs/tutorial-{tutorial}.md").read_text("utf-8").split())
    return float(re.search(pattern.format(r"([\d.]+)"), text)[1])


def number_in(text, pattern):
    found = re.search(pattern.format(r"([\d.]+)"), text)
    assert found, text
    return float(found[1])


def test_dead_trees_are_counted_and_found_by_words(desktop, folder):
    dock = try_the_example(desktop, folder, "search")
    dock.pages.setCurrentWidget(dock.objects)
    click(dock.draw_button)
    for box in DEAD_TREES:
        drag_around(box)
    click(dock.all_button)
    wait_until(lambda: dock.is_up_to_date, 300)
    picture("tutorial-objects")
    count = number_in(dock.objects.count.text(), ": {}")
    assert count == pytest.approx(promised("search", "about {} dead trees"), abs=3), count

    dock.pages.setCurrentWidget(dock.similar)
    click(dock.index_panel.build_button)
    wait_until(lambda: dock.index_panel.is_ready, 300)
    with mock.patch("landsift.ui.search_dock.confirm", return_value=True):
        enter(dock.similar.query.text, "fallen logs")
    wait_until(lambda: dock.is_up_to_date and dock.similar.hits.count())
    picture("tutorial-search")
    assert layer("Similar patches").featureCount() == promised("search", "the {} best places")
    assert layer("Similar patches").dataProvider().crs().authid() == "EPSG:32612"


def test_raleigh_is_updated_and_its_largest_change_reviewed(desktop, folder):
    dock = try_the_example(desktop, folder, "landcover")
    click(dock.run_button)
    wait_until(lambda: not dock.updates.is_busy)
    picture("tutorial-landcover")
    changed = number_in(dock.status.label.text(), "Changed {}")
    assert changed == pytest.approx(promised("landcover", "about {} %"), abs=0.5), changed
    dock.tabs.setCurrentIndex(1)
    click(dock.correct.largest_button)
    wait_until(lambda: dock.findChild(ReviewWindow))
    picture("tutorial-review", window := dock.findChild(ReviewWindow))
    QTest.keyClick(window, "A")
    window.close()
    assert layer("Corrections").featureCount() == 1


def test_raleighs_water_is_outlined_and_briefed(desktop, folder):
    dock = try_the_example(desktop, folder, "disasters")
    enter(dock.classes.name.lineEdit(), "water")
    wait_until(lambda: dock.is_up_to_date and layer("Classes"))
    picture("tutorial-disasters")
    view, root = qgis.utils.iface.layerTreeView(), project().layerTreeRoot()

    def is_called_temporary(name):
        return any("Temporary" in each.toolTip() for each in view.indicators(root.findLayer(name)))

    wait_until(lambda: not any(is_called_temporary(layer(n)) for n in ("Examples", "Classes")), 5)
    assert is_called_temporary(layer("Raleigh 2000"))  # The test's folder is a temporary one.
    km2 = number_in(dock.classes.list.item(0).text(), r"\({} km²")
    assert km2 == promised("disasters", r"water \({} km²"), km2
    with mock.patch("landsift.ui.tool_dialogs.QDesktopServices") as services:
        click(dock.briefing_button)
        wait_until(lambda: not dock.briefing_button.is_busy)
    page = Path(services.openUrl.call_args.args[0].toLocalFile()).read_text("utf-8")
    assert "physical rule" in page
    assert project().layoutManager().printLayouts()


def test_two_sites_make_one_map(desktop, folder):
    dock = try_the_example(desktop, folder, "federation")
    for count, site in enumerate(("west", "east"), 1):
        click(dock.train_button)
        dock.tool_dialog.setParameters(
            dock.tool_dialog.createProcessingParameters()
            | {"EXAMPLES": layer(f"Examples {site}").id(), "TILE_SIZE": 128}
        )
        click(dock.tool_dialog.runButton())
        wait_until(lambda count=count: dock.table.topLevelItemCount() == count)
        dock.tool_dialog.close()
    click(dock.run_button)
    wait_until(dock.map_button.isEnabled)
    click(dock.map_button)
    dock.tool_dialog.setParameters(
        dock.tool_dialog.createProcessingParameters() | {"INPUT": layer("Yellowstone").id()}
    )
    click(dock.tool_dialog.runButton())
    wait_until(lambda: layer("Classified tiles"), 300)
    dock.tool_dialog.close()
    picture("tutorial-federation")
    tiles = list(layer("Classified tiles").getFeatures())
    centres = {
        name: [tile.geometry().centroid().asPoint().x() for tile in tiles if tile["class"] == name]
        for name in ("shrubland", "Forest")
    }
    west, east = (sum(xs) / len(xs) for xs in centres.values())
    assert east - west > 60


def test_the_example_keeps_the_users_work_and_four_tabs_fit(desktop, folder):
    try_the_example(desktop, folder, "landcover")
    layer("Yellowstone").setName("mine")
    project().write()
    project().clear()
    try_the_example(desktop, folder, "landcover")
    assert layer("mine")
    assert desktop.docks["landcover"].inputs.layer("MAP") == layer("Raleigh map 1996")
    for dock in desktop.docks.values():
        dock.setUserVisible(True)
    QTest.qWait(100)
    bars = qgis.utils.iface.mainWindow().findChildren(QTabBar)
    [bar] = [b for b in bars if b.isVisible() and "Sites" in map(b.tabText, range(b.count()))]
    assert bar.count() == 4
    assert (
        bar.sizeHint().width() <= bar.parent().findChild(QDockWidget, "LandSiftSearchDock").width()
    )
