"""Every tool that writes, when things go wrong: earlier files stay whole, and nothing is left."""

import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
)

from landsift.algorithms import base
from landsift.algorithms.sinks import write_sink
from landsift.tests.faults import EARLIER, contents, full_disk
from landsift.tests.helpers import meadow, write_raster

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree", "workers_without_bytecode"),
]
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


@pytest.fixture
def run(tool, inputs, tmp_path):
    """Run the tool over earlier results."""
    paths = {name: tmp_path / file for name, file in OUTPUTS[tool].items()}
    for path in paths.values():
        path.write_bytes(EARLIER)
    values = inputs[tool] | {name: str(path) for name, path in paths.items()}
    return lambda feedback=None: processing.run(f"landsift:{tool}", values, feedback=feedback)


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
