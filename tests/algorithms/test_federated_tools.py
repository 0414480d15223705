import shutil
from collections import Counter

import pytest
from qgis import processing
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsProject

from landsift.models.model_file import read_model

pytestmark = pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")
TEMPORARY = "TEMPORARY_OUTPUT"


def test_two_sites_train_one_aggregates_and_anyone_maps(chips, burnt, tmp_path):
    files = []
    for name in ("Meadow", "forest"):
        shutil.copytree(chips / name, tmp_path / name / name)
        values = {
            "EXAMPLES_FOLDER": str(tmp_path / name),
            "TRAINING": "statistics",
            "OUTPUT": str(tmp_path / f"{name}, é.safetensors"),
        }
        files.append(processing.run("landsift:trainlocalmodel", values)["OUTPUT"])
    values = {"MODELS": files, "OUTPUT": TEMPORARY}
    model = processing.run("landsift:aggregatemodels", values | {"WEIGHTS": "2; 1.5"})["OUTPUT"]
    mapped = processing.run(
        "landsift:classifyscenes",
        {"INPUT": str(burnt), "MODEL": model, "OUTPUT": TEMPORARY, "UNKNOWN": False},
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


def test_files_are_private_unless_asked_otherwise_and_the_log_says_so(chips, tmp_path):
    def run(tool, **values):
        feedback = QgsProcessingFeedback()
        output = processing.run(
            f"landsift:{tool}", values | {"OUTPUT": TEMPORARY}, feedback=feedback
        )
        return output["OUTPUT"], feedback.textLog()

    usual, log = run("trainlocalmodel", EXAMPLES_FOLDER=str(chips))
    assert all(words in log for words in ("epsilon 8", "Each further file", "too few examples"))
    strict, _ = run("trainlocalmodel", EXAMPLES_FOLDER=str(chips), EPSILON=0.5)
    assert [read_model(path).header.privacy.epsilon for path in (usual, strict)] == [8, 0.5]
    exact, log = run("trainlocalmodel", EXAMPLES_FOLDER=str(chips), TRAINING="statistics")
    assert "Not private" in log
    model, log = run("aggregatemodels", MODELS=[usual, exact], MERGE="snow=water; meadow=grass")
    assert read_model(model).header.classes == ("forest", "grass", "water")
    assert "statistics (not private)" in log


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
