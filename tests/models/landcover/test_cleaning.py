import csv

import numpy as np
import pytest
from skimage.filters import threshold_otsu

from landsift import api
from landsift.api import ImageInput, LandSiftError, RasterInput
from landsift.models.landcover.legend import NO_LEGEND, Entry, load_legend
from landsift.models.landcover.otsu import Histogram
from landsift.models.landcover.refine import load_rules
from landsift.models.landcover.subclasses import jeffries_matusita
from landsift.options.landcover import PUBLISHED_LEGENDS
from landsift.tests.landscape import (
    BARE,
    CROP,
    FOREST,
    MISLABELLED,
    SPECTRA,
    image_of,
    layout,
    read,
    write,
)


@pytest.mark.parametrize("seed", range(5))
def test_otsu_equals_scikit_images(seed):
    random = np.random.default_rng(seed)
    values = np.concatenate([random.normal(0, 1, 3000), random.gamma(2 + seed, 2, 1000)])
    assert Histogram.of(values).otsu() == pytest.approx(threshold_otsu(values))


def test_jm_equals_a_worked_example():
    # The mean covariance is diag(2.5, 1), so B = (9 / 2.5 + 1) / 8 + ln(2.5 / 2) / 2 = 0.68657.
    first, second = (np.zeros(2), np.eye(2)), (np.array([3.0, 1]), np.diag([4.0, 1]))
    assert jeffries_matusita(first, second) == pytest.approx(0.99340, abs=1e-5)
    assert jeffries_matusita(first, first) == 0


def refined(land, **options):
    api.refine_landcover(land.map, land.before, land.folder / "a.tif", api.RefineOptions(**options))
    return read(land.folder / "a.tif")


def test_rules_remove_wrong_labels_and_spare_clean_classes(land):
    found = refined(land)
    assert not found[MISLABELLED].any()
    assert all((found[layout() == code] == code).mean() > 0.85 for code in SPECTRA)
    assert (found[layout() == BARE] == BARE).all()


def test_steep_or_lit_ground_is_not_cultivated(land):
    heights, lights = np.zeros((2, 200, 200), np.float32)
    heights[150:] = 20 * np.arange(50)[:, None]
    lights[:20] = 50
    dem, night = (
        RasterInput(str(write(land.folder / f"{n}.tif", v)))
        for n, v in enumerate((heights, lights))
    )
    crop = refined(land, dem=dem, night_lights=night)[:, :40] == CROP
    assert not crop[152:199, 1:].any()
    assert not crop[:20].any()
    assert crop[20:150].mean() > 0.9


def test_a_users_rules_replace_ours(land):
    (rules := land.folder / "rules.csv").write_text("Type;Feature;Expected\nCultivated;NDVI;High\n")
    assert (refined(land, rules=str(rules))[MISLABELLED] == FOREST).all()
    rules.write_text(
        "\ufeffMy rules\n\nTYPE;Feature;Expected\nForest;MNDWI;low\n;NDVI;high\n", "utf-8"
    )
    assert [rule.type for rule in load_rules(str(rules), NO_LEGEND)] == ["forest", "forest"]
    rules.write_text("type,feature,expected\nforest,evi,high\n")
    with pytest.raises(LandSiftError, match=r'Line 2 .* "evi"'):
        refined(land, rules=str(rules))


def test_a_confusable_subclass_goes_and_no_class_is_lost(land):
    pixels, old = image_of(layout(), 1), land.old.copy()
    pixels[:, :, 160:] = 5000  # Saturated: its covariance is singular.
    old[199, 0] = 30  # A class of one pixel.
    image = ImageInput.of(write(land.folder / "image.tif", pixels))
    old_map = RasterInput(str(write(land.folder / "old.tif", old)))
    table = land.folder / "clusters.csv"
    api.filter_samples(old_map, image, land.folder / "a.tif", clusters=table)
    found = read(land.folder / "a.tif")
    assert not found[MISLABELLED].any()
    assert set(np.unique(found)) == {0, 30, *SPECTRA}
    with table.open(encoding="utf-8-sig") as file:
        fates = {(row["code"], row["fate"], row["nearest_class"]) for row in csv.DictReader(file)}
    assert ("20", "dropped: confused", "Class 60") in fates


@pytest.mark.parametrize("name", PUBLISHED_LEGENDS)
def test_each_built_in_legend_has_the_main_types(name):
    types = {entry.type for entry in load_legend(name).entries.values()}
    assert types - {"nodata"} == {
        "",
        "artificial",
        "cultivated",
        "forest",
        "grass",
        "water",
        "wetland",
    }


@pytest.mark.parametrize(
    "text",
    [
        "code,name,colour,type\n1,Forêt,#006400,forest\n",
        "\ufeffMy legend\r\n\r\nType;NAME;Color;Value\r\n;;;\r\n Forest ;Forêt;006400;1,0\r\n",
        'code\tname\tcolour\ttype\tnote\n1.0\t"Forêt"\tdarkgreen\tforest\tx\n',
    ],
)
def test_a_legend_reads_alike_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "mine.csv").write_text(text, "utf-8")
    assert load_legend(str(path)).entries == {1: Entry("Forêt", ("#006400",), "forest")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,Forest\n", "no header with the columns code and name"),
        (b"code,name\n1,a\n1,b\n", "Line 3 .* repeats the code 1"),
        (b"code,name\nten,a\n", 'Line 2 .* "ten"'),
        ("code,name\n1,Forêt\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_legend_is_named(tmp_path, content, message):
    (path := tmp_path / "mine.csv").write_bytes(content)
    with pytest.raises(LandSiftError, match=message):
        load_legend(str(path))
