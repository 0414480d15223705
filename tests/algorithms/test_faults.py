"""Every tool that writes, when things go wrong: earlier files stay whole, and nothing is left."""

import os
import resource
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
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
from landsift.algorithms import base
from landsift.algorithms.destinations import replaced_file
from landsift.algorithms.landcover import points as reference_points
from landsift.algorithms.sinks import write_sink
from landsift.tests import town, village
from landsift.tests.helpers import TREE, UTM, meadow, outline, write_raster
from landsift.tests.landscape import Landscape, read

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")]
EARLIER = b"an earlier result"
OUTPUTS = {
    "searchsimilar": {"HEATMAP": "a.tif", "OUTPUT": "a.gpkg"},
    "findobjects": {"MODEL": "a.safetensors", "OUTPUT": "a.gpkg"},
    "trainhash": {"OUTPUT": "a.safetensors"},
    "evaluateretrieval": {"REPORT": "a.html"},
    "prepareimage": {"OUTPUT": "a.tif"},
    "refinelandcover": {"OUTPUT": "a.tif", "THRESHOLDS": "a.csv"},
    "filtersamples": {"OUTPUT": "a.tif", "CLUSTERS": "a.csv"},
    "detectchange": {"OUTPUT": "a.tif", "MAGNITUDE": "b.tif"},
    "transfersamples": {"OUTPUT": "a.tif", "POINTS": "a.shp"},
    "classifypixels": {"OUTPUT": "a.tif", "CONFIDENCE": "b.tif"},
    "updatelandcover": {"OUTPUT": "a.tif", "REPORT": "a.html", "TRANSITIONS": "a.csv"},
    "assessaccuracy": {"REPORT": "a.html", "TABLE": "a.csv", "MATRIX": "b.csv"},
    "fewshotclassify": {"MODEL": "a.safetensors", "OUTPUT": "a.gpkg"},
    "fewshotsegment": {
        "OUTPUT": "a.tif",
        "POLYGONS": "a.gpkg",
        "AREAS": "a.csv",
        "CONFIDENCE": "b.tif",
        "MODEL": "a.safetensors",
    },
    "classifyfeatures": {"MODEL": "a.safetensors", "OUTPUT": "a.gpkg"},
    "findanomalies": {"HEATMAP": "a.tif", "OUTPUT": "a.geojson"},
    "classifyscenes": {"AREAS": "a.csv", "OUTPUT": "a.gpkg"},
    "reportimpact": {"REPORT": "a.html", "TABLE": "a.csv", "PDF": "a.pdf"},
    "trainfewshot": {"OUTPUT": "a.safetensors"},
    "trainlocalmodel": {"OUTPUT": "a.safetensors"},
    "aggregatemodels": {"OUTPUT": "a.safetensors", "REPORT": "a.html"},
    "simulatefederation": {"OUTPUT": "a.safetensors", "REPORT": "a.html"},
}
each_tool = pytest.mark.parametrize("tool", OUTPUTS)


@pytest.fixture(scope="module")
def inputs(site, burnt, chips, tmp_path_factory):
    land = Landscape(folder := tmp_path_factory.mktemp("inputs"))
    old, before, after = land.map.path, land.before.files[0].path, land.after.files[0].path
    api.detect_change(land.before, land.after, change := folder / "change.tif")
    api.train_local_model(api.Examples(folder=str(chips)), model := folder / "site.safetensors")
    houses = village.write_scene(tmp_path_factory.mktemp("village"))
    left, bottom, right, top = outline(TREE).bounds
    examples, scene = {"EXAMPLES_FOLDER": str(chips)}, {"INPUT": str(burnt), "TILE_SIZE": town.SIDE}
    return {
        "searchsimilar": {
            "INDEX": str(site / "meadow.landsift"),
            "EXTENT": f"{left},{right},{bottom},{top} [{UTM}]",
        },
        "findobjects": {
            "INPUT": houses.image.files[0].path,
            "EXAMPLES": village.write_layer(folder / "box.geojson", [village.footprint(0)]),
        },
        "trainhash": scene | examples,
        "evaluateretrieval": scene | examples | {"CODES": ["planes"]},
        "prepareimage": {"INPUT": [after]},
        "refinelandcover": {"MAP": old, "IMAGE": before},
        "filtersamples": {"MAP": old, "IMAGE": before},
        "detectchange": {"BEFORE": before, "AFTER": after},
        "transfersamples": {"SAMPLES": old, "CHANGE": str(change)},
        "classifypixels": {"SAMPLES": old, "IMAGE": after},
        "updatelandcover": {"MAP": old, "AFTER": after},
        "assessaccuracy": {"MAP": old, "REFERENCE": old},
        "samplereference": {"MAP": old, "COUNT": 1000},
        "fewshotclassify": scene | examples,
        "fewshotsegment": {"INPUT": after, "CLASSES": "water"},
        "classifyfeatures": {
            "INPUT": houses.image.files[0].path,
            "BEFORE": houses.before.files[0].path,
            "FEATURES": village.write_layer(folder / "houses.geojson"),
        },
        "findanomalies": scene,
        "classifyscenes": scene | {"MODEL": str(model)},
        "reportimpact": {"MAP": old, "INPUT": after},
        "trainfewshot": scene | examples | {"EPISODES": 1, "TEST_EPISODES": 1},
        "trainlocalmodel": scene | examples,
        "aggregatemodels": {"MODELS": [str(model)]},
        "simulatefederation": scene | examples | {"METHOD": "one_exchange", "CLIENTS": 2},
    }


@pytest.fixture
def run(tool, inputs, tmp_path):
    """Run the tool over earlier results."""
    paths = {name: tmp_path / file for name, file in OUTPUTS[tool].items()}
    for path in paths.values():
        path.write_bytes(EARLIER)
    values = inputs[tool] | {name: str(path) for name, path in paths.items()}
    return lambda feedback=None: processing.run(f"landsift:{tool}", values, feedback=feedback)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def full_disk(process, room=20):
    """Past `room` bytes of any file, a write fails."""
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        # Python would keep the bytecode that this cuts short, and fail on it in later runs.
        with mock.patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)


def test_no_tool_that_writes_is_left_out():
    tools = QgsApplication.processingRegistry().providerById("landsift").algorithms()
    writing = {t.name() for t in tools if t.destinationParameterDefinitions() and t.tags()}
    assert writing - set(OUTPUTS) == {"buildindex", "describeclasses", "samplereference"}


@each_tool
def test_a_full_disk_and_a_cancel_at_a_random_moment(tool, run, plugin, tmp_path):
    start = time.monotonic()
    run()  # Also fills the cache, so that the next runs write only their outputs.
    seconds, whole = time.monotonic() - start, contents(tmp_path)
    assert EARLIER not in whole.values()

    worker = [*plugin.engine._idle][-1]
    before = outdate(tmp_path)
    with (
        full_disk(psutil.Process(worker.pid)),
        pytest.raises(QgsProcessingException, match="cannot be written"),
    ):
        run()
    assert contents(tmp_path) == before

    feedback = QgsProcessingFeedback()
    (
        timer := threading.Timer(
            np.random.default_rng([*tool.encode()]).uniform(0, seconds / 4), feedback.cancel
        )
    ).start()
    with suppress(QgsProcessingException):
        run(feedback)
    timer.join()
    found = contents(tmp_path)
    assert set(whole) - {"a.tif.aux.xml"} <= set(found) <= set(whole)  # QGIS's statistics.
    assert all(now == EARLIER or len(now) > 0.9 * len(whole[name]) for name, now in found.items())


@pytest.mark.parametrize(
    ("tool", "output", "room"),
    [
        ("reportimpact", "PDF", 20_000),
        ("fewshotsegment", "POLYGONS", 20_000),
        ("findobjects", "OUTPUT", 20_000),
        ("classifyfeatures", "OUTPUT", 20_000),
        ("classifyfeatures", "OUTPUT", 20),
    ],
)
def test_a_full_disk_fails_what_qgis_itself_writes(tool, output, room, run, plugin, tmp_path):
    plugin.engine.jobs().check_outputs([], [])  # A worker started later would inherit the limit.
    with (
        full_disk(psutil.Process(), room),
        pytest.raises(QgsProcessingException, match="cannot be written"),
    ):
        run()
    assert (tmp_path / OUTPUTS[tool][output]).read_bytes() == EARLIER
    assert set(contents(tmp_path)) == set(OUTPUTS[tool].values())
    assert not QgsProject.instance().mapLayers()


@pytest.mark.parametrize("tool", ["findobjects", "classifyfeatures", "fewshotsegment"])
def test_a_cancel_while_qgis_writes_leaves_the_earlier_features(tool, run, tmp_path, monkeypatch):
    feedback = QgsProcessingFeedback()

    def cancelled(*arguments):
        feedback.cancel()
        return write_sink(*arguments)

    monkeypatch.setattr(base, "write_sink", cancelled)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(feedback)
    found = contents(tmp_path)
    assert (set(found), found["a.gpkg"]) == (set(OUTPUTS[tool].values()), EARLIER)


def outdate(folder):
    for file in folder.iterdir():
        file.write_bytes(EARLIER)
    return contents(folder)


@each_tool
def test_a_worker_killed_with_a_file_half_written(tool, run, tmp_path, monkeypatch):
    """The worker runs out of luck as it is about to rename its first output."""
    (startup := tmp_path.with_name(f"{tmp_path.name}-python")).write_text(
        _DYING.format(sys.executable, str(tmp_path))
    )
    startup.chmod(0o700)
    monkeypatch.setenv("LANDSIFT_PYTHON", str(startup))
    # The system's temporary folder also holds the scratch folders of any other LandSift.
    (temporary := tmp_path.with_name(f"{tmp_path.name}-temporary")).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    before, unused = contents(tmp_path), temporary.stat().st_mtime_ns
    with pytest.raises(QgsProcessingException, match="worker stopped unexpectedly"):
        run()
    assert contents(tmp_path) == before
    assert temporary.stat().st_mtime_ns != unused, "the worker's scratch folder was elsewhere"
    assert not list(temporary.glob("landsift-*"))
    assert not [p for p in psutil.Process().children() if str(startup) in p.cmdline()]


_DYING = """#!{} -I
import os, runpy, sys
def die(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith({!r}):
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
sys.argv = sys.argv[4:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@each_tool
def test_a_read_only_folder_is_refused_before_any_work(tool, run, plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin.engine, "_acquire", None)
    tmp_path.chmod(0o555)
    user = os.getuid()
    os.setreuid(user or 65534, -1)  # Root may write anywhere.
    try:
        with pytest.raises(QgsProcessingException, match="a folder that you may write to"):
            run()
    finally:
        os.setreuid(user, -1)
        tmp_path.chmod(0o700)


@each_tool
def test_an_input_under_another_name_is_no_output(tool, inputs, tmp_path):
    first = next(iter(inputs[tool].values()))
    given = Path(first[0] if isinstance(first, list) else first)
    before, values = given.read_bytes(), {n: str(tmp_path / f) for n, f in OUTPUTS[tool].items()}
    for path in map(Path, values.values()):
        path.hardlink_to(given)
        with pytest.raises(QgsProcessingException, match="is an input"):
            processing.run(f"landsift:{tool}", inputs[tool] | values)
        path.unlink()
    assert given.read_bytes() == before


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


def test_a_full_disk_leaves_the_index_and_the_update_resumes(plugin, own_site):
    index, second = (
        own_site / "meadow.landsift",
        write_raster(own_site / "b.tif", meadow()[::-1, :256]),
    )
    values = {"INDEX": str(index), "INPUT": [str(second)]}
    plugin.engine.jobs().prepare_search(index=index)
    worker, before = psutil.Process([*plugin.engine._idle][-1].pid), index.read_bytes()
    for room in (20, 150_000):
        with (
            full_disk(worker, room),
            pytest.raises(QgsProcessingException, match="cannot be written"),
        ):
            processing.run("landsift:updateindex", values)
        assert index.read_bytes() == before
    assert processing.run("landsift:updateindex", values)["TILES"] == 157
    assert len(list((own_site / "meadow.landsift.data").iterdir())) == 2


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
