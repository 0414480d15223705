"""A name alone, where physics knows the answer."""

import csv

import numpy as np
import pytest

from landsift.api import ImageInput, LandSiftError, OutlineOutputs, OutlineScene, RasterInput
from landsift.devtools import samples
from landsift.tests import landscape, valley
from landsift.tests.valley import BURN, FLOOD, LAKE, ground, iou, optical, outline, radar


def two_dates(folder, sensor=optical, event=True):
    before = sensor(folder / "before.tif", ground(event=False), seed=1)
    return OutlineScene(sensor(folder / "after.tif", ground(event)), before)


@pytest.mark.parametrize("sensor", [optical, radar])
def test_flood_leaves_out_the_lake_only_with_an_earlier_image(tmp_path, sensor):
    scene, notes = two_dates(tmp_path, sensor), []
    _, masks = outline(tmp_path, scene, names=("Flooded", "water"))
    assert iou(masks["Flooded"], FLOOD) > 0.93
    assert iou(masks["water"], LAKE) > 0.93
    alone = OutlineScene(scene.image)
    _, masks = outline(tmp_path, alone, names=("flood",), progress=lambda _, n="": notes.append(n))
    assert iou(masks["flood"], FLOOD | LAKE) > 0.95
    assert any("includes permanent water" in note for note in notes)


def test_a_burn_scar_is_graded_by_dnbr(tmp_path):
    outputs = OutlineOutputs(severity=tmp_path / "severity.tif", areas=tmp_path / "areas.csv")
    found, masks = outline(tmp_path, two_dates(tmp_path), names=("burnt",), outputs=outputs)
    grades = landscape.read(outputs.severity)
    assert iou(masks["burnt"], BURN) > 0.85
    assert np.array_equal(grades > 0, masks["burnt"])
    assert (grades[140, 180], grades[140, 203]) == (4, 3)
    assert sum(grade.km2 for grade in found.severity) == pytest.approx(found.classes[0].km2)
    rows = list(csv.DictReader(outputs.areas.read_text("utf-8-sig").splitlines()))
    assert float(rows[0]["area_ha"]) == pytest.approx(0.09 * masks["burnt"].sum(), rel=0.01)
    assert (rows[-1]["class"], rows[-1]["severity"]) == ("burnt", "high")


def test_vegetation_loss_needs_two_dates(tmp_path):
    scene = two_dates(tmp_path)
    _, masks = outline(tmp_path, scene, names=("vegetation loss", "flood"))
    assert masks["vegetation loss"][ground() == valley.CHAR].all()
    assert not masks["vegetation loss"][~BURN].any()
    with pytest.raises(LandSiftError, match="needs an earlier image"):
        outline(tmp_path, OutlineScene(scene.image), names=("deforestation",))


def test_snow_and_water_are_told_apart(tmp_path):
    (codes := ground(event=False))[BURN] = valley.SNOW
    scene = OutlineScene(optical(tmp_path / "winter.tif", codes))
    assert iou(outline(tmp_path, scene, names=("snow",))[1]["snow"], BURN) > 0.98
    assert iou(outline(tmp_path, scene, names=("water",))[1]["water"], LAKE) > 0.98


@pytest.mark.parametrize("name", ["flood", "burn scar", "vegetation loss", "snow"])
def test_a_scene_without_the_thing_shows_none(tmp_path, name):
    _, masks = outline(tmp_path, two_dates(tmp_path, event=False), names=(name,))
    assert masks[name].mean() < 0.005


@pytest.mark.parametrize("sensor", [optical, radar])
@pytest.mark.parametrize("radius", [0, 8, 110])
def test_water_may_be_absent_rare_or_most_of_the_scene(tmp_path, sensor, radius):
    lake = valley.disc(100, 120, radius)
    codes = np.where(lake, landscape.WATER, landscape.CROP)
    scene = OutlineScene(sensor(tmp_path / "image.tif", codes))
    assert (outline(tmp_path, scene, names=("water",))[1]["water"] != lake).mean() < 0.005


def test_the_lakes_of_raleigh_are_found_in_digital_numbers(tmp_path):
    image = ImageInput.of(samples.LANDSAT.fetch(), roles=valley.ROLES[:5])
    _, masks = outline(tmp_path, OutlineScene(image), names=("water",))
    mapped = (landscape.read(samples.LAND_COVER.fetch()) == 6) & ~masks["unobserved"]
    assert iou(masks["water"], mapped) > 0.5


def test_missing_bands_are_named(tmp_path):
    scene = OutlineScene(optical(tmp_path / "rgb.tif", ground(), roles=valley.ROLES[:3]))
    with pytest.raises(LandSiftError, match=r"no band known as nir.*give examples"):
        outline(tmp_path, scene, names=("burn scar",))
    outputs = OutlineOutputs(severity=tmp_path / "severity.tif")
    with pytest.raises(LandSiftError, match="Severity needs"):
        outline(tmp_path, two_dates(tmp_path), names=("flood",), outputs=outputs)
    assert not (tmp_path / "map.tif").exists()


def test_cloud_and_what_the_earlier_image_misses_are_unobserved(tmp_path):
    cloud = valley.disc(40, 90, 15)
    mask = RasterInput(str(landscape.write(tmp_path / "clouds.tif", cloud.astype(np.uint8))))
    image = ImageInput(optical(tmp_path / "after.tif", ground()).files, mask=mask)
    before = optical(tmp_path / "before.tif", ground(event=False)[:150])
    found, masks = outline(tmp_path, OutlineScene(image, before), names=("flood",))
    cloud[150:] = True
    assert np.array_equal(masks["unobserved"], cloud)
    assert found.unobserved.tiles == cloud.sum()
