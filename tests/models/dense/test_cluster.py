"""Outlines, features and objects on real Dask processes."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import shapely
from distributed import Client
from qgis import processing
from qgis.core import QgsProcessingException

from landsift import api
from landsift.cache import clear_caches
from landsift.devtools.services import DaskCluster, free_port
from landsift.models.dense.features import DenseFeatures
from landsift.models.objects.proposals import Proposer
from landsift.tests import depot, landscape, village
from landsift.tests.clusters import late_start_and_lost_worker
from landsift.tests.helpers import aerial, meadow, outline, write_raster

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _small_tasks(monkeypatch):
    monkeypatch.setattr("landsift.models.dense.cluster._WINDOWS_PER_TASK", 2)


@pytest.fixture(autouse=True)
def forget(monkeypatch, tmp_path_factory):
    """Start with an empty cache; a call gives another."""

    def empty():
        clear_caches()
        monkeypatch.setenv("LANDSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))

    empty()
    return empty


@pytest.fixture
def encoded_here(monkeypatch):
    corners, encode = [], DenseFeatures._encode
    monkeypatch.setattr(DenseFeatures, "_encode", lambda *a: corners.append(a[1:]) or encode(*a))
    return corners


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A scene of twelve windows, options with a model of it, and that model's local confidence."""
    folder = tmp_path_factory.mktemp("taught")
    scene = api.OutlineScene(api.ImageInput.of(write_raster(folder / "a.tif", meadow())))
    points = village.regions(outline((x, y, 1, 1)).centroid for x, y in ((90, 300), (700, 600)))
    examples, model = api.LabelledRegions(tuple(points), ("a", "b")), folder / "a.safetensors"
    api.segment_few_shot(scene, folder / "b.tif", examples, outputs=api.OutlineOutputs(model=model))
    options = api.OutlineOptions(saved_model=str(model))
    return scene, options, confidence(folder, scene, options)


def confidence(folder, scene, options, scheduler=None, progress=lambda *_: None):
    outputs = api.OutlineOutputs(confidence=folder / "sure.tif")
    options = replace(options, scheduler=scheduler)
    api.segment_few_shot(
        scene, folder / "map.tif", options=options, outputs=outputs, progress=progress
    )
    return landscape.read(outputs.confidence)


def test_a_late_scheduler_and_a_killed_worker_give_the_local_outlines(
    tls, taught, encoded_here, tmp_path
):
    scene, options, local = taught
    with DaskCluster(tmp_path, "tls") as cluster:
        progress = late_start_and_lost_worker(cluster, until=0.5)
        found = confidence(tmp_path, scene, options, cluster.address, progress)
    assert (len(cluster.workers), encoded_here) == (2, [])
    np.testing.assert_array_equal(found, local)


def test_a_cancel_frees_the_cluster_and_the_job_resumes_here(
    cluster, taught, encoded_here, tmp_path
):
    def progress(fraction, note=""):
        if fraction == 4 / 12:
            raise api.Cancelled

    scene, options, local = taught
    with pytest.raises(api.Cancelled):
        confidence(tmp_path, scene, options, cluster.address, progress)
    with Client(cluster.address) as client:
        assert not any(client.processing().values())
    assert not list(tmp_path.iterdir())
    np.testing.assert_array_equal(confidence(tmp_path, scene, options), local)
    assert len(encoded_here) == 8


def test_features_are_the_local_ones_from_the_ground_under_them(
    cluster, encoded_here, forget, tmp_path
):
    ground = aerial()[:, :900, :900]
    dates = {"after": np.roll(ground, 9, axis=2), "before": ground}
    paths = (write_raster(tmp_path / f"{name}.tif", pixels) for name, pixels in dates.items())
    scene = api.OutlineScene(*map(api.ImageInput.of, paths))
    # Across the windows' borders, which the later date's offset moves them over.
    houses = village.regions(outline((left, 60, 24, 24)) for left in range(150, 480, 11))
    local, notes = api.classify_features(scene, houses), []
    forget()
    encoded_here.clear()
    options = api.FeatureOptions(scheduler=cluster.address)
    found = api.classify_features(
        scene, houses, options=options, progress=lambda _, note="": notes.append(note)
    )
    assert (found.changes, found.labels, encoded_here) == (local.changes, local.labels, [])
    assert f'Encoding 3 of 3 windows of "before.tif" on the cluster at {cluster.address}' in notes


def test_objects_are_the_local_ones(cluster, forget, tmp_path, monkeypatch):
    image = depot.write(tmp_path / "a.tif")
    local = api.find_objects(image, depot.boxes())
    forget()
    monkeypatch.setattr("landsift.models.objects.cluster._BLOCKS_PER_TASK", 1)
    monkeypatch.setattr(Proposer, "in_block", lambda *_: pytest.fail("proposed here"))
    options = api.ObjectOptions(scheduler=cluster.address)
    assert api.find_objects(image, depot.boxes(), options=options) == local


@pytest.mark.parametrize("other", [None, meadow()[::-1]])
def test_a_worker_without_the_same_file_is_named(cluster, taught, tmp_path, other):
    image = write_raster(tmp_path / "a.tif", meadow())

    def progress(fraction, note=""):
        if note.startswith("Encoding"):
            image.unlink() if other is None else write_raster(image, other)

    scene = api.OutlineScene(api.ImageInput.of(image))
    with pytest.raises(api.LandSiftError, match=r'The worker tls://.* lacks ".*a.tif", or has'):
        confidence(tmp_path, scene, taught[1], cluster.address, progress)


def test_a_missing_scheduler_is_named_only_if_there_is_work_for_it(taught, tmp_path, monkeypatch):
    monkeypatch.setattr("landsift.models.cluster.SCHEDULER_SECONDS", 0)
    (scene, options, _), address, notes = taught, f"127.0.0.1:{free_port()}", []
    with pytest.raises(api.LandSiftError, match="No Dask scheduler answered at 127"):
        confidence(tmp_path, scene, options, address)
    assert not list(tmp_path.iterdir())
    confidence(tmp_path, scene, options)
    confidence(tmp_path, scene, options, address, lambda _, note="": notes.append(note))
    assert 'The cluster is not needed: "a.tif" is encoded already' in notes


@pytest.mark.parametrize("tool", ["fewshotsegment", "classifyfeatures", "findobjects"])
def test_each_tool_passes_its_scheduler_on(plugin, taught, tool, tmp_path):
    village.write_scene(tmp_path)
    boxes = shapely.envelope([village.footprint(number) for number in (3, 4)])
    houses = village.write_layer(tmp_path / "houses.geojson", boxes)
    values = {
        "fewshotsegment": {
            "INPUT": taught[0].image.files[0].path,
            "SAVED_MODEL": taught[1].saved_model,
        },
        "classifyfeatures": {"BEFORE": str(tmp_path / "before.tif"), "FEATURES": houses},
        "findobjects": {"EXAMPLES": houses},
    }[tool]
    given = {"INPUT": str(tmp_path / "after.tif"), "OUTPUT": "TEMPORARY_OUTPUT", **values}
    with pytest.raises(QgsProcessingException, match="is not a Dask address"):
        processing.run(f"landsift:{tool}", given | {"SCHEDULER": "http://127.0.0.1:1"})


def test_the_jobs_load_nothing_of_dask_unasked():
    jobs = "build_index, classify_features, find_objects, segment_few_shot"
    code = f"import sys; from landsift.api import {jobs}; sys.exit('distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
