"""Vector files, tables and open layers as outputs: replaced whole, and never an input."""

import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

import psutil
import pytest
import rasterio.shutil
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from landsift import api
from landsift.algorithms.destinations import replaced_file
from landsift.algorithms.landcover import points as reference_points
from landsift.tests.faults import EARLIER, contents, full_disk
from landsift.tests.helpers import write_raster
from landsift.tests.landscape import read

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree", "workers_without_bytecode"),
]


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson", "a.fgb", "a.csv"])
def test_a_full_disk_leaves_the_earlier_vector_file(inputs, tmp_path, name):
    values = inputs["samplereference"] | {"OUTPUT": str(tmp_path / name)}
    processing.run("landsift:samplereference", values | {"COUNT": 2})
    before = contents(tmp_path)
    with (
        full_disk(psutil.Process(), 100_000),
        pytest.raises(QgsProcessingException, match=f'{tmp_path / name}" cannot be written'),
    ):
        processing.run("landsift:samplereference", values)
    assert contents(tmp_path) == before


def test_the_earlier_vector_file_stays_in_place_while_the_next_is_written(
    inputs, tmp_path, monkeypatch
):
    """So it is still there if QGIS itself dies."""
    (path := tmp_path / "a.shp").write_bytes(EARLIER)
    seen, features = [], reference_points.point_features

    def watched(*arguments):
        yield from features(*arguments)
        seen.append(path.read_bytes())

    monkeypatch.setattr(reference_points, "point_features", watched)
    processing.run("landsift:samplereference", inputs["samplereference"] | {"OUTPUT": str(path)})
    assert (seen, QgsVectorLayer(str(path)).featureCount()) == ([EARLIER], 5000)


def test_a_cancel_among_the_points_leaves_the_earlier_ones(inputs, tmp_path, monkeypatch):
    (path := tmp_path / "a.gpkg").write_bytes(EARLIER)
    feedback, features = QgsProcessingFeedback(), reference_points.point_features

    def cancelled(*arguments):
        remaining = features(*arguments)
        yield from islice(remaining, 1000)
        feedback.cancel()
        yield from remaining

    monkeypatch.setattr(reference_points, "point_features", cancelled)
    values = inputs["samplereference"] | {"OUTPUT": str(path)}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        processing.run("landsift:samplereference", values, feedback=feedback)
    assert contents(tmp_path) == {"a.gpkg": EARLIER}


@pytest.mark.parametrize("name", ["points", "样点 v1.2"])
@pytest.mark.filterwarnings("ignore:.*saveStyleToDatabase")  # Its successor needs QGIS 3.44.
def test_a_table_of_a_geopackage_is_replaced_whole_or_not_at_all(inputs, tmp_path, name):
    file = tmp_path / "work.gpkg"

    def draw(table, count, run=processing.run):
        output = f"ogr:dbname='{file}' table=\"{table}\" (geom)"
        values = inputs["samplereference"] | {"OUTPUT": output, "COUNT": count}
        return run("landsift:samplereference", values)["OUTPUT"]

    def counts():
        with closing(sqlite3.connect(file)) as database:
            assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            tables = database.execute(
                "SELECT table_name, identifier FROM gpkg_contents WHERE data_type = 'features'"
            ).fetchall()
            count = 'SELECT COUNT(geom) FROM "{}"'.format
            return {title: database.execute(count(t)).fetchone()[0] for t, title in tables}

    draw("other", 1)
    shown = QgsProject.instance().addMapLayer(QgsVectorLayer(draw(name, 2)))
    shown.setOpacity(0.25)
    shown.saveStyleToDatabase("mine", "", True, "")
    with (
        full_disk(psutil.Process(), file.stat().st_size + 150_000),
        pytest.raises(QgsProcessingException, match="cannot be written"),
    ):
        draw(name, 1000)
    assert counts() == {"other": 5, name: 10}
    assert draw(name, 3) == f"{file}|layername={name}"
    assert counts() == {"other": 5, name: 15}
    assert len(list(shown.getFeatures())) == 15
    assert QgsVectorLayer(f"{file}|layername={name}").opacity() == 0.25
    loaded = draw("OTHER", 2, processing.runAndLoadResults)
    assert counts() == {"OTHER": 10, name: 15}
    assert loaded in [layer.source() for layer in QgsProject.instance().mapLayers().values()]


@pytest.mark.parametrize("place", ["'{}'", "'{}/a.gpkg'", "'{}/a.sqlite' table=\"b\""])
def test_no_other_database_is_moved_aside(tmp_path, place):
    tool = QgsApplication.processingRegistry().algorithmById("landsift:samplereference")
    values = {"OUTPUT": f"ogr:dbname={place.format(tmp_path)}"}
    assert not replaced_file(tool.parameterDefinition("OUTPUT"), values, QgsProcessingContext())


def test_open_layers_show_what_has_replaced_them(inputs, tmp_path):
    raster, points = str(tmp_path / "a.tif"), str(tmp_path / "a.gpkg")
    values = inputs["transfersamples"] | {"OUTPUT": raster, "POINTS": points, "COUNT": 2}
    write_raster(raster, read(values["SAMPLES"])[None] * 0 + 7)
    processing.run("landsift:samplereference", inputs["samplereference"] | {"OUTPUT": points})
    layers = QgsProject.instance().addMapLayers([QgsRasterLayer(raster), QgsVectorLayer(points)])
    assert len(list(layers[1].getFeatures())) == 5000
    processing.run("landsift:transfersamples", values)
    assert layers[0].dataProvider().bandStatistics(1).maximumValue == 90
    assert len(list(layers[1].getFeatures())) == QgsVectorLayer(points).featureCount() == 10


def test_no_output_overwrites_a_part_of_an_input(land, tmp_path):
    rasterio.shutil.copy(land.map.path, vrt := str(tmp_path / "a.vrt"), driver="VRT")
    with pytest.raises(api.LandSiftError, match="is an input"):
        api.filter_samples(api.RasterInput(vrt), land.before, Path(land.map.path))
    points = str(tmp_path / "a.shp")
    processing.run("landsift:samplereference", {"MAP": vrt, "OUTPUT": points})
    values = {"MAP": vrt, "REFERENCE": points, "REPORT": str(tmp_path / "a.dbf")}
    with pytest.raises(QgsProcessingException, match="is an input"):
        processing.run("landsift:assessaccuracy", values)


@pytest.mark.parametrize(
    "name", ["a", "a.json", "a.mif", "a.v2", "a.SHP", "a.sql", "a.gdb", "a.xlsx"]
)
def test_the_file_that_is_guarded_is_the_one_that_qgis_writes(inputs, tmp_path, name):
    tool = QgsApplication.processingRegistry().algorithmById("landsift:samplereference")
    values = inputs["samplereference"] | {"OUTPUT": str(tmp_path / name), "COUNT": 2}
    guarded = replaced_file(tool.parameterDefinition("OUTPUT"), values, QgsProcessingContext())
    for _ in range(2):
        written = processing.run(tool.id(), values)["OUTPUT"]
    assert written == str(guarded)


def test_a_table_may_join_its_input_but_not_replace_it(inputs, tmp_path):
    def search(output):
        values = {**inputs["searchsimilar"], "OUTPUT": output, "COUNT": 3}
        return processing.run("landsift:searchsimilar", values | examples)

    examples, file = {}, tmp_path / "work.gpkg"
    search(str(file))
    for source in (str(file), f"{file}|layername=work"):
        examples = {"EXAMPLES": source}
        for output in (f"ogr:dbname='{file}' table=\"Work\" (geom)", str(tmp_path / "work")):
            with pytest.raises(QgsProcessingException, match="is an input"):
                search(output)
    search(f"ogr:dbname='{file}' table=\"more\" (geom)")
    assert [QgsVectorLayer(f"{file}|layername={n}").featureCount() for n in ("work", "more")] == [
        3,
        3,
    ]
