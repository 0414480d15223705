import shutil
from collections import Counter

import pytest
from qgis import processing
from qgis.core import QgsProcessingException, QgsProject

pytestmark = pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")
TEMPORARY = "TEMPORARY_OUTPUT"


def test_two_sites_train_one_aggregates_and_anyone_maps(chips, burnt, tmp_path):
    files = []
    for name in ("Meadow", "forest"):
        shutil.copytree(chips / name, tmp_path / name / name)
        values = {
            "EXAMPLES_FOLDER": str(tmp_path / name),
            "OUTPUT": str(tmp_path / f"{name}, é.safetensors"),
        }
        files.append(processing.run("landsift:trainlocalmodel", values)["OUTPUT"])
    values = {"MODELS": files, "OUTPUT": TEMPORARY}
    model = processing.run("landsift:aggregatemodels", values | {"WEIGHTS": "2; 1.5"})["OUTPUT"]
    mapped = processing.run(
        "landsift:classifyscenes", {"INPUT": str(burnt), "MODEL": model, "OUTPUT": TEMPORARY}
    )
    assert Counter(tile["class"] for tile in mapped["OUTPUT"].getFeatures()) == {
        "Meadow": 12,
        "forest": 12,
    }
    for wrong, message in (
        ({"WEIGHTS": "a,b"}, "are not numbers"),
        ({"OUTPUT": files[0]}, "is an input"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            processing.run("landsift:aggregatemodels", values | wrong)


def test_a_simulation_brings_its_graph_as_layers(chips):
    values = {
        "EXAMPLES_FOLDER": str(chips),
        "METHOD": "consensus",
        "CLIENTS": 5,
        "TOPOLOGY": "ring",
    }
    outputs = dict.fromkeys(("NODES", "LINKS"), TEMPORARY)
    assert (
        processing.runAndLoadResults("landsift:simulatefederation", values | outputs)["ACCURACY"]
        == 1
    )
    [nodes], [links] = map(QgsProject.instance().mapLayersByName, ("Clients", "Links"))
    assert [feature["examples"] for feature in nodes.getFeatures()] == [4] * 5
    assert (links.featureCount(), nodes.labelsEnabled()) == (5, True)
