"""The land-cover dock, in the real desktop."""

from landsift.tests.helpers import wait_until
from landsift.tests.landscape import Landscape
from landsift.tests.ui.gestures import add_raster, click, layer, open_dock, project


def test_a_map_is_updated_and_every_stage_is_shown(desktop, tmp_path):
    dock, land = open_dock(desktop, "landcover"), Landscape(tmp_path)
    paths = {"MAP": land.map, "BEFORE": land.before.files[0], "AFTER": land.after.files[0]}
    layers = {name: add_raster(raster.path) for name, raster in paths.items()}
    click(dock.run_button)
    assert "Choose the old map, its legend" in dock.status.label.text()
    for name, chosen in layers.items():
        dock.layers[name].setLayer(chosen)
    click(dock.run_button)
    wait_until(lambda: not dock.updates.is_busy)
    assert dock.status.label.text().startswith("Kept 98"), dock.status.label.text()
    assert len(project().layerTreeRoot().findGroup("map-update-1").findLayers()) == 7
    assert "Forest" in [entry.label for entry in layer("Updated land cover").renderer().classes()]
    assert dock.report_button.isVisible()
    click(dock.options_button)
    assert dock.tool_dialog.createProcessingParameters()["AFTER"] == layers["AFTER"].id()
    dock.tool_dialog.close()
