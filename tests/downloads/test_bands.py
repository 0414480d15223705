"""Band names, order and scale, as providers and their browsers write them."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from qgis.core import QgsRasterLayer

from landsift import api
from landsift.tests.helpers import raster_of
from landsift.tests.landscape import THIRTY_METRES, image_of, layout, read, write, write_named

REFLECTANCE = image_of(layout(), seed=1)[:, :40] / 10_000
OTHER = REFLECTANCE[0] * 0 + 0.5
COLLECTION_2, PLAIN = (2.75e-5, -0.2), (1e-4, 0)


def stored(places, scale=1e-4, offset=0, dtype="u2"):
    """Stack the bands of these places among blue to SWIR2; None is any other band."""
    planes = np.stack([OTHER if place is None else REFLECTANCE[place] for place in places])
    return ((planes - offset) / scale).round().astype(dtype)


def assert_reflectance(found, count=6):
    assert np.allclose(found, REFLECTANCE[:count], atol=1e-4)


@pytest.mark.parametrize(
    ("file", "names", "places", "scaling"),
    [
        ("a", "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 SR_B6 SR_B7", [None, *range(6)], COLLECTION_2),
        ("a", "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 SR_B7 ST_B6", [*range(6), None], COLLECTION_2),
        ("a", "SR_B2_median SR_B3_median SR_B4_median SR_B5_median", range(4), COLLECTION_2),
        ("a", "B2 B3 B4 B8", range(4), PLAIN),
        ("a", "B12 B11 B8A B04 B03 B02", range(5, -1, -1), PLAIN),
        ("a", " ".join(f"sur_refl_b0{n}" for n in range(1, 8)), [2, 3, 0, 1, None, 4, 5], PLAIN),
        ("20230709_24a1_3B_AnalyticMS_SR_clip", None, range(4), PLAIN),
        (
            "20230709_24a1_3B_AnalyticMS_SR_8b",
            "coastal_blue blue green_i green yellow red rededge nir",
            [None, 0, None, 1, None, 2, None, 3],
            PLAIN,
        ),
    ],
)
def test_an_export_is_read_by_all_jobs_in_its_order_and_scale(
    prepare, tmp_path, file, names, places, scaling
):
    names = names.split() if names else [None] * len(places)
    path = write_named(tmp_path / f"{file}.tif", stored(places, *scaling), names)
    values, log = prepare(path)
    assert_reflectance(values, sum(place is not None for place in places))
    assert "whose reflectance is value x" in log
    assert ("leaving out" in log) == (None in places)
    assert raster_of(path).numbers == tuple(list(places).index(colour) + 1 for colour in (2, 1, 0))


@pytest.mark.parametrize(
    ("pattern", "numbers", "scaling"),
    [
        ("2023-07-01-00_00_Sentinel-2_L2A_B{}_(Raw).tiff", "02 03 04 08 11 12", (1 / 65535, 0)),
        ("T29UNU_20221005T115411_B{}_20m.tif", "02 03 04 8A 11 12", (1e-4, -0.1)),
        ("T29UNU_20210605T115411_B{}.tif", "02 03 04 08 11 12", PLAIN),
        ("HLS.L30.T33TVM.2023190T095012.v2.0.B{}.tif", "02 03 04 05 06 07", PLAIN),
        ("HLS.S30.T33TVM.2023190T095012.v2.0.B{}.tif", "02 03 04 8A 11 12", PLAIN),
        ("LT05_L2SP_090084_19980308_02_T1_SR_B{}.TIF", "1 2 3 4 5 7", COLLECTION_2),
        ("LC08_L1TP_008059_20191201_01_T1_sr_band{}.tif", "2 3 4 5 6 7", PLAIN),
    ],
)
def test_band_files_are_known_by_name_in_any_order(prepare, tmp_path, pattern, numbers, scaling):
    files = [
        write(tmp_path / pattern.format(number), stored([place], *scaling))
        for place, number in enumerate(numbers.split())
    ]
    assert_reflectance(prepare(*files[::-1])[0])


@pytest.mark.parametrize("scaled", [REFLECTANCE.astype("f4"), stored(range(6), dtype="i2")])
def test_values_that_were_scaled_before_the_export_are_not_scaled_again(prepare, tmp_path, scaled):
    path = write_named(tmp_path / "a.tif", scaled, [f"SR_B{n}" for n in range(2, 8)])
    assert (prepare(path)[0] == scaled).all()


def test_two_dates_in_one_stack_are_not_taken_for_one(prepare, tmp_path):
    names = [f"{date}_B{number}" for date in (0, 1) for number in (2, 3, 4, 8)]
    with pytest.raises(api.LandSiftError, match="2 bands that are blue"):
        prepare(write_named(tmp_path / "a.tif", stored([0, 1, 2, 3] * 2), names))


@pytest.mark.parametrize("names", [["B2", "B3", "B4", "B8", "B11", "B12"], [None] * 6])
def test_the_tiles_of_an_export_are_one_image(run, tmp_path, names):
    (folder := tmp_path / "tiles").mkdir()
    for top, left in ((0, 0), (0, 128), (32, 0), (32, 128)):
        pixels = stored(range(6))[:, top : top + 32, left : left + 128]
        place = THIRTY_METRES @ Affine.translation(left, top)
        write_named(folder / f"composite-{top:010}-{left:010}.tif", pixels, names, place)
    tiles = sorted(map(str, folder.iterdir()), reverse=True)
    log = run("prepareimage", INPUT=tiles, OUTPUT=(output := tmp_path / "a.tif"))["log"]
    assert np.allclose(read(output) * (1 if names[0] else 1e-4), REFLECTANCE)
    assert "4 in all" in log
    run("detectchange", BEFORE=folder, AFTER=output, OUTPUT=(change := tmp_path / "change.tif"))
    assert np.array_equal(read(change), np.zeros((40, 200)))


def test_a_prepared_image_opens_in_true_colour(run, tmp_path):
    stack = write(tmp_path / "a.tif", stored(range(6)))
    run("prepareimage", INPUT=[str(stack)], OUTPUT=(output := tmp_path / "prepared.tif"))
    with rasterio.open(output) as dataset:
        assert [colour.name for colour in dataset.colorinterp[:3]] == ["blue", "green", "red"]
    layer = QgsRasterLayer(str(output))
    assert layer.renderer().usesBands() == [3, 2, 1]


def backscatter(seed, flooded=False):
    """VV and VH in power, with the speckle of 4.4 looks, a bright town and maybe a flood."""
    decibels = np.full((2, 128, 128), [[[-10.0]], [[-17.0]]])
    decibels[:, 90:, 90:] += 9
    decibels[:, 20:60, 20:60] -= 11 * flooded
    speckle = np.random.default_rng(seed).gamma(4.4, 1 / 4.4, decibels.shape)
    return (10 ** (decibels / 10) * speckle).astype("f4")


UNITS = {"power": np.positive, "amplitude": np.sqrt, "db": lambda power: 10 * np.log10(power)}


@pytest.mark.parametrize("unit", UNITS)
def test_radar_in_any_unit_is_read_in_decibels_and_shows_a_flood(prepare, tmp_path, unit):
    before, dry, wet = (
        write_named(tmp_path / f"{n}.tif", UNITS[unit](backscatter(n, n == 2)), ["VV", "VH"])
        for n in range(3)
    )
    values, log = prepare(before)
    assert np.allclose(values, UNITS["db"](backscatter(0)), atol=1e-3)
    assert f"read as {unit}" in log
    changed = []
    for after in (dry, wet):
        api.detect_change(api.ImageInput.of(before), api.ImageInput.of(after), tmp_path / "c.tif")
        changed.append(read(tmp_path / "c.tif") == 1)
    assert changed[0].mean() < 0.01
    assert changed[1][20:60, 20:60].mean() > 0.9
    assert changed[1].sum() < 1600 + 0.03 * 128**2


def test_a_radar_role_may_state_its_unit(prepare, tmp_path):
    dark = write(tmp_path / "a.tif", np.sqrt(backscatter(0)[:1] / 100))
    values, _ = prepare(dark, roles=("HH-amplitude",))
    assert np.allclose(values[0], UNITS["db"](backscatter(0)[0]) - 20, atol=1e-3)
