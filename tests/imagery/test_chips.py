import numpy as np
import pytest
import shapely
from rasterio.features import rasterize
from rasterio.windows import Window
from shapely.affinity import rotate

from landsift.api import GridOptions
from landsift.imagery.chips import cut_row, cut_shape, cut_window
from landsift.imagery.reader import RasterReader
from landsift.imagery.tile_grid import TileGrid
from landsift.tests.helpers import meadow, raster_of, write_raster


def cut(tmp_path, pixels, shape):
    raster = raster_of(write_raster(tmp_path / "a.tif", pixels))
    with RasterReader(raster) as reader:
        return cut_shape(reader, shape, 64)


def test_tiles_of_a_row_equal_their_windows_and_empty_ones_are_none(tmp_path):
    pixels = meadow()
    pixels[:, :, :250] = 255
    raster = raster_of(write_raster(tmp_path / "a.tif", pixels))
    row = next(TileGrid.over(raster.grid, GridOptions(128)).rows())
    with RasterReader(raster) as reader:
        chips = list(cut_row(reader, row, 224))
        assert [chip is None for chip in chips] == [True] * 3 + [False] * 8
        assert (chips[5] == cut_window(reader, Window(320, 0, 128, 128), 224)).all()


@pytest.mark.parametrize("degrees", [-30, 10, 40])
def test_a_skewed_rectangle_gives_only_its_own_pixels_upright(tmp_path, degrees):
    whole, corner = shapely.box(100, 100, 200, 200), shapely.box(97, 97, 150, 150)
    painted = [(whole.buffer(3), 100), (corner, 200)]
    turned = [(rotate(shape, degrees, (150, 150)), value) for shape, value in painted]
    pixels = np.stack([rasterize(turned, (300, 300), fill=10, dtype="uint8")] * 3)
    chip = cut(tmp_path, pixels, rotate(whole, degrees))
    assert chip.min() > 70
    assert (chip[8, 8, 0], chip[8, 56, 0], chip[56, 8, 0]) == (200, 100, 100)


def test_a_long_rectangle_is_filled_with_itself(tmp_path):
    pixels = np.full((3, 300, 300), 10, "uint8")
    pixels[:, 100:120, 20:280] = 200
    assert (cut(tmp_path, pixels, shapely.box(20, 100, 280, 120)) == 200).all()


def test_a_rectangle_inside_one_pixel_gives_that_pixel(tmp_path):
    chip = cut(tmp_path, meadow(), shapely.box(5.1, 7.1, 5.2, 7.2))
    assert (chip == meadow()[:, 7, 5]).all()
