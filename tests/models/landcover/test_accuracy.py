from collections import Counter

import numpy as np
import pytest
import rasterio
from osgeo import gdal
from sklearn.metrics import cohen_kappa_score

from landsift.api import LabelledRegions, LandSiftError, RasterInput, assess_accuracy, draw_points
from landsift.imagery import pixel_grid
from landsift.models.landcover.accuracy import estimate
from landsift.options.results import MapClass
from landsift.tests.helpers import region_of
from landsift.tests.landscape import SPECTRA, THIRTY_METRES, write


def test_the_estimates_equal_the_example_of_olofsson_2014():
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    hectares = np.array([200_000, 150_000, 3_200_000, 6_450_000]) * 0.09
    found = estimate(counts, hectares, [MapClass(n, "", "") for n in range(4)])
    lost = found.classes[0]
    assert (found.overall, found.overall_margin) == pytest.approx((0.95, 0.02), abs=0.005)
    assert (lost.users, lost.users_margin) == pytest.approx((0.88, 0.07), abs=0.005)
    assert (lost.producers, lost.producers_margin) == pytest.approx((0.75, 0.21), abs=0.005)
    assert (lost.estimated_km2, lost.estimated_margin_km2) == pytest.approx((21_158, 6_158), abs=1)


def test_a_raster_reference_compares_every_pixel(land):
    reference = RasterInput(str(write(land.folder / "truth.tif", land.truth)))
    found = assess_accuracy(land.map, reference, report := land.folder / "report.html")
    assert found.overall == pytest.approx((land.old == land.truth).mean(), abs=1e-5)
    assert found.kappa == pytest.approx(cohen_kappa_score(land.old.ravel(), land.truth.ravel()))
    assert "Overall accuracy 98.5%" in report.read_text("utf-8")


def test_polygons_count_by_their_pixels_and_unknown_classes_are_named(land):
    regions = tuple(region_of((left, 0, 10, 5), THIRTY_METRES) for left in (0, 35))
    found = assess_accuracy(land.map, LabelledRegions(regions, ("10.0", "class 20")))
    assert [row[:2] for row in found.counts[:2]] == [[50, 25], [0, 25]]
    assert found.classes[2].users is None
    with pytest.raises(LandSiftError, match='"meadow" is not in the map'):
        assess_accuracy(land.map, LabelledRegions(regions, ("10", "meadow")))


def test_points_are_distinct_spread_and_on_their_class(land, monkeypatch):
    monkeypatch.setattr(pixel_grid, "BLOCK", 64)
    points = draw_points(land.map, 300)
    with rasterio.open(land.map.path) as dataset:
        assert [value for (value,) in dataset.sample(points.places)] == points.codes
    assert Counter(points.codes) == dict.fromkeys(SPECTRA, 300)
    assert len({tuple(place) for place in points.places}) == 1500
    assert np.mean(points.places, axis=0) == pytest.approx(THIRTY_METRES @ (100, 100), abs=150)
    assert points == draw_points(land.map, 300) != draw_points(land.map, 300, seed=1)


def test_zero_is_a_class_in_a_binary_map_and_category_names_are_read(land):
    old, truth = (
        RasterInput(str(write(land.folder / f"{number}.tif", (codes == 20).astype(np.uint8))))
        for number, codes in enumerate((land.old, land.truth))
    )
    with gdal.Open(old.path) as dataset:
        dataset.GetRasterBand(1).SetCategoryNames(["", "Wood & scrub"])
    found = assess_accuracy(old, truth)
    assert found.overall == pytest.approx(1 - 600 / 200**2, abs=1e-5)
    assert [entry.name for entry in found.classes] == ["Class 0", "Wood & scrub"]
