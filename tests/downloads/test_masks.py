"""Each provider's quality band is read by its own specification, and no other is guessed at."""

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

from landsift import api
from landsift.imagery.sensors import ROLES
from landsift.tests.landscape import image_of, layout, read, write, write_named

IMAGE = image_of(layout(), seed=1)[:, :8]


def striped(clear, hidden, dtype="u2"):
    """The upper half goes through the `clear` values, and the lower through the `hidden`."""
    return np.vstack([np.resize(values, (4, 200)) for values in (clear, hidden)]).astype(dtype)


def assert_lower_half_is_masked(values, log):
    assert np.isnan(values).all(axis=(0, 2)).tolist() == [False] * 4 + [True] * 4
    assert not np.isnan(values[:, :4]).any()
    assert "it masks 50.0%" in log


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize(
    ("name", "clear", "hidden"),
    [
        ("QA_PIXEL", (21824, 21952, 30048), (22280, 23888, 54596, 1)),
        ("pixel_qa", (322, 324, 336), (328, 480, 834, 1)),
        ("SR_CLOUD_QA", (0, 1, 16, 32), (2, 4, 8)),
        ("Fmask", (0, 1, 3), (2, 4, 255)),
        ("Fmask", (64, 128, 96, 80), (66, 68, 72, 255)),  # HLS.
        ("state_1km", (8, 11, 72, 4104), (9, 10, 12, 776, 1032)),
        ("QF1", (3, 7), (11, 15)),
        ("SCL", (2, 4, 5, 6, 7, 11), (0, 1, 3, 8, 9, 10)),
        ("QA60", (0,), (1024, 2048)),
        ("MSK_CLASSI_OPAQUE", (0,), (1,)),
        ("MSK_CLDPRB", (0, 50), (51, 100)),
        ("CLP", (0, 127), (128, 255)),
        ("CLM", (0,), (1, 255)),
        ("dataMask", (1,), (0,)),
        ("udm", (0,), (1, 2, 4)),
    ],
)
def test_a_quality_band_as_a_file_or_in_a_stack(prepare, tmp_path, name, clear, hidden, as_file):
    quality = striped(clear, hidden)
    if as_file:
        mask = write(tmp_path / f"scene_{name}.tif", quality)
        found = prepare(write_named(tmp_path / "a.tif", IMAGE, ROLES), mask=mask)
    else:
        found = prepare(write_named(tmp_path / "a.tif", np.r_[IMAGE, [quality]], (*ROLES, name)))
    assert_lower_half_is_masked(*found)


def test_cloud_score_is_high_where_it_is_clear(prepare, tmp_path):
    stack = np.r_[IMAGE, [striped((0.65, 1), (0, 0.55), "f4")]].astype("f4")
    assert_lower_half_is_masked(
        *prepare(write_named(tmp_path / "a.tif", stack, (*ROLES, "cs_cdf")))
    )


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("as_mask", [True, False])
def test_planets_udm2_keeps_clear_ground_and_snow(prepare, tmp_path, named, as_mask):
    names = ("clear", "snow", "shadow", "haze_light", "haze_heavy", "cloud", "confidence", "udm1")
    udm2 = np.zeros((8, 8, 200), "u1")
    udm2[0, :3], udm2[1, 3], udm2[2, 4], udm2[5, 5:7], udm2[6], udm2[7, 7] = 1, 1, 1, 1, 90, 1
    mask = write_named(tmp_path / "1_3B_udm2_clip.tif", udm2, names if named else [None] * 8)
    image = write_named(tmp_path / "1_3B_AnalyticMS_SR_clip.tif", IMAGE[:4], ROLES[:4])
    assert_lower_half_is_masked(*(prepare(image, mask=mask) if as_mask else prepare(image, mask)))


def test_a_renamed_quality_band_needs_its_type(run, tmp_path):
    image = write_named(tmp_path / "a.tif", IMAGE, ROLES)
    mask, output = write(tmp_path / "clouds.tif", striped((4, 5), (0, 9))), tmp_path / "b.tif"
    with pytest.raises(Exception, match="values 0, 4, 5, 9, and its name does not say"):
        run("prepareimage", INPUT=[str(image)], MASK=mask, OUTPUT=output)
    log = run("prepareimage", INPUT=[str(image)], MASK=mask, MASK_TYPE="SCL", OUTPUT=output)["log"]
    assert_lower_half_is_masked(read(output), log)


def test_a_plain_mask_hides_where_it_is_not_zero(prepare, tmp_path):
    mask = write(tmp_path / "clouds.tif", striped((0,), (1, 2, 255)))
    assert_lower_half_is_masked(*prepare(write_named(tmp_path / "a.tif", IMAGE, ROLES), mask=mask))


def test_an_alpha_band_is_no_fmask(prepare, tmp_path):
    path = write(tmp_path / "a.tif", np.r_[IMAGE // 20 + 1, [striped((255,), (0,))]].astype("u1"))
    with pytest.raises(api.LandSiftError, match="does not say what its 7 bands are"):
        prepare(path)
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [*dataset.colorinterp[:6], ColorInterp.alpha]
    values, _ = prepare(path)
    assert (values[:, :4] == IMAGE[:, :4] // 20 + 1).all()
    assert np.isnan(values[:, 4:]).all()


@pytest.mark.parametrize(("dtype", "white", "count"), [("u2", 65535, 6), ("u1", 255, 3)])
def test_undeclared_white_fill_is_not_ground(land, dtype, white, count):
    def changes(name, **profile):
        dates = [
            image_of(layout(), seed)[:count] // (20 if dtype == "u1" else 1) for seed in (1, 2)
        ]
        dates[1][:, :, :30] = white
        paths = (
            write(land.folder / f"{name}{n}.tif", pixels.astype(dtype), **profile)
            for n, pixels in enumerate(dates)
        )
        api.detect_change(*map(api.ImageInput.of, paths), out := land.folder / f"{name}.tif")
        return read(out)

    found = changes("undeclared")
    assert (found[:, :30] == 255).all()
    assert (found == changes("declared", nodata=white)).all()
