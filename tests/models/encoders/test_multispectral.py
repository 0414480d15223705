"""An encoder of other bands than colours needs one module and a preset, and nothing else."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio

from landsift import api
from landsift.models.vectors import unit
from landsift.options.encoder import PRESETS, Family, Preset
from landsift.tests.helpers import HALF_METRE, UTM, is_at, region_of, write_raster

GRID = api.GridOptions(32, overlap=0, levels=1)
BURNT = [(32, 64, 32, 32), (96, 0, 32, 32)]


class MeanSpectrum:
    size, batch, streams, runs_on, is_approximate = 16, 4, 1, "CPU", False

    def __init__(self):
        self.chips = []

    def embed(self, chips):
        self.chips += list(chips)
        return unit(chips.mean(axis=(1, 2)))


@pytest.fixture
def encoder(monkeypatch, tmp_path):
    made = MeanSpectrum()
    family = Family("reflectance-1", "mean_spectrum", ("red", "nir", "swir1", "swir2"))
    monkeypatch.setitem(PRESETS, "spectrum", Preset("mean", "", "", "1", family))
    module = SimpleNamespace(load=lambda *_: made)
    monkeypatch.setitem(sys.modules, "landsift.models.encoders.mean_spectrum", module)
    monkeypatch.setattr("landsift.models.encoders.identity.download", lambda *_: tmp_path)
    return made


@pytest.fixture
def export(tmp_path):
    """Landsat 8 in Collection 2's numbers. Two tiles differ from the rest only in the infrared."""
    reflectance = np.tile(
        np.array([0.02, 0.03, 0.06, 0.05, 0.4, 0.2, 0.1])[:, None, None], (128, 128)
    )
    for left, top, width, height in BURNT:
        reflectance[4:, top : top + height, left : left + width] = [[[0.1]], [[0.25]], [[0.3]]]
    path = write_raster(tmp_path / "a.tif", ((reflectance + 0.2) / 2.75e-5).round().astype("u2"))
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = [f"SR_B{number}" for number in range(1, 8)]
    return api.RasterInput(str(path))


def test_it_gets_its_bands_as_reflectance_in_search_and_in_mapping(encoder, export, tmp_path):
    options, index = api.EncoderOptions("spectrum"), tmp_path / "a.landsift"
    api.build_index([export], index, api.IndexOptions(GRID, options))
    assert encoder.chips[0].shape == (16, 16, 4)
    assert encoder.chips[0][0, 0] == pytest.approx((0.05, 0.4, 0.2, 0.1), abs=1e-4)

    hits = api.search_similar(index, api.Query((region_of(BURNT[0]),), count=2)).hits
    assert sorted([is_at(hit, window) for window in BURNT] for hit in hits) == [[0, 1], [1, 0]]
    assert len(api.render_thumbnails(index, [hit.tile for hit in hits])) == 2

    points = [HALF_METRE @ pixel for pixel in ((48, 80), (16, 16))]
    regions = tuple(api.Region({"type": "Point", "coordinates": point}, UTM) for point in points)
    examples = api.Examples(api.LabelledRegions(regions, ("burnt", "green")))
    found = api.classify_few_shot(api.SceneInput(export, grid=GRID, encoder=options), examples)
    assert [(entry.name, entry.tiles) for entry in found.classes] == [("burnt", 2), ("green", 14)]


def test_a_raster_without_its_bands_is_refused(encoder, site, tmp_path):
    options = api.IndexOptions(GRID, api.EncoderOptions("spectrum"))
    with pytest.raises(api.LandSiftError, match="no band known as red, nir, swir1, swir2"):
        api.build_index([str(site / "meadow.tif")], tmp_path / "a.landsift", options)
