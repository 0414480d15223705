"""Ground without data adds no area, and ground beside it is still mapped."""

import numpy as np
import pytest
from affine import Affine

from landsift import api
from landsift.tests import town
from landsift.tests.helpers import HALF_METRE, write_raster

pytestmark = pytest.mark.slow
EXAMPLES = town.examples(meadow=(0, 1), forest=(3, 1), wildfire=(2, 5))


def classify(path):
    return api.classify_few_shot(town.scene(path), EXAMPLES)


@pytest.mark.parametrize("collar", [64, 200])
def test_a_collar_changes_nothing(tmp_path, collar):
    pixels = town.pixels().clip(1, 254)
    padded = np.pad(pixels, ((0, 0), (collar, collar), (collar, collar)))
    place = HALF_METRE @ Affine.translation(-collar, -collar)
    found = classify(write_raster(tmp_path / "a.tif", padded, place, nodata=0))
    plain = classify(write_raster(tmp_path / "b.tif", pixels))
    assert (found.corners, found.labels) == (plain.corners, plain.labels)
    assert [c.km2 for c in found.classes] == pytest.approx([c.km2 for c in plain.classes], rel=0.01)


def test_a_slanted_edge_is_mapped_and_counts_only_its_data(tmp_path):
    pixels = town.pixels().clip(1, 254)
    rows, columns = np.indices(pixels.shape[1:])
    pixels[:, gap := columns - 2 * rows > 400] = 0
    found = classify(write_raster(tmp_path / "a.tif", pixels, nodata=0))
    assert sum(entry.km2 for entry in found.classes) == pytest.approx((~gap).sum() / 4e6, rel=0.01)
