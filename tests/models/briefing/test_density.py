"""Population rasters that hold a density."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import transform_bounds

from landsift import api
from landsift.imagery.sources.maps import describe_surface
from landsift.models.briefing.density import density_unit
from landsift.tests import delta
from landsift.tests.helpers import write_raster


def unit_of(path, unit="", description="", **tags):
    given = delta.people(path)
    with rasterio.open(path, "r+") as dataset:
        dataset.units, dataset.descriptions = (unit,), (description,)
        dataset.update_tags(**tags)
    return density_unit(describe_surface(given))


@pytest.mark.parametrize(
    ("name", "said", "unit"),
    [
        ("npl_pd_2020_1km_UNadj", {}, "km²"),
        ("gpw_v4_population_density_rev11_2020_30_sec", {}, "km²"),
        ("density_per_ha", {}, "hectare"),
        ("a", {"unit": "persons/km²"}, "km²"),
        ("a", {"units": "km-2"}, "km²"),
        ("a", {"description": "People per square mile"}, "square mile"),
        ("a", {"TIFFTAG_IMAGEDESCRIPTION": "Persons per sq. km"}, "km²"),
        ("population_density", {"unit": "people per pixel"}, ""),
        ("npl_ppp_2020_1km_Aggregated", {}, ""),
        ("gpw_v4_population_count_rev11_2020_30_sec", {"history": "from density"}, ""),
        ("GHS_POP_E2020_GLOBE_R2023A_54009_100_V1_0", {}, ""),
        ("dresden_1km-2", {}, ""),
    ],
)
def test_the_file_tells_its_unit(tmp_path, name, said, unit):
    assert unit_of(tmp_path / f"{name}.tif", **said) == unit


def test_a_density_of_unknown_unit_is_refused(tmp_path):
    with pytest.raises(api.LandSiftError, match="names no unit"):
        unit_of(tmp_path / "a.tif", description="Population density")


def test_a_density_in_degrees_is_converted_by_cell_area_and_the_page_says_so(tmp_path):
    mapped = delta.class_map(tmp_path / "map.tif")
    with rasterio.open(mapped.path) as dataset:
        west, _, _, north = transform_bounds(dataset.crs, "EPSG:4326", *dataset.bounds)
    transform = Affine(0.002, 0, west - 0.01, 0, -0.002, north + 0.01)
    cells = np.full((1, 30, 30), 1000, np.float32)
    path = write_raster(tmp_path / "usa_pd_2020.tif", cells, transform, "EPSG:4326")
    briefing, found = delta.report(tmp_path, mapped, assets=(api.RasterInput(str(path)),))
    assert found["(whole map)", "usa_pd_2020", "flood", "people"] == pytest.approx(1080, rel=0.01)
    assert "usa_pd_2020 was read as people per km²" in repr(briefing)
