"""All jobs see a raster alike."""

import numpy as np
import pytest

from landsift import api
from landsift.imagery import sensors, validity
from landsift.imagery.sources.describe import describe_image
from landsift.models.encoders.identity import identify
from landsift.models.index.store import open_index
from landsift.models.scenes.rasters import find_rasters
from landsift.tests.helpers import FEW_TILES, meadow, raster_of
from landsift.tests.landscape import read, write_named


@pytest.fixture
def export(tmp_path):
    """Landsat 8 as Earth Engine exports it, a fifth of it under cloud."""
    bands = meadow()[[2, 2, 1, 0, 1, 0, 0], :256, :256].astype("u2") * 20 + 8000
    quality = np.full((1, 256, 256), 21824, "u2")
    bands[:, :50], quality[:, :50] = 45_000, 22280
    names = [*(f"SR_B{number}" for number in range(1, 8)), "QA_PIXEL"]
    return str(write_named(tmp_path / "export.tif", np.vstack([bands, quality]), names))


def test_an_index_shows_true_colour_stretched_on_clear_ground_as_the_dock_does(export, tmp_path):
    api.build_index([export], index := tmp_path / "a.landsift", FEW_TILES)
    indexed, encoder = open_index(index).sources[0].raster, identify(api.EncoderOptions())
    assert indexed.numbers == (4, 3, 2)
    assert max(indexed.stretch.high) < 14_000
    for scene in (api.SceneInput(api.RasterInput(export)), api.SceneInput(index=str(index))):
        [tiled] = find_rasters(scene, encoder)
        assert (tiled.raster.numbers, tiled.raster.stretch) == (indexed.numbers, indexed.stretch)
        assert [mask.role for mask in tiled.raster.masks] == ["qa_pixel"]
    spectra = describe_image(api.ImageInput.of(export))
    assert spectra.numbers[2::-1] == indexed.numbers


def test_chosen_bands_stay_only_while_they_are_chosen(export, tmp_path):
    def bands_after(raster):
        api.build_index([raster], index := tmp_path / "a.landsift", FEW_TILES)
        return open_index(index).sources[0].scene.bands

    assert bands_after(export) == (4, 3, 2)
    assert bands_after(api.RasterInput(export, bands=(5, 4, 3))) == (5, 4, 3)
    assert bands_after(export) == (4, 3, 2)


def test_a_new_sensor_is_a_row_and_a_new_mask_a_function(tmp_path, monkeypatch):
    row = sensors.Sensor("mine", "3 4 1 2 6 7", "my sensor", scale=1e-4)
    monkeypatch.setattr(sensors, "SENSORS", (row, *sensors.SENSORS))
    monkeypatch.setitem(
        validity.CONVENTIONS, "haze", validity.Convention("haze", "haze", lambda flags: flags == 1)
    )
    pixels = np.arange(1, 9, dtype="i2")[:, None, None] * np.full((2, 2), 100, "i2")
    pixels[7] = (0, 1)
    names = [*(f"my_sensor_b{number:02}" for number in range(1, 8)), "haze"]
    path = write_named(tmp_path / "a.tif", pixels, names)
    assert raster_of(path).numbers == (1, 4, 3)
    api.prepare_image(api.ImageInput.of(path), output := tmp_path / "prepared.tif")
    assert read(output)[:, 0, 0] == pytest.approx((0.03, 0.04, 0.01, 0.02, 0.06, 0.07))
    assert np.isnan(read(output)[:, 0, 1]).all()
