import sys

import pytest

from landsift import api
from landsift.tests import town, village
from landsift.tests.helpers import TREE, UTM, outline
from landsift.tests.landscape import Landscape


@pytest.fixture(scope="module")
def inputs(site, burnt, chips, tmp_path_factory):
    """Parameters with which each tool that writes can run."""
    land = Landscape(folder := tmp_path_factory.mktemp("inputs"))
    old, before, after = land.map.path, land.before.files[0].path, land.after.files[0].path
    api.detect_change(land.before, land.after, change := folder / "change.tif")
    api.train_local_model(api.Examples(folder=str(chips)), model := folder / "site.safetensors")
    houses = village.write_scene(tmp_path_factory.mktemp("village"))
    left, bottom, right, top = outline(TREE).bounds
    examples, scene = {"EXAMPLES_FOLDER": str(chips)}, {"INPUT": str(burnt), "TILE_SIZE": town.SIDE}
    return {
        "searchsimilar": {
            "INDEX": str(site / "meadow.landsift"),
            "EXTENT": f"{left},{right},{bottom},{top} [{UTM}]",
        },
        "findobjects": {
            "INPUT": houses.image.files[0].path,
            "EXAMPLES": village.write_layer(folder / "box.geojson", [village.footprint(0)]),
        },
        "trainhash": scene | examples,
        "evaluateretrieval": scene | examples | {"CODES": ["planes"]},
        "prepareimage": {"INPUT": [after]},
        "refinelandcover": {"MAP": old, "IMAGE": before},
        "filtersamples": {"MAP": old, "IMAGE": before},
        "detectchange": {"BEFORE": before, "AFTER": after},
        "transfersamples": {"SAMPLES": old, "CHANGE": str(change)},
        "classifypixels": {"SAMPLES": old, "IMAGE": after},
        "updatelandcover": {"MAP": old, "AFTER": after},
        "assessaccuracy": {"MAP": old, "REFERENCE": old},
        "samplereference": {"MAP": old, "COUNT": 1000},
        "fewshotclassify": scene | examples,
        "fewshotsegment": {"INPUT": after, "CLASSES": "water"},
        "classifyfeatures": {
            "INPUT": houses.image.files[0].path,
            "BEFORE": houses.before.files[0].path,
            "FEATURES": village.write_layer(folder / "houses.geojson"),
        },
        "findanomalies": scene,
        "classifyscenes": scene | {"MODEL": str(model)},
        "reportimpact": {"MAP": old, "INPUT": after},
        "trainfewshot": scene | examples | {"EPISODES": 1, "TEST_EPISODES": 1},
        "trainlocalmodel": scene | examples,
        "aggregatemodels": {"MODELS": [str(model)]},
        "simulatefederation": scene | examples | {"METHOD": "one_exchange", "CLIENTS": 2},
    }


@pytest.fixture(scope="module")
def workers_without_bytecode(tmp_path_factory):
    """For `full_disk`, which can reach only this process's own setting."""
    python = tmp_path_factory.mktemp("python") / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -B "$@"\n')
    python.chmod(0o700)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANDSIFT_PYTHON", str(python))
        yield
