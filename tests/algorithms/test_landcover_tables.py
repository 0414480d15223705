import csv
from pathlib import Path

import pytest
from qgis import processing
from qgis.core import QgsProcessingException, QgsVectorLayer, edit

from landsift.tests.helpers import UTM, outline
from landsift.tests.landscape import THIRTY_METRES, Landscape, layout, read, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin", "qgis_new_project")]
STORED = Path(__file__).with_name("format_1") / "points.csv"


def rows_of(path):
    with open(path, encoding="utf-8-sig") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def test_an_update_gives_its_changes_as_polygons_and_its_totals_as_a_table(land):
    files = {"OUTPUT": "a.tif", "CHANGES": "a.shp", "AREAS": "a.csv", "ALIGNED": "b.tif"}
    images = {"BEFORE": land.before.files[0].path, "AFTER": land.after.files[0].path}
    paths = {name: str(land.folder / file) for name, file in files.items()}
    found = processing.run("landsift:updatelandcover", {"MAP": land.map.path, **images, **paths})
    changes = QgsVectorLayer(found["CHANGES"])
    assert changes.crs().authid() == UTM
    assert sum(each.geometry().area() for each in changes.getFeatures()) == 900 * (
        (read(found["OUTPUT"]) != land.old).sum()
    )
    felled, mended = (
        max(changes.getFeatures(f'"to" = {to}'), key=lambda patch: patch["area_ha"])
        for to in (80, 60)
    )
    assert (felled["from"], felled["from_name"], felled["status"]) == (20, "Forest", "Changed")
    assert (mended["status"], mended["confidence"] > 0.9) == ("Corrected", True)
    assert felled["area_ha"] == pytest.approx(27, rel=0.1)
    centre = outline((50, 10, 20, 15), THIRTY_METRES).centroid.coords[0]
    assert tuple(felled.geometry().centroid().asPoint()) == pytest.approx(centre, abs=30)
    forest, hectares = rows_of(found["AREAS"])["Forest"], felled["area_ha"] + mended["area_ha"]
    assert float(forest["lost_km2"]) == pytest.approx(hectares / 100, abs=0.01)
    assert (read(found["ALIGNED"]) == land.old).all()


def label(path):
    """Say that the maps are right, and return the number of points."""
    with edit(points := QgsVectorLayer(path)):
        for point in points.getFeatures():
            before = 20 if point["stratum"] == "Changed" else point["class"]
            point["reference"], point["ref_before"] = point["class"], before
            points.updateFeature(point)
    return points.featureCount()


@pytest.mark.parametrize("name", ["points.shp", "points.csv"])
def test_labelled_points_give_the_changed_area_and_the_tables(land, name):
    maps = {"MAP": land.truth, "OLD_MAP": layout()}
    maps = {key: str(write(land.folder / f"{key}.tif", codes)) for key, codes in maps.items()}
    wanted = {"COUNT": 20, "MARGIN": 6, "OUTPUT": str(land.folder / name)}
    drawn = processing.run("landsift:samplereference", maps | wanted)
    assert 171 + 20 <= label(drawn["OUTPUT"]) == drawn["SAMPLE_SIZE"] < 200
    if (path := land.folder / name).suffix == ".csv":
        path.write_text(f"Checked in May\n\n{path.read_text()}")
    tables = dict.fromkeys(("TABLE", "MATRIX", "AREA_MATRIX", "CHANGE_AREAS"), "TEMPORARY_OUTPUT")
    given = maps | tables | {"REFERENCE": drawn["OUTPUT"]}
    found = processing.run("landsift:assessaccuracy", given)
    assert found["CHANGED_KM2"] == pytest.approx(0.27, rel=0.01)
    assert rows_of(found["TABLE"])["Whole map"]["overall"] == "1"
    assert rows_of(found["MATRIX"])["Total"]["Total"] == str(drawn["SAMPLE_SIZE"])
    assert float(rows_of(found["AREA_MATRIX"])["Class 80"]["Total"]) == pytest.approx(7.47, 0.01)
    assert rows_of(found["CHANGE_AREAS"])["20"]["to"] == "80"
    with pytest.raises(QgsProcessingException, match='no field "then"'):
        processing.run("landsift:assessaccuracy", given | {"BEFORE_FIELD": "then"})


@pytest.fixture
def assess(tmp_path):
    """Assess a map with the stored points, after one change to their text."""
    mapped = str(write(tmp_path / "map.tif", Landscape(tmp_path).truth))

    def run(old="", new="", **values):
        (points := tmp_path / "points.csv").write_text(STORED.read_text().replace(old, new))
        given = {"MAP": mapped, "REFERENCE": str(points)}
        return processing.run("landsift:assessaccuracy", given | values)

    return run


def test_stored_points_give_the_changed_area_also_from_a_field_of_another_name(assess):
    assert assess()["CHANGED_KM2"] == pytest.approx(0.27, rel=0.01)
    renamed = assess("ref_before", "in 2010", BEFORE_FIELD="in 2010")
    assert renamed["CHANGED_KM2"] == pytest.approx(0.27, rel=0.01)


@pytest.mark.parametrize("field", ["ref_before", "stratum", "strat_km2"])
def test_a_renamed_field_of_drawn_points_is_missed(assess, field):
    with pytest.raises(QgsProcessingException, match=f'no field "{field}"'):
        assess(field, "mine")
