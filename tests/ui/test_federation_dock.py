"""The federation dock, in the real desktop."""

import shutil

import numpy as np
import pytest
from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsGeometry, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from safetensors.numpy import load_file

from landsift.api import Examples, LocalOptions, train_local_model
from landsift.models.model_file import read_model
from landsift.tests import town
from landsift.tests.helpers import UTM, wait_until
from landsift.tests.ui.gestures import (
    add_raster,
    click,
    open_dock,
    project,
)
from landsift.ui.example_layer import ExampleLayer
from landsift.ui.site_inputs import site_values


def test_a_file_that_cannot_join_is_removed_and_the_rest_aggregated(desktop, tmp_path):
    dock = open_dock(desktop, "federation")
    files = [tmp_path / f"{name}.npz" for name in ("north", "south", "other")]
    for number, file in enumerate(files):
        np.savez(file, w=np.full(2 + number // 2, float(number)))
    dock.add_files(list(map(str, files)))
    wait_until(lambda: "cannot join" in dock.status.label.text())
    assert not dock.run_button.isEnabled()
    assert 'has "w" as [3] floats' in dock.table.topLevelItem(2).toolTip(0)
    dock.table.topLevelItem(2).setSelected(True)
    click(dock.remove_button)
    wait_until(dock.run_button.isEnabled)
    dock.output.setFilePath(str(tmp_path / "joint.safetensors"))
    click(dock.run_button)
    wait_until(dock.report_button.isEnabled)
    assert dock.table.topLevelItem(1).text(2) == "50%"
    assert load_file(tmp_path / "joint.safetensors")["w"].tolist() == [0.5, 0.5]


def test_this_sites_file_is_made_from_the_project_and_joins_the_list(desktop, burnt):
    dock, image = open_dock(desktop, "federation"), add_raster(burnt)
    examples = ExampleLayer.create(crs := QgsCoordinateReferenceSystem(UTM))
    for letter, name in (("m", "meadow"), ("f", "forest")):
        for cell in town.places(letter):
            examples.add(QgsGeometry.fromWkt(town.square(*cell).wkt), crs, name, image)
    click(dock.train_button)
    values = dock.tool_dialog.createProcessingParameters()
    assert values["INPUT"] in (image.id(), image.source())
    assert values["CLASS_FIELD"] == "class"
    click(dock.tool_dialog.runButton())
    wait_until(dock.table.topLevelItemCount)
    dock.tool_dialog.close()
    item = dock.table.topLevelItem(0)
    assert [item.child(row).text(0) for row in range(2)] == ["forest", "meadow"]
    assert item.text(3) == "ε = 8"
    assert "Each further file" in dock.privacy.text()


def test_a_map_of_outlines_is_not_offered_as_examples(desktop):
    for name, fields in (("mine", "class:string"), ("map", "class:string&field=area_ha:double")):
        layer = QgsVectorLayer(f"Polygon?crs={UTM}&field={fields}", name, "memory")
        layer.dataProvider().addFeature(QgsFeature(layer.fields()))
        project().layerTreeRoot().insertLayer(0, project().addMapLayer(layer, False))
    assert site_values()["EXAMPLES"].name() == "mine"


def test_similar_names_are_offered_and_merge_when_ticked(desktop, site_files, tmp_path):
    dock = open_dock(desktop, "federation")
    dock.add_files(site_files)
    wait_until(dock.merge_list.isVisible)
    assert "names are alike" in dock.status.label.text()
    assert dock.table.topLevelItem(1).text(3) == "not private"
    [offer] = map(dock.merge_list.item, range(dock.merge_list.count()))
    assert offer.text() == 'Count "destroyed building" as "destroyed"'
    offer.setCheckState(Qt.CheckState.Checked)
    click(dock.run_button)
    wait_until(dock.report_button.isEnabled)
    assert read_model(tmp_path / "global.safetensors").header.classes == ("burn scar", "destroyed")


@pytest.fixture
def site_files(chips, tmp_path):
    names = {"auto": ("burn scar", "destroyed"), "statistics": ("Burn scars", "destroyed building")}
    paths = [tmp_path / f"{training}.safetensors" for training in names]
    for training, path in zip(names, paths, strict=True):
        for real, name in zip(("Meadow", "forest"), names[training], strict=True):
            shutil.copytree(chips / real, tmp_path / training / name)
        examples = Examples(folder=str(tmp_path / training))
        train_local_model(examples, path, options=LocalOptions(training))
    return list(map(str, paths))
