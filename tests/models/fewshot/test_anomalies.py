import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy.ndimage import gaussian_filter

from landsift.api import GridOptions, LandSiftError, RasterInput, SceneInput, find_anomalies
from landsift.tests import town, valley
from landsift.tests.helpers import HALF_METRE, write_raster

pytestmark = pytest.mark.slow
BURNT = set(town.places("b"))


def flagged(found):
    return {cell for cell, score in town.by_cell(found, found.values).items() if score >= 0.5}


def raster(path, pixels, *arguments):
    return RasterInput(str(write_raster(path, pixels, *arguments)))


def test_a_rare_kind_of_ground_stands_out_and_a_sound_scene_shows_nothing(tmp_path):
    pixels = town.pixels(burnt=False)
    assert not flagged(find_anomalies(town.scene(write_raster(tmp_path / "sound.tif", pixels))))
    pixels[:, :128, :128] = town.pixels()[:, 256:384, 640:] // 2
    scene, heatmap = town.scene(write_raster(tmp_path / "odd.tif", pixels)), tmp_path / "heat.tif"
    found = find_anomalies(scene, heatmap=heatmap)
    assert flagged(found) == {(0, 0)}
    assert town.by_cell(found)[0, 0] != "normal"
    with rasterio.open(heatmap) as scores:
        assert scores.read(1)[0, 0] == pytest.approx(max(found.values), abs=1e-3)


def test_change_is_found_against_an_earlier_image_on_another_grid(burnt, tmp_path):
    wider = np.pad(town.pixels(burnt=False), ((0, 0), (37, 0), (11, 5)), "reflect")
    before = raster(tmp_path / "before.tif", wider, HALF_METRE @ Affine.translation(-11, -37))
    assert flagged(find_anomalies(town.scene(burnt), before)) == BURNT


def test_dates_with_another_gain_and_offset_are_stretched_alike(tmp_path):
    after = write_raster(tmp_path / "after.tif", town.pixels().astype(np.uint16) * 12 + 1000)
    before = raster(tmp_path / "before.tif", town.pixels(burnt=False) / np.float32(900))
    found = find_anomalies(town.scene(after), before)
    assert flagged(found) == BURNT
    assert np.median(found.values) < 0.01


@pytest.mark.parametrize("sensor", [valley.optical, valley.radar])
def test_a_flood_is_flagged_however_common_and_a_lake_only_on_one_date(tmp_path, sensor):
    (dry := np.full((256, 256), valley.CROP))[:64, :64] = valley.WATER
    (wet := dry.copy())[128:] = valley.WATER
    [after], [before] = (sensor(tmp_path / f"{n}.tif", c).files for n, c in enumerate((wet, dry)))
    scene = SceneInput(after, grid=GridOptions(64, 0, 1))
    for earlier, expected in ((before, {"flood": 8}), (None, {"flood or water": 9})):
        found = find_anomalies(scene, earlier)
        assert {c.name: c.tiles for c in found.classes if "flood" in c.name} == expected
        assert sum(score > 0.9 for score in found.values) == sum(expected.values())


def test_a_pale_field_in_dull_bytes_is_no_cloud(tmp_path):
    pixels = town.pixels(burnt=False) // 2
    pixels[:, :256, :384] = 170 + pixels[:, :256, :384] // 16
    path = write_raster(tmp_path / "four.tif", pixels[[0, 1, 2, 1]], photometric="minisblack")
    assert "cloud" not in town.by_cell(find_anomalies(town.scene(path))).values()


def clouded(pixels, brightness):
    cover = np.zeros((512, 768))
    cover[40:230, 40:340] = 1
    cover = gaussian_filter(cover, 14)
    return (pixels * (1 - cover) + brightness * cover).astype(pixels.dtype), cover > 0.1


def test_a_quality_band_hides_cloud_and_keeps_it_out_of_the_stretch(tmp_path):
    def landsat(name, pixels, cloud):
        quality = np.where(cloud, 1 << 3, 1 << 6).astype(np.uint16)
        with rasterio.open(
            write_raster(tmp_path / name, np.stack([*pixels[::-1], quality])), "r+"
        ) as file:
            file.descriptions = ("blue", "green", "red", "QA_PIXEL")
        return tmp_path / name

    after = landsat("after.tif", *clouded(town.pixels().astype(np.uint16) * 10, 30_000))
    before = landsat("before.tif", town.pixels(False).astype(np.uint16) * 10, np.zeros((512, 768)))
    found = find_anomalies(town.scene(after), RasterInput(str(before)))
    assert (flagged(found), found.hidden) == (BURNT, 6)


def test_cloud_without_a_mask_is_no_disaster(tmp_path):
    after = write_raster(tmp_path / "after.tif", clouded(town.pixels(), 245)[0])
    found = find_anomalies(town.scene(after), raster(tmp_path / "before.tif", town.pixels(False)))
    assert flagged(found) == BURNT
    assert town.by_cell(found)[1, 1] == "cloud"


def test_bad_input_names_its_cause(burnt, tmp_path):
    elsewhere = raster(tmp_path / "far.tif", town.pixels(), Affine(1, 0, 0, 0, -1, 0))
    with pytest.raises(LandSiftError, match="do not overlap"):
        find_anomalies(town.scene(burnt), elsewhere)
    with pytest.raises(LandSiftError, match="is an input"):
        find_anomalies(town.scene(burnt), heatmap=burnt)
    overcast = raster(tmp_path / "mask.tif", np.ones((1, 512, 768), np.uint8))
    with pytest.raises(LandSiftError, match="Every tile is under cloud"):
        find_anomalies(town.scene(burnt, mask=overcast))
    with pytest.raises(LandSiftError, match="Only 4 tiles"):
        find_anomalies(
            town.scene(write_raster(tmp_path / "tiny.tif", town.pixels()[:, :256, :256]))
        )
