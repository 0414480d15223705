import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from landsift.api import EncoderOptions, LandSiftError, RasterInput, SceneInput, classify_scenes
from landsift.models.encoders.identity import identify
from landsift.models.model_file import Header
from landsift.models.scenes.names import merge_names
from landsift.models.words.catalogue import Catalogue
from landsift.tests import town

HEADER = json.loads(
    Header("classifier", identify(EncoderOptions()), ("a", "b"), (1, 1)).metadata()["landsift"]
)
TENSORS = {"weight": np.ones((2, 768), np.float32), "bias": np.zeros(2, np.float32)}


@pytest.mark.parametrize(
    ("header", "tensors", "message"),
    [
        ({"version": 3}, {}, "newer format 3"),
        ({"classes": "ab"}, {}, "description cannot be read"),
        ({"counts": [1]}, {}, "classes and counts differ"),
        ({"encoder": HEADER["encoder"] | {"revision": "0" * 9}}, {}, "revision 00000000.*not here"),
        ({}, {"bias": np.float32([0, np.nan])}, '"bias" holds NaN'),
        ({}, {"weight": np.ones((2, 5), np.float32)}, '"weight" is missing or has another shape'),
    ],
)
def test_an_altered_model_is_refused(burnt, tmp_path, header, tensors, message):
    path, metadata = tmp_path / "m.safetensors", {"landsift": json.dumps(HEADER | header)}
    safetensors.numpy.save_file(TENSORS | tensors, path, metadata)
    with pytest.raises(LandSiftError, match=message):
        classify_scenes(town.scene(burnt), path)


def test_foreign_and_truncated_files_are_refused(burnt, tmp_path):
    safetensors.numpy.save_file(TENSORS, path := tmp_path / "m.safetensors")
    with pytest.raises(LandSiftError, match="LandSift did not write"):
        classify_scenes(town.scene(burnt), path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(LandSiftError, match="cut short"):
        classify_scenes(town.scene(burnt), path)


def test_names_merge_across_case_and_spacing_but_not_across_meaning():
    typed = [
        "Burn scar ",
        "burn_scar",
        "BURNSCAR",
        "class 1",
        "Class1",
        "1-1",
        "11",
        "A-",
        "A",
        "-1",
        "1",
    ]
    names, numbers = merge_names(typed)
    assert names == ["Burn scar", "class 1", "1-1", "11", "A-", "A", "-1", "1"]
    assert numbers[:5] == [0, 0, 0, 1, 1]


def test_a_plural_is_the_same_class_but_another_sign_is_not():
    typed = ["burn scar", "Burn scars", "burn.scar", "gas", "ga", "slope > 5", "slope < 5"]
    assert merge_names(typed)[1] == [0, 0, 0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("first", "second", "are_similar"),
    [
        ("destroyed", "destroyed building", True),
        ("burnt", "burn scar", True),
        ("residental", "residential", True),
        ("damage", "no-damage", False),
        ("damaged", "undamaged", False),
        ("class 1", "class 2", False),
        ("forest type A", "forest type B", False),
        ("forest", "water", False),
    ],
)
def test_near_matches(first, second, are_similar):
    assert Catalogue().are_similar(first, second) == are_similar


@pytest.mark.parametrize(("name", "burn"), [("few_shot", "b"), ("federated", "f")])
def test_stored_models_of_format_1_still_map(burnt, name, burn):
    model = Path(__file__).with_name("format_1") / f"{name}.safetensors"
    found = classify_scenes(SceneInput(RasterInput(str(burnt))), model)
    wanted = tuple(row.replace("b", burn) for row in town.LAYOUT)
    assert town.letters(found, m="meadow", f="forest", b="burnt") == wanted
