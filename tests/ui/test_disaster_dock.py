"""The disaster dock, in the real desktop."""

from landsift.tests import town
from landsift.tests.helpers import wait_until
from landsift.tests.ui.gestures import (
    add_raster,
    canvas,
    click,
    click_map,
    enter,
    layer,
    open_dock,
    project,
    view_in_web_mercator,
)

AREAS = ["burn scar (1.2 ha)", "meadow (4.9 ha)", "forest (3.7 ha)"]


def with_three_examples(desktop, burnt):
    """Open the dock on the burnt town, and click one example of each class."""
    dock = open_dock(desktop, "disasters")
    add_raster(burnt)
    view_in_web_mercator()
    dock.tile_size.setValue(town.SIDE)
    for name, cell in (("burn scar", (2, 5)), ("meadow", (1, 1)), ("forest", (0, 4))):
        enter(dock.classes.name.lineEdit(), name)
        click_map(*town.square(*cell).centroid.coords[0])
    wait_until(lambda: dock.is_up_to_date)
    return dock


def legend(dock):
    wait_until(lambda: dock.is_up_to_date)
    assert layer("Classes"), dock.status.label.text()
    return [entry.label for entry in layer("Classes").renderer().classes()]


def test_the_map_follows_the_clicks(desktop, burnt):
    dock = with_three_examples(desktop, burnt)
    assert layer("Examples").featureCount() == 3, dock.status.label.text()
    assert legend(dock) == AREAS, legend(dock)


def test_an_uncertain_tile_is_answered_and_the_answer_undone(desktop, burnt):
    dock = with_three_examples(desktop, burnt)
    click(dock.review.next_button)
    assert min(canvas().extent().height(), canvas().extent().width()) < 400
    is_meadow = dock.review.answer.currentText() == "meadow"
    dock.review.answer.setCurrentText("forest" if is_meadow else "meadow")
    click(dock.review.confirm_button)
    assert (layer("Examples").featureCount(), legend(dock) != AREAS) == (4, True)
    click(dock.undo_button)
    assert legend(dock) == AREAS


def test_the_map_follows_an_edit_of_the_examples(desktop, burnt):
    dock = with_three_examples(desktop, burnt)
    examples = layer("Examples")
    examples.startEditing()
    examples.changeAttributeValue(1, examples.fields().lookupField("class"), "wildfire")
    assert "wildfire (1.2 ha)" in legend(dock), legend(dock)
    examples.rollBack()


def test_a_reopened_project_exports_the_same_map(desktop, burnt, tmp_path):
    dock = with_three_examples(desktop, burnt)
    assert project().write(str(tmp_path / "disaster.qgz"))
    project().clear()
    assert dock.classes.list.count() == 0
    assert project().read(str(tmp_path / "disaster.qgz"))
    assert (dock.classes.list.count(), layer("Examples").featureCount()) == (3, 3)
    click(dock.export_button)
    click(dock.tool_dialog.runButton())
    wait_until(lambda: layer("Classified tiles"))
    assert [entry.label() for entry in layer("Classified tiles").renderer().categories()] == AREAS
    dock.tool_dialog.close()
