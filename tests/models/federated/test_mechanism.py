"""The noise, and the bound on what one example adds, which together are the guarantee."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

from landsift.imagery.pixel_grid import PixelGrid
from landsift.imagery.raster import Raster
from landsift.models.federated.ground import Footprints
from landsift.models.federated.privacy import composed, noise_scale, system_noise
from landsift.models.federated.release import release_scale, release_sums
from landsift.models.scenes.placing import LabelledWindow
from landsift.models.vectors import unit
from landsift.tests.helpers import HALF_METRE, UTM

RASTER = Raster("scene", PixelGrid.of(HALF_METRE, UTM, 9000, 9000), (), 3)
# From dp_accounting.gaussian_mechanism.get_sigma_gaussian(epsilon, 1e-5) of Google's
# dp-accounting 0.7.0.
REFERENCE = {
    0.1: 30.74956613197769,
    0.5: 7.0318266755825,
    1: 3.7306316348159374,
    2: 1.993812445643537,
    4: 1.0811618495202397,
    8: 0.6002290721989517,
    16: 0.3441774284964994,
    50: 0.14976060756083476,
}


@pytest.mark.parametrize(("epsilon", "scale"), REFERENCE.items())
def test_the_calibration_is_that_of_dp_accounting(epsilon, scale):
    assert noise_scale(epsilon, 1e-5) == pytest.approx(scale, rel=1e-8)


def test_two_releases_spend_as_much_as_one_with_half_the_variance():
    total = composed(8, 8, 1e-5)
    assert 8 < total < 16
    assert noise_scale(total, 1e-5) == pytest.approx(REFERENCE[8] / 2**0.5, rel=1e-3)


def test_the_noise_is_normal_and_no_seed_repeats_it():
    draws = []
    for _ in range(2):
        random.seed(0)
        np.random.seed(0)
        draws.append(system_noise((200, 500)))
    assert not (draws[0] == draws[1]).any()
    assert kstest(draws[0].ravel(), "norm").pvalue > 1e-9


def in_deviations(features, epsilon=8):
    """Return the release without its noise, in units of that noise. A feature is (class, tiles)."""
    tiles = [(n, label, *tile) for n, (label, own) in enumerate(features) for tile in own]
    windows = [LabelledWindow(RASTER, (x, y, 128, 128), "", str(n)) for n, _, x, y, _ in tiles]
    angles, labels = np.array([t[-1] for t in tiles], float), np.array([t[1] for t in tiles])
    directions = np.column_stack([np.cos(angles), np.sin(angles)]).astype("f4")
    sums = release_sums(directions, labels, 2, Footprints.of(windows), epsilon, np.zeros)[0]
    return np.column_stack([sums.sums, sums.sizes]) / np.sqrt(sums.noise[:, [0, 0, 1]])


TILES = st.tuples(st.integers(0, 300), st.integers(0, 150), st.sampled_from([0, 0.3, 2, np.pi]))
FEATURES = st.tuples(st.integers(0, 1), st.lists(TILES, min_size=1, max_size=4))


@settings(max_examples=300)
@given(st.lists(FEATURES, min_size=1, max_size=12), FEATURES)
def test_no_feature_moves_the_release_further_than_the_noise_allows(others, extra):
    moved = np.linalg.norm(in_deviations([*others, extra]) - in_deviations(others))
    assert moved <= 1 / REFERENCE[8]


def test_a_polygon_and_a_stack_of_points_each_count_as_one():
    far = (0, [(5000, 5000, 1)])
    point, polygon, stack, row = (
        np.linalg.norm(in_deviations([far, *features]) - in_deviations([far]))
        for features in (
            [(1, [(0, 0, 0)])],
            [(1, [(128 * n, 0, 0) for n in range(30)])],
            [(1, [(n % 5, 0, 0)]) for n in range(200)],
            [(1, [(200 * n, 0, 0)]) for n in range(5)],
        )
    )
    assert point == pytest.approx(0.98 / REFERENCE[8], rel=0.01)
    assert [polygon, stack, row] == pytest.approx([point, point, 5 * point], rel=0.01)


def test_the_noise_on_sums_and_sizes_is_as_large_as_recorded():
    labels = np.arange(1000)
    ground = Footprints(np.arange(64_000).reshape(1000, -1), np.ones(1000))
    directions = unit(np.ones((1000, 50), "f4"))
    sums = release_sums(directions, labels, 1000, ground, 2)[0]
    measured = [(sums.sums - directions).var(), (sums.sizes - 1).var()]
    assert sums.sums.mean() == pytest.approx(50**-0.5, abs=0.06)
    assert measured == pytest.approx(sums.noise[0], rel=0.3)
    assert measured[0] > REFERENCE[2] ** 2


def test_a_tile_size_is_told_only_if_many_images_have_it():
    def told(count, repeats=1):
        boxes = [(200 * number, 0, 128, 128) for number in range(count)] * repeats
        windows = [LabelledWindow(RASTER, box, "", str(n)) for n, box in enumerate(boxes)]
        return release_scale(windows, Footprints.of(windows), 8)

    assert (told(40).pixels, told(40).metres) == (128, 64)
    assert told(1) is told(1, repeats=40) is None
