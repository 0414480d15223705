"""An old map gives the same update in whatever form it comes."""

import csv

import numpy as np
import pytest
import rasterio
from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsPalettedRasterRenderer,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QColor

from landsift.models.landcover.legend import load_legend
from landsift.tests.landscape import SPECTRA, layout, read, write, write_named, write_netcdf

pytestmark = pytest.mark.slow
WORLDCOVER, NAMES = (40, 10, 80, 50, 60), ("Crops", "Woods", "Lake", "Town", "Rock")


def recoded(codes, dtype="u1"):
    table = np.zeros(256, dtype)
    table[list(SPECTRA)] = codes
    return table[layout()]


@pytest.fixture
def update(run, land):
    """Return the pixels that the transitions start from, by class; and the log."""

    def update(old_map, **values):
        images = {"BEFORE": land.before.files[0].path, "AFTER": land.after.files[0].path}
        outputs = {"OUTPUT": land.folder / "new.tif", "TRANSITIONS": land.folder / "t.csv"}
        log = run("updatelandcover", MAP=old_map, **images, **outputs, **values)["log"]
        counts = {}
        with open(outputs["TRANSITIONS"], encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                key = (int(row["from"]), row["from_name"])
                counts[key] = counts.get(key, 0) + int(row["pixels"])
        return counts, log

    return update


def assert_five_stripes(counts, codes):
    assert {code: count for (code, _), count in counts.items()} == dict.fromkeys(codes, 8000)


@pytest.mark.parametrize(
    ("name", "legend"), [("label", "none"), (None, "none"), (None, "dynamicworld")]
)
def test_zero_is_dynamic_worlds_water(update, land, name, legend):
    path = write_named(land.folder / "a.tif", recoded(codes := (4, 1, 0, 6, 7)), [name])
    counts, log = update(path, LEGEND=legend)
    assert_five_stripes(counts, codes)
    assert (read(land.folder / "new.tif")[:, 80:120] == 0).all()
    assert "0 is read as a class" in log


def test_a_collar_of_zeros_is_no_class_and_is_counted(update, land):
    collared = np.pad(recoded((1, 2, 3, 4, 5))[10:-10, 10:-10], 10)
    counts, log = update(write(land.folder / "a.tif", collared), LEGEND="none")
    assert [code for code, _ in counts] == [1, 2, 3, 4, 5]
    assert "7,600 pixels are 0, and count as no data" in log


@pytest.mark.parametrize(
    ("dtype", "gap"), [("i2", 999), ("i1", -128), ("u4", 2**32 - 1), ("i8", -1)]
)
def test_any_integer_type_with_its_usual_no_data(update, land, dtype, gap):
    codes = recoded((12, 23, 41, 2, 31), dtype)
    codes[:, :40] = gap
    counts, log = update(write(land.folder / "a.tif", codes), LEGEND="corine")
    assert_five_stripes(counts, (23, 41, 2, 31))
    assert "8,000 pixels" in log


def picture(path):
    entries = load_legend("worldcover").entries
    colours = np.array([[*bytes.fromhex(entries[c].colours[0][1:]), 255] for c in WORLDCOVER], "u1")
    return write(path, np.moveaxis(colours[recoded(range(5))], -1, 0)), colours


@pytest.mark.parametrize("legend", ["worldcover", "auto"])
def test_a_picture_is_read_by_the_legends_colours(update, land, legend):
    assert_five_stripes(update(picture(land.folder / "a.tif")[0], LEGEND=legend)[0], WORLDCOVER)


def test_a_paletted_picture_is_read_by_its_colours_too(update, land):
    path, colours = land.folder / "b.tif", picture(land.folder / "a.tif")[1]
    with rasterio.open(write(path, recoded(range(5)), photometric="palette"), "r+") as dataset:
        dataset.write_colormap(1, dict(enumerate(map(tuple, colours))))
    assert_five_stripes(update(path, LEGEND="worldcover")[0], WORLDCOVER)


@pytest.mark.parametrize("legend", ["none", "nlcd"])
def test_a_picture_that_no_legend_explains_is_refused(update, land, legend):
    with pytest.raises(QgsProcessingException, match="is a colour picture"):
        update(picture(land.folder / "a.tif")[0], LEGEND=legend)


@pytest.mark.parametrize("band", ["3", "2020", "Classification_2020"])
def test_one_year_of_many_must_be_chosen(update, land, band):
    years = np.stack([recoded([3] * 5)] * 2 + [recoded(codes := (39, 3, 33, 24, 25))])
    names = [f"classification_{year}" for year in (2000, 2010, 2020)]
    path = write_named(land.folder / "a.tif", years, names)
    with pytest.raises(QgsProcessingException, match=f"2: {names[1]}, 3: {names[2]}; .*MAP_BAND"):
        update(path, LEGEND="mapbiomas")
    assert_five_stripes(update(path, LEGEND="mapbiomas", MAP_BAND=band)[0], codes)


def test_of_a_netcdf_file_the_classes_are_read(update, land):
    variables = {
        "processed_flag": recoded([1] * 5),
        "lccs_class": recoded(codes := (10, 60, 210, 190, 200)),
    }
    counts, log = update(write_netcdf(land.folder / "cci.nc", variables), LEGEND="esacci")
    assert_five_stripes(counts, codes)
    assert "using lccs_class" in log


def polygons(path, more_fields=()):
    with gdal.Open(str(write(path.with_suffix(".tif"), recoded(WORLDCOVER)))) as raster:
        file = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
        layer = file.CreateLayer("map", osr.SpatialReference(raster.GetProjection()))
        for name in ("code", *more_fields):
            layer.CreateField(
                ogr.FieldDefn(name, ogr.OFTInteger if name == "code" else ogr.OFTString)
            )
        gdal.Polygonize(raster.GetRasterBand(1), None, layer, 0)
        for feature in list(layer) if more_fields else ():
            feature[more_fields[0]] = NAMES[WORLDCOVER.index(feature["code"])]
            layer.SetFeature(feature)
        file.Close()
    gdal.VectorTranslate(
        str(moved := path.with_name("degrees.gpkg")), str(path), dstSRS="EPSG:4326"
    ).Close()
    return moved


def test_polygons_are_drawn_on_the_images_grid(update, land):
    assert_five_stripes(
        update(polygons(land.folder / "a.gpkg"), LEGEND="worldcover")[0], WORLDCOVER
    )


def test_polygons_may_have_names_in_a_field_that_must_then_be_chosen(update, land):
    path = polygons(land.folder / "a.gpkg", ["class"])
    with pytest.raises(QgsProcessingException, match=r"has the fields .*code, class; .*MAP_FIELD"):
        update(path)
    counts, log = update(path, MAP_FIELD="class")
    assert {name: count for (_, name), count in counts.items()} == dict.fromkeys(NAMES, 8000)
    assert "Lake (water)" in log


@pytest.mark.parametrize("form", ["layer", "saved style", "attribute table"])
def test_the_legend_is_what_qgis_shows(update, land, form):
    path = write(land.folder / "a.tif", recoded((1, 2, 3, 4, 5)))
    if form == "attribute table":
        table = gdal.RasterAttributeTable()
        table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
        table.CreateColumn("Cover", gdal.GFT_String, gdal.GFU_Name)
        for row, name in enumerate(NAMES):
            table.SetValueAsInt(row, 0, row + 1)
            table.SetValueAsString(row, 1, name)
        with gdal.Open(str(path), gdal.GA_Update) as dataset:
            dataset.GetRasterBand(1).SetDefaultRAT(table)
    else:
        layer = QgsRasterLayer(str(path))
        classes = [
            QgsPalettedRasterRenderer.Class(n, QColor(n, 0, 0), name)
            for n, name in enumerate(NAMES, 1)
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
        if form == "layer":
            path = QgsProject.instance().addMapLayer(layer).id()
        else:
            layer.saveNamedStyle(str(path.with_suffix(".qml")))
    counts, log = update(path)
    assert counts == dict.fromkeys(enumerate(NAMES, 1), 8000)
    assert "Crops (cultivated), Woods (forest), Lake (water), Town (artificial)" in log
