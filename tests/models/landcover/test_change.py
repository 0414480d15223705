import numpy as np
import pytest

from landsift.api import ImageInput, LandSiftError, detect_change
from landsift.devtools import samples
from landsift.tests.landscape import read, write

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
