import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import Geod

from landsift.api import GridOptions, LandSiftError, Region
from landsift.imagery.pixel_grid import PixelGrid
from landsift.imagery.tile_grid import TileGrid
from landsift.tests.helpers import HALF_METRE, UTM, region_of


def scene(width, height, transform=HALF_METRE, crs=UTM):
    return PixelGrid.of(transform, crs, width, height)


def windows(grid):
    return [
        (row.level, left, row.top, row.width, row.height)
        for row in grid.rows()
        for left in row.lefts.tolist()
    ]


def test_levels_double_from_the_top_left_corner():
    grid = TileGrid.over(scene(200, 128), GridOptions(64, overlap=0, levels=3))
    fine = [(0, left, top, 64, 64) for top in (0, 64) for left in (0, 64, 128, 136)]
    assert windows(grid) == [*fine, (1, 0, 0, 128, 128), (1, 72, 0, 128, 128)]


@pytest.mark.parametrize("seed", range(25))
def test_every_level_covers_the_raster_and_stays_inside(seed):
    random = np.random.default_rng(seed)
    width, height, size, overlap = random.integers((1, 1, 8, 0), (400, 400, 150, 80)).tolist()
    tiles = windows(TileGrid.over(scene(width, height), GridOptions(size, overlap)))
    assert len(set(tiles)) == len(tiles) > 0
    for level in {tile[0] for tile in tiles}:
        boxes = [shapely.box(x, y, x + w, y + h) for n, x, y, w, h in tiles if n == level]
        assert shapely.union_all(boxes).equals(shapely.box(0, 0, width, height))


def test_tiles_in_degrees_are_square_on_the_ground_at_every_latitude():
    transform = Affine(0.01, 0, 10, 0, -0.01, 70)
    for row in TileGrid.over(scene(3000, 7000, transform, "EPSG:4326"), GridOptions(64)).rows():
        west, north = transform @ (0, row.top)
        east, south = transform @ (row.width, row.top + row.height)
        middle, earth = (north + south) / 2, Geod(ellps="WGS84")
        across, down = earth.inv(west, middle, east, middle), earth.inv(west, north, west, south)
        assert across[2] == pytest.approx(down[2], rel=0.03)


def test_oblong_pixels_make_square_tiles():
    grid = TileGrid.over(scene(500, 500, Affine(1, 0, 0, 0, -2, 0)), GridOptions(64, levels=1))
    assert {tile[3:] for tile in windows(grid)} == {(128, 64)}


def test_a_raster_smaller_than_a_tile_is_one_tile():
    assert windows(TileGrid.over(scene(50, 40), GridOptions(256))) == [(0, 0, 0, 50, 40)]


def test_an_area_is_covered_by_tiles_that_touch_it():
    triangle = shapely.Polygon([(100, 100), (900, 150), (120, 800)])
    on_map = shapely.transform(triangle, lambda xy: np.column_stack(HALF_METRE @ xy.T))
    area = [Region(shapely.geometry.mapping(on_map), UTM)]
    grid = TileGrid.over(scene(1000, 1000), GridOptions(64, levels=1), area)
    boxes = [shapely.box(x, y, x + w, y + h) for _, x, y, w, h in windows(grid)]
    assert shapely.union_all(boxes).covers(triangle)
    assert shapely.intersects(boxes, triangle).all()


def test_an_area_beside_the_raster_has_no_tiles():
    assert not windows(TileGrid.over(scene(99, 99), GridOptions(), [region_of((99, 0, 50, 50))]))


@pytest.mark.parametrize(("metres", "size"), [(0.02, 512), (0.13, 192), (0.5, 64), (30, 64)])
def test_the_default_tile_suits_the_resolution(metres, size):
    large = scene(20_000, 20_000, Affine.scale(metres, -metres))
    assert TileGrid.over(large, GridOptions()).tile_size == size


def test_a_chip_is_one_tile_among_others_but_is_cut_up_alone():
    chip = scene(256, 247, None, None)
    assert len(windows(TileGrid.over(chip, GridOptions(), alone=False))) == 1
    assert TileGrid.over(chip, GridOptions()).tile_size == 32


def test_options_out_of_range_are_refused():
    with pytest.raises(LandSiftError, match="overlap is 100; choose one from 0 to 90"):
        GridOptions(overlap=100)
