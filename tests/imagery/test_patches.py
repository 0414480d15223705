import numpy as np
import pytest
import shapely
from rasterio.features import rasterize
from rasterio.windows import Window
from shapely.affinity import rotate

from landsift.api import GridOptions
from landsift.imagery.files import open_raster
from landsift.imagery.grid import Grid
from landsift.imagery.patches import cut_row, cut_shape, cut_window
from landsift.tests.helpers import meadow, scene_of, write_raster


def cut(tmp_path, pixels, shape):
    scene = scene_of(write_raster(tmp_path / "a.tif", pixels))
    with open_raster(scene.path) as dataset:
        return cut_shape(dataset, scene, shape, 64)


def test_tiles_of_a_row_equal_their_windows_and_empty_ones_are_none(tmp_path):
    pixels = meadow()
    pixels[:, :, :250] = 255
    scene = scene_of(write_raster(tmp_path / "a.tif", pixels))
    row = next(Grid.over(scene, GridOptions(128)).rows())
    with open_raster(scene.path) as dataset:
        patches = list(cut_row(dataset, scene, row, 224))
        assert [patch is None for patch in patches] == [True] * 3 + [False] * 8
        assert (patches[5] == cut_window(dataset, scene, Window(320, 0, 128, 128), 224)).all()


@pytest.mark.parametrize("degrees", [-30, 10, 40])
def test_a_skewed_rectangle_gives_only_its_own_pixels_upright(tmp_path, degrees):
    whole, corner = shapely.box(100, 100, 200, 200), shapely.box(97, 97, 150, 150)
    painted = [(whole.buffer(3), 100), (corner, 200)]
    turned = [(rotate(shape, degrees, (150, 150)), value) for shape, value in painted]
    pixels = np.stack([rasterize(turned, (300, 300), fill=10, dtype="uint8")] * 3)
    patch = cut(tmp_path, pixels, rotate(whole, degrees))
    assert patch.min() > 70
    assert (patch[8, 8, 0], patch[8, 56, 0], patch[56, 8, 0]) == (200, 100, 100)


def test_a_long_rectangle_is_filled_with_itself(tmp_path):
    pixels = np.full((3, 300, 300), 10, "uint8")
    pixels[:, 100:120, 20:280] = 200
    assert (cut(tmp_path, pixels, shapely.box(20, 100, 280, 120)) == 200).all()


def test_a_rectangle_inside_one_pixel_gives_that_pixel(tmp_path):
    patch = cut(tmp_path, meadow(), shapely.box(5.1, 7.1, 5.2, 7.2))
    assert (patch == meadow()[:, 7, 5]).all()
