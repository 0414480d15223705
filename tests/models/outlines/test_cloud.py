"""Cloud that no mask declares."""

from dataclasses import replace

import numpy as np
import pytest

from landsift import api
from landsift.tests import landscape, valley
from landsift.tests.valley import at, disc, ground, iou, optical, outline

CLOUD = disc(140, 80, 25)
CLICKS = (("lake", at(50, 60)), ("land", at(10, 10)), ("land", at(20, 200)))


def scene_with(folder, cover, where=CLOUD):
    codes = ground(event=False)
    codes[where] = cover
    return api.OutlineScene(optical(folder / f"{cover}.tif", codes))


def test_thick_cloud_on_either_date_is_unobserved_and_reported(tmp_path):
    cloudy, notes = scene_with(tmp_path, valley.CLOUD), []
    _, masks = outline(tmp_path, cloudy, *CLICKS, progress=lambda _, note="": notes.append(note))
    assert iou(masks["unobserved"], CLOUD) > 0.95
    assert any("cloud hides 4%" in note for note in notes)

    later = api.OutlineScene(optical(tmp_path / "after.tif", ground()), cloudy.image)
    options = api.OutlineOptions(("flood",))
    preview = api.preview_outlines(later, tmp_path / "live.tif", options=options)
    assert iou(landscape.read(preview.path) == 0, CLOUD) > 0.95
    assert any("cloud hides 4%" in warning for warning in preview.warnings)


@pytest.mark.parametrize("cover", [valley.SNOW, valley.GYPSUM, valley.SAND, valley.GLINT])
def test_bright_ground_is_not_cloud(tmp_path, cover):
    _, masks = outline(tmp_path, scene_with(tmp_path, cover), names=("water",))
    assert not masks["unobserved"].any()


def test_a_roof_of_clouds_colour_is_too_small(tmp_path):
    (roof := np.zeros_like(CLOUD))[100:108, 40:70] = True
    _, masks = outline(tmp_path, scene_with(tmp_path, valley.CLOUD, roof), names=("water",))
    assert not masks["unobserved"].any()


def test_an_empty_mask_is_believed(tmp_path):
    mask = landscape.write(tmp_path / "mask.tif", np.zeros(CLOUD.shape, np.uint8))
    image = replace(scene_with(tmp_path, valley.CLOUD).image, mask=api.RasterInput(str(mask)))
    _, masks = outline(tmp_path, api.OutlineScene(image), names=("water",))
    assert not masks["unobserved"].any()


@pytest.mark.parametrize(
    ("marks", "name"), [([], "unobserved"), ([("quarry", at(140, 80))], "quarry")]
)
def test_what_is_marked_stays_a_class_and_a_saved_model_does_alike(tmp_path, marks, name):
    scene, saved = scene_with(tmp_path, valley.CLOUD), tmp_path / "model.safetensors"
    _, fitted = outline(tmp_path, scene, *CLICKS, *marks, outputs=api.OutlineOutputs(model=saved))
    _, applied = outline(tmp_path, scene, saved_model=str(saved))
    assert iou(fitted[name], CLOUD) > 0.85
    assert np.array_equal(applied[name], fitted[name])
