"""The search dock, in the real desktop."""

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from landsift.tests.helpers import COPY, TREE, meadow, outline, wait_until, write_raster
from landsift.tests.ui.gestures import (
    LEFT,
    NO_KEY,
    add_raster,
    canvas,
    click,
    drag_around,
    enter,
    layer,
    on_screen,
    open_dock,
    project,
    view_in_web_mercator,
)

MEADOW = (0, 256, 128, 128)


def ready_to_draw(desktop, site):
    """Open the dock on an indexed image, with the map in another CRS than the image."""
    dock = open_dock(desktop, "search")
    add_raster(site / "meadow.tif")
    dock.index_panel.file.setFilePath(str(site / "meadow.landsift"))
    wait_until(dock.query.draw_button.isEnabled)
    view_in_web_mercator()
    dock.query.count.setValue(8)
    click(dock.query.draw_button)
    return dock


def search(dock, window):
    drag_around(window)
    wait_until(lambda: not dock.searches.is_busy)


def best_corners(count):
    features = list(layer("Similar patches").getFeatures())[:count]
    return {feature.geometry().boundingBox().xMinimum() for feature in features}


def test_an_index_is_built_after_a_cancel(desktop, tmp_path):
    dock = open_dock(desktop, "search")
    panel = dock.index_panel
    assert "Add a raster layer" in panel.status.label.text()
    add_raster(write_raster(tmp_path / "small.tif", meadow()[:, :128, :128]))
    wait_until(panel.build_button.isVisible)
    assert "no index yet. It would hold 59 tiles" in panel.status.label.text()
    assert not dock.query.draw_button.isEnabled()
    click(panel.build_button)
    panel.build_status.cancel_button.click()  # A fast machine is done before it shows.
    wait_until(lambda: panel.build_button.isVisible() and panel.build_button.isEnabled())
    assert "Build again to resume" in panel.build_status.label.text()
    click(panel.build_button)
    wait_until(dock.query.draw_button.isEnabled)
    assert (tmp_path / "small.tif.landsift").exists()


def test_a_rectangle_in_another_crs_finds_itself_and_its_copy(desktop, site):
    dock = ready_to_draw(desktop, site)
    arrivals = []

    def note(added):
        arrivals.append((added.name(), dock.hits.count()))

    project().layerWasAdded.connect(note)
    search(dock, TREE)
    project().layerWasAdded.disconnect(note)
    assert arrivals == [("Similar patches", 8), ("Similarity", 8)]
    assert best_corners(2) == {outline(TREE).bounds[0], outline(COPY).bounds[0]}
    assert len({dock.hits.item(row).icon().cacheKey() for row in range(8)}) == 8
    assert dock.hits.item(7).icon().pixmap(64).toImage().pixelColor(9, 9).alpha() == 255


def test_the_newest_search_refills_the_layers(desktop, site):
    search(dock := ready_to_draw(desktop, site), TREE)
    assert canvas().mapTool() is dock.tool
    drag_around(COPY)
    search(dock, MEADOW)
    assert best_corners(1) == {outline(MEADOW).bounds[0]}
    assert len(project().mapLayers()) == 3
    assert dock.index_panel.layers.count() == 1


def test_a_thumbnail_leads_to_its_place(desktop, site):
    search(dock := ready_to_draw(desktop, site), MEADOW)
    item = dock.hits.visualItemRect(dock.hits.item(0))
    QTest.mouseClick(dock.hits.viewport(), LEFT, NO_KEY, item.center())
    off_centre = (
        on_screen(*outline(MEADOW).centroid.coords[0]) - canvas().viewport().rect().center()
    )
    assert off_centre.manhattanLength() < 6


def test_a_rectangle_beside_the_imagery_is_named(desktop, site):
    search(dock := ready_to_draw(desktop, site), (-60, 256, 50, 50))
    assert "lies outside the imagery" in dock.status.label.text()


def test_marks_lead_to_all_matches(desktop, site):
    search(dock := ready_to_draw(desktop, site), MEADOW)
    click(dock.all_button)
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
    click(dock.all_button)
    wait_until(lambda: not dock.searches.is_busy)
    count = int(dock.status.label.text().split()[0])
    assert layer(f"Matches ({count})").featureCount() == count >= 3


def test_words_start_a_search_without_the_earlier_marks(desktop, site):
    search(dock := ready_to_draw(desktop, site), MEADOW)
    dock.hits.item(1).setSelected(True)
    click(dock.right_button)
    assert dock.query.marks
    enter(dock.query.text, "white dead trees")
    wait_until(lambda: not dock.searches.is_busy)
    assert (dock.status.label.text()[:8], dock.query.marks) == ("8 places", {})


def test_a_moved_project_keeps_its_index_and_results(desktop, own_site):
    search(dock := ready_to_draw(desktop, own_site), TREE)
    assert project().write(str(own_site / "work.qgz"))
    project().clear()
    moved = own_site.rename(own_site.with_name("moved"))
    assert project().read(str(moved / "work.qgz"))
    wait_until(dock.query.draw_button.isEnabled)
    assert dock.index_panel.index == moved / "meadow.landsift"
    assert layer("Similar patches").featureCount() == 8
    assert layer("Similarity").isValid()


def test_options_opens_the_tool_and_the_dock_takes_its_index(desktop, own_site):
    dock = open_dock(desktop, "search")
    add_raster(own_site / "meadow.tif")
    wait_until(dock.index_panel.options_button.isVisible)
    click(dock.index_panel.options_button)
    dialog = dock.index_panel.tool_dialog
    dialog.mainWidget().setParameters({**dialog.createProcessingParameters(), "TILE_SIZE": 512})
    click(dialog.runButton())
    wait_until(dock.query.draw_button.isEnabled)
    assert dock.index_panel.status.label.text().startswith("4 tiles")
    dialog.close()
