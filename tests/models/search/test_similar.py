import base64
import io
import itertools
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from affine import Affine
from PIL import Image
from rasterio.control import GroundControlPoint

from landsift.api import (
    LandSiftError,
    Query,
    RasterInput,
    Region,
    build_index,
    render_thumbnails,
    search_similar,
    write_heatmap,
)
from landsift.imagery.coordinates import project
from landsift.tests.helpers import (
    COPY,
    FEW_TILES,
    HALF_METRE,
    TREE,
    UTM,
    is_at,
    meadow,
    outline,
    region_of,
    write_raster,
)


def finds_both_trees(result):
    return all(any(is_at(hit, tree) for hit in result.hits[:2]) for tree in (TREE, COPY))


def test_a_rectangle_finds_itself_and_its_copy_first(index):
    result = search_similar(index, Query((region_of(TREE),), count=10))
    scores = [hit.score for hit in result.hits]
    assert finds_both_trees(result)
    assert [hit.rank for hit in result.hits] == list(range(1, 11))
    assert scores == sorted(scores, reverse=True)
    assert 1 >= scores[1] > 0.95 > scores[2]


def test_one_place_gives_one_hit_and_the_count_does_not_change_the_order(index):
    hits = search_similar(index, Query((region_of(TREE),), count=10_000)).hits
    assert 10 < len(hits) < 119
    for one, other in itertools.combinations([shapely.Polygon(hit.corners) for hit in hits], 2):
        assert (one & other).area == 0
    assert search_similar(index, Query((region_of(TREE),), count=5)).hits == hits[:5]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:3413"])
def test_the_crs_of_the_rectangle_does_not_matter(index, crs):
    moved = Region(rasterio.warp.transform_geom(UTM, crs, region_of(TREE).geometry), crs)
    assert finds_both_trees(search_similar(index, Query((moved,))))


def test_a_rectangle_off_the_grid_and_a_point_find_the_trees(index):
    point = Region(shapely.geometry.mapping(outline(TREE).centroid))
    for example in (region_of((521, 391, 112, 119)), point):
        assert finds_both_trees(search_similar(index, Query((example,))))


def test_a_large_rectangle_finds_a_large_tile(index):
    window = (384, 256, 256, 256)
    assert is_at(search_similar(index, Query((region_of(window),))).hits[0], window)


def test_each_example_can_have_its_own_ranking(index):
    windows = {7: (0, 256, 128, 128), 9: (640, 0, 128, 128)}
    examples = tuple(replace(region_of(window), id=key) for key, window in windows.items())
    hits = search_similar(index, Query(examples, count=3, each=True)).hits
    assert [(hit.query, hit.rank) for hit in hits] == list(itertools.product((7, 9), (1, 2, 3)))
    assert all(is_at(hit, windows[hit.query]) for hit in hits[::3])


def test_the_example_can_come_from_another_raster(index, tmp_path):
    other = RasterInput(str(write_raster(tmp_path / "b.tif", meadow()[:, 384:, 512:])))
    assert finds_both_trees(search_similar(index, Query((region_of((0, 0, 128, 128)),), other)))


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (HALF_METRE @ Affine.rotation(30), UTM),
        (HALF_METRE @ Affine.scale(1, -1), UTM),
        (Affine(2e-5, 0, 10, 0, -1e-5, 60), "EPSG:4326"),
        (None, None),
    ],
    ids=["rotated", "south-up", "degrees", "no georeferencing"],
)
def test_hits_land_on_the_place_asked_for(tmp_path, transform, crs):
    image = write_raster(tmp_path / "a.tif", meadow(), transform, crs)
    build_index([RasterInput(str(image))], index := tmp_path / "a.landsift", FEW_TILES)
    window, transform = (512, 256, 256, 256), transform or Affine.scale(1, -1)
    result = search_similar(index, Query((region_of(window, transform, crs),)))
    assert is_at(result.hits[0], window, transform)
    assert result.hits[0].score > 0.95
    assert len(result.hits) >= 6
    with rasterio.open(write_heatmap(index, result.heatmap, tmp_path / "h.tif").path) as heatmap:
        assert next(heatmap.sample(outline(window, transform).centroid.coords))[0] > 0.4


def test_a_raster_with_control_points_is_searched_where_qgis_draws_it(tmp_path):
    corners = [(0, 0), (768, 0), (0, 640)]
    points = [
        GroundControlPoint(row, column, *HALF_METRE @ (column, row)) for column, row in corners
    ]
    image = write_raster(tmp_path / "a.tif", meadow(), None, gcps=points)
    build_index([RasterInput(str(image))], index := tmp_path / "a.landsift", FEW_TILES)
    window = (256, 0, 256, 256)
    assert is_at(search_similar(index, Query((region_of(window),))).hits[0], window)


def test_rasters_in_different_crs_meet_in_wgs84(site, tmp_path):
    other = write_raster(tmp_path / "east.tif", meadow()[:, :256, :256], crs="EPSG:32613")
    rasters = [RasterInput(str(path)) for path in (site / "meadow.tif", other)]
    build_index(rasters, index := tmp_path / "a.landsift", FEW_TILES)
    example = region_of((0, 0, 256, 256), crs="EPSG:32613")
    result = search_similar(index, Query((example,), count=2))
    hits = {hit.source: shapely.Polygon(hit.corners) for hit in result.hits}
    assert rasterio.CRS.from_wkt(result.crs).to_epsg() == 4326
    assert set(hits) == {raster.path for raster in rasters}
    assert hits[str(other)].hausdorff_distance(project(example, "EPSG:4326")) < 1e-7


@pytest.mark.parametrize(
    "example",
    [
        region_of((768, 0, 50, 50)),
        Region.box(0, 0, 1, 1, "EPSG:4326"),
        Region.box(528_100, 528_200, 4_978_800, 4_978_900, UTM),
        region_of(TREE, crs="EPSG:4326"),
    ],
)
def test_a_rectangle_off_the_image_is_refused(index, example):
    with pytest.raises(LandSiftError, match="The rectangle lies outside the imagery"):
        search_similar(index, Query((example,)))


def test_a_rectangle_on_no_data_is_refused(index, tmp_path):
    blank = RasterInput(str(write_raster(tmp_path / "b.tif", np.zeros_like(meadow()))))
    with pytest.raises(LandSiftError, match="covers no data"):
        search_similar(index, Query((region_of(TREE),), blank))


def test_a_layer_whose_crs_was_changed_is_refused(site, index):
    raster = RasterInput(str(site / "meadow.tif"), crs="EPSG:32613")
    with pytest.raises(LandSiftError, match=r"CRS of .* has changed"):
        search_similar(index, Query((region_of(TREE),), raster))


def test_the_heat_map_covers_the_image_and_peaks_on_the_trees(site, index, tmp_path):
    request = search_similar(index, Query((region_of(TREE),))).heatmap
    with rasterio.open(write_heatmap(index, request, tmp_path / "h.tif").path) as heatmap:
        scores = heatmap.read(1)
        assert (heatmap.transform, heatmap.shape) == (HALF_METRE @ Affine.scale(64), (10, 12))
        assert heatmap.crs == UTM
        peak = shapely.Point(heatmap.xy(*np.unravel_index(scores.argmax(), scores.shape)))
    assert not np.isnan(scores).any()
    assert (outline(TREE) | outline(COPY)).contains(peak)
    with pytest.raises(LandSiftError, match="is an input"):
        write_heatmap(index, request, site / "meadow.tif")


def test_a_heat_map_in_the_folder_is_not_taken_for_imagery(own_site):
    index = own_site / "meadow.landsift"
    request = search_similar(index, Query((region_of(TREE),))).heatmap
    write_heatmap(index, request, own_site / "heat.tif")
    assert build_index([str(own_site)], own_site / "b.landsift", FEW_TILES).rasters == 1


def test_thumbnails_show_their_tiles(index):
    hits = search_similar(index, Query((region_of(TREE),), count=3)).hits
    encoded = render_thumbnails(index, [hit.tile for hit in hits])
    pictures = [np.asarray(Image.open(io.BytesIO(base64.b64decode(text))), int) for text in encoded]
    tree = meadow()[:, 384:512, 512:640].transpose(1, 2, 0)
    assert [np.abs(picture - tree).mean() < 12 for picture in pictures] == [True, True, False]
