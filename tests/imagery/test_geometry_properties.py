"""What must hold of tile grids and of the reader, for any size, place and window."""

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from landsift import api
from landsift.imagery.pixel_grid import PixelGrid
from landsift.imagery.raster import Band, Raster
from landsift.imagery.reader import NEAREST, RasterReader
from landsift.imagery.sources.files import describe_files
from landsift.imagery.tile_grid import TileGrid
from landsift.models.encoders.identity import identify
from landsift.models.index.blocks import blocks_of
from landsift.models.index.plan import Plan
from landsift.tests.helpers import HALF_METRE, UTM, write_raster

sides = st.integers(1, 400)
transforms = st.sampled_from([1, 0.5, 3]).map(lambda height: Affine.scale(1, -height))
pixel_grids = st.builds(PixelGrid, transforms, st.none(), sides, sides)
tile_grids = st.builds(
    TileGrid, pixel_grids, st.integers(24, 200), st.floats(0, 75), st.integers(1, 3)
)
windows = st.builds(Window, *[st.integers(-30, 90)] * 2, *[st.integers(1, 64)] * 2)
shifts = st.builds(Affine.translation, *[st.integers(-20, 20)] * 2)
warps = st.builds(
    lambda shift, degrees, x, y: shift @ Affine.rotation(degrees) @ Affine.scale(x, y),
    shifts,
    st.floats(-40, 40),
    *[st.floats(0.4, 2)] * 2,
)


@given(tile_grids)
def test_each_level_covers_the_raster_and_stays_inside(grid):
    levels = {}
    for row in grid.rows():
        levels.setdefault(row.level, []).extend(row.windows())
    assert levels
    for tiles in levels.values():
        covered = np.zeros((grid.pixels.height, grid.pixels.width), bool)
        for left, top, width, height in tiles:
            assert covered[top : top + height, left : left + width].shape == (height, width)
            covered[top : top + height, left : left + width] = True
        assert (covered.all(), len(set(tiles))) == (True, len(tiles))


@pytest.mark.parametrize("encoder", ["clip-vit-b32", "fast"])
@given(st.lists(tile_grids, min_size=1, max_size=3), st.floats(0, 1), st.integers(1, 99))
def test_blocks_hold_each_tile_once_from_wherever_they_start(encoder, grids, share, size):
    plan = Plan.of([Raster.of([Band("a", 1, grid.pixels, "uint8")]) for grid in grids], grids)
    identity, start = identify(api.EncoderOptions(encoder)), int(share * sum(plan.counts))

    def tiles(start, size):
        blocks = blocks_of(plan, identity, start, size)
        return [tile for block in blocks for tile in block.tiles.tolist()]

    rows = [(number, row) for number, grid in enumerate(grids) for row in grid.rows()]
    everything = tiles(0, 8)
    assert sorted(everything) == sorted((n, r.level, *w) for n, r in rows for w in r.windows())
    assert tiles(start, size) == everything[start:]


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """80 x 60 pixels, each with its own number from 1."""
    numbers = np.arange(1, 60 * 80 + 1, dtype="i4").reshape(1, 60, 80)
    path = write_raster(tmp_path_factory.mktemp("numbered") / "a.tif", numbers)
    return describe_files([api.RasterInput(str(path))])


@given(shifts | warps, windows)
def test_a_pixel_is_the_one_under_its_centre_on_any_grid(numbered, move, window):
    with RasterReader(numbered.on(PixelGrid(HALF_METRE @ move, UTM, 70, 50)), NEAREST) as reader:
        found = reader.read(window)
    left, top, width, height = window.flatten()
    rows, columns = np.mgrid[top : top + height, left : left + width]
    place = np.array(move @ (columns + 0.5, rows + 0.5))
    (x, y), is_on_an_edge = np.floor(place), (np.abs(place - place.round()) < 0.02).any(axis=0)
    inside = (x >= 0) & (x < 80) & (y >= 0) & (y < 60)
    inside &= (columns >= 0) & (columns < 70) & (rows >= 0) & (rows < 50)
    assert (is_on_an_edge | (found.valid == inside)).all()
    assert (is_on_an_edge | (found.values[0] == np.where(inside, 1 + y * 80 + x, 0))).all()


@given(shifts, windows, st.integers(1, 9))
def test_a_coarse_read_takes_its_values_from_the_window(numbered, move, window, shrink):
    with RasterReader(numbered.on(PixelGrid(HALF_METRE @ move, UTM, 70, 50)), NEAREST) as reader:
        full, seen = reader.read_stored(window)
        coarse, valid = reader.read_stored(window, shrink)
    assert coarse.shape == full[:, ::shrink, ::shrink].shape
    assert valid.any() == seen.any()
    assert np.isin(coarse[valid], full[seen]).all()
