import numpy as np
import pytest
from affine import Affine
from osgeo import gdal
from pyproj import Geod

from landsift.imagery.pixel_grid import PixelGrid
from landsift.imagery.terrain import slope
from landsift.tests.helpers import UTM
from landsift.tests.landscape import THIRTY_METRES, read, write


def test_slope_equals_gdaldem(tmp_path):
    heights = np.random.default_rng(0).normal(500, 9, (30, 40)).astype(np.float32)
    dem = write(tmp_path / "dem.tif", heights, Affine(30, 0, 0, 0, -20, 0))
    gdal.DEMProcessing(str(tmp_path / "slope.tif"), str(dem), "slope").Close()
    ours = slope(heights, np.full(28, 30.0), np.full(28, 20.0))
    assert np.allclose(ours, read(tmp_path / "slope.tif")[1:-1, 1:-1], atol=1e-3)


def test_pixel_areas_are_true_in_degrees_and_in_mercator():
    degrees = PixelGrid(Affine(0.01, 0, 10, 0, -0.01, 60), "EPSG:4326", 9, 9)
    area, _ = Geod(ellps="WGS84").polygon_area_perimeter(
        [10, 10, 10.01, 10.01], [60, 59.99, 59.99, 60]
    )
    assert degrees.pixel_areas()[0] == pytest.approx(area, rel=1e-5)
    at_60_north = PixelGrid(Affine(100, 0, 0, 0, -100, 8_399_738), "EPSG:3857", 9, 9)
    assert at_60_north.pixel_areas()[0] == pytest.approx(50**2, rel=0.01)


def test_a_global_map_and_a_local_image_meet_either_way():
    world = PixelGrid(Affine(0.01, 0, -180, 0, -0.01, 90), "EPSG:4326", 36_000, 18_000)
    scene = PixelGrid(THIRTY_METRES, UTM, 1000, 1000)
    assert scene.around(scene.covered_by(world)) == scene
    cut = world.around(world.covered_by(scene))
    assert (cut.width, cut.height) == pytest.approx((34, 28), abs=1)
