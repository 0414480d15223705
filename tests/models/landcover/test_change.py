import numpy as np
import pytest
from scipy import ndimage

from landsift.api import ImageInput, LandSiftError, detect_change
from landsift.devtools import samples
from landsift.tests.landscape import image_of, layout, read, write

PATCH = np.s_[150:180, 100:140]


@pytest.fixture(scope="module")
def real():
    return read(samples.LANDSAT.fetch())[:, 30:400, 40:450]


def change(tmp_path, before, after, **options):
    images = [ImageInput.of(write(tmp_path / f"{n}.tif", p)) for n, p in enumerate((before, after))]
    detect_change(*images, tmp_path / "change.tif", **options)
    return read(tmp_path / "change.tif")


def another_sensor(pixels):
    random = np.random.default_rng(0)
    mixing = np.diag([1.5, 0.7, 2, 1.1, 0.9]) + 0.1
    return np.tensordot(mixing, pixels, 1) + 40 + random.normal(0, 2, pixels.shape)


@pytest.mark.parametrize(
    "later",
    [
        lambda pixels: pixels,
        another_sensor,
        lambda pixels: another_sensor(pixels)[:4],
        lambda pixels: np.roll(another_sensor(pixels), (1, -1), axis=(1, 2)),
    ],
    ids=["the same", "another sensor", "fewer bands", "a pixel off"],
)
def test_only_the_changed_ground_is_marked(tmp_path, real, later):
    assert (change(tmp_path, real, later(real))[2:-2, 2:-2] == 1).mean() < 0.001
    built_on = real.copy()
    built_on[:, *PATCH] = real[:, 70:100, 340:380]
    found = change(tmp_path, real, later(built_on))
    assert found[PATCH].mean() > 0.85
    found[146:184, 96:144] = 0
    assert found[2:-2, 2:-2].mean() < 0.001


def test_repeated_and_constant_bands_do_no_harm(tmp_path, real):
    odd = np.stack([real[0], real[0], real[3], np.ones_like(real[0])])
    assert not change(tmp_path, odd, odd * 2).any()


def test_the_papers_method_sums_differences(tmp_path, real):
    later = real.copy()
    later[:, *PATCH] += 30
    magnitude = tmp_path / "magnitude.tif"
    found = change(tmp_path, real, later, method="band-difference", magnitude=magnitude)
    assert found.sum() == found[PATCH].sum() == 30 * 40
    assert read(magnitude).max() == 5 * 30
    with pytest.raises(LandSiftError, match="differ in their bands"):
        change(tmp_path, real, later[:4], method="band-difference")


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_flood_over_much_of_the_scene_is_found(tmp_path, real, share):
    lake, later = real[:, real[3] < np.percentile(real[3], 0.5)], real.copy()
    width = int(share * real.shape[2])
    drawn = np.random.default_rng(0).integers(lake.shape[1], size=(real.shape[1], width))
    later[:, :, :width] = lake[:, drawn]
    found = change(tmp_path, real, another_sensor(later))
    assert found[:, :width].mean() > 0.9
    assert found[:, width + 3 :].mean() < 0.01


def test_noise_that_grows_with_brightness_is_no_change(tmp_path):
    assert change(tmp_path, image_of(layout(), 1), image_of(layout(), 2)).mean() < 0.001


@pytest.mark.slow
@pytest.mark.parametrize("unit", [np.asarray, np.sqrt, np.log10], ids=["power", "amplitude", "dB"])
def test_speckle_is_no_change_and_a_flood_in_it_is(tmp_path, real, unit):
    power, rng = (real[3:4] / 200) ** 3, np.random.default_rng(0)
    flooded = power.copy()
    flooded[:, *PATCH] = power.mean() / 30
    before, same, after = (unit(p * rng.gamma(4, 1 / 4, p.shape)) for p in (power, power, flooded))
    assert change(tmp_path, before, same).mean() < 0.01
    assert change(tmp_path, before, after)[PATCH][1:-1, 1:-1].mean() > 0.95


@pytest.mark.slow
def test_a_shift_is_mended_to_a_fraction(tmp_path, real):
    def logged(shift):
        notes, later = [], ndimage.shift(another_sensor(real), (0, *shift), cval=np.nan)
        found = change(tmp_path, real, later, progress=lambda _, note="": notes.append(note))
        return (found == 1).mean(), "\n".join(notes)

    false, log = logged((-13.4, 20))
    assert false < 0.002
    assert "is moved -20 px right and 13 px down" in log
    assert "0.4 px down" in log
    false, log = logged((75, 0))
    assert false < 0.002
    assert "is moved 0 px right and -75 px down" in log


def test_dates_of_different_places_are_refused_if_enough_is_clear(tmp_path, real):
    elsewhere = np.roll(another_sensor(real), 200, axis=2)
    with pytest.raises(LandSiftError, match="do not appear to show the same place"):
        change(tmp_path, real, elsewhere)
    assert not (tmp_path / "change.tif").exists()
    elsewhere[:, 100:] = np.nan
    assert change(tmp_path, real, elsewhere).shape == real.shape[1:]


def test_dates_that_share_no_detail_but_lie_on_each_other_are_compared(tmp_path, real):
    random, notes = np.random.default_rng(0), []
    broad = ndimage.gaussian_filter(real.astype(float), (0, 12, 12))
    before, after = (broad + random.normal(0, 2, real.shape) for _ in range(2))
    found = change(tmp_path, before, after, progress=lambda _, note="": notes.append(note))
    assert (found == 1).mean() < 0.01
    assert "the two dates do not match" in "".join(notes)
