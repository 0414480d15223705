import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from landsift.models.physics.neighbourhoods import blur, box_mean, guided_filter


@pytest.mark.parametrize("width", [1, 3, 5, 9, 13, 37])
def test_a_box_mean_is_scipys_inside_its_border(width):
    planes = np.random.default_rng(0).random((2, 60, 75), np.float32)
    inner = np.s_[:, width // 2 : 60 - width // 2, width // 2 : 75 - width // 2]
    expected = uniform_filter(planes, width, axes=(1, 2))
    assert np.allclose(box_mean(planes, width)[inner], expected[inner], atol=1e-5)


def test_a_gap_does_not_darken_its_surroundings():
    (valid := np.ones((40, 40), bool))[15:25, 15:25] = False
    blurred = blur(7 * valid.astype(np.float32), valid, 5)
    assert np.allclose(blurred[4:-4, 4:-4][valid[4:-4, 4:-4]], 7)


def test_a_soft_edge_takes_the_guides_step():
    columns = np.arange(60, dtype=np.float32)[None].repeat(40, axis=0)
    soft, guide = ((columns - 32) / 14).clip(-1, 1), 2 * (columns >= 30).astype(np.float32)
    [steps] = np.diff(guided_filter(soft[None], guide, 7, 0.04)[:, 20, 8:-8])
    assert (steps.argmax() + 8, steps.max() > 3 / 14) == (29, True)
