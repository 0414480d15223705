"""Builds on real Dask processes, over TLS as the manual sets it up."""

import numpy as np
import pytest
import rasterio
from distributed import Client
from qgis import processing

from landsift.api import (
    Cancelled,
    EncoderOptions,
    GridOptions,
    IndexOptions,
    LandSiftError,
    build_index,
    update_index,
)
from landsift.devtools.services import DaskCluster, free_port, kill
from landsift.models.encoders import loading
from landsift.models.index.store import open_index
from landsift.tests.clusters import late_start_and_lost_worker
from landsift.tests.helpers import FEW_TILES, TWO_LEVELS, meadow, write_raster

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr("landsift.models.index.cluster._BLOCK_TILES", 16)


def on(cluster, options=TWO_LEVELS):
    return IndexOptions(options.grid, options.encoder, scheduler=cluster.address)


def assert_equal(first, second):
    one, other = open_index(first), open_index(second)
    numbers = np.arange(len(one))
    assert one.contents.recipe == other.contents.recipe
    assert (one.tiles(numbers) == other.tiles(numbers)).all()
    assert (one.embeddings(numbers) == other.embeddings(numbers)).all()


def test_a_late_scheduler_and_a_killed_worker_give_the_local_index(tls, site, index, tmp_path):
    with DaskCluster(tmp_path, "tls") as cluster:
        progress = late_start_and_lost_worker(cluster, until=1)
        build_index([site / "meadow.tif"], output := tmp_path / "a.landsift", on(cluster), progress)
    assert len(cluster.workers) == 2
    assert_equal(output, index)


def test_a_cancel_frees_the_cluster_and_the_build_resumes_here(cluster, site, index, tmp_path):
    def progress(fraction, note=""):
        if 0.2 < fraction < 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        build_index([site / "meadow.tif"], output := tmp_path / "a.landsift", on(cluster), progress)
    with Client(cluster.address) as client:
        assert not any(client.processing().values())
    notes = []
    build_index([site / "meadow.tif"], output, TWO_LEVELS, lambda _, note="": notes.append(note))
    assert "Resuming after 32 tiles" in "".join(notes)
    assert_equal(output, index)


def test_the_tool_and_an_update_share_one_loaded_encoder(plugin, cluster, site, tmp_path):
    output, second = tmp_path / "a.landsift", write_raster(tmp_path / "b.tif", meadow()[::-1])
    values = {"INPUT": [str(site / "meadow.tif")], "TILE_SIZE": 256, "OVERLAP": 0, "LEVELS": 1}
    values |= {"SCHEDULER": cluster.address, "OUTPUT": str(output)}
    assert processing.run("landsift:buildindex", values)["TILES"] == 9
    assert update_index(output, [second], scheduler=cluster.address).tiles == 18
    with Client(cluster.address) as client:
        assert [*client.run(lambda: loading._load.cache_info().misses).values()] == [1]


def test_the_fast_preset_equals_the_local_one(cluster, site, tmp_path):
    options = IndexOptions(GridOptions(64, 0, 1), EncoderOptions("fast"))
    build_index([site / "meadow.tif"], there := tmp_path / "a.landsift", on(cluster, options))
    build_index([site / "meadow.tif"], here := tmp_path / "b.landsift", options)
    vectors = (open_index(path).embeddings(np.arange(120)) for path in (there, here))
    assert np.allclose(*vectors, atol=2e-3)


def test_a_mask_beside_the_image_is_not_taken_for_a_change(cluster, tmp_path):
    image = write_raster(tmp_path / "a.tif", meadow())
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(image, "r+") as dataset:
        dataset.write_mask(True)
    assert (tmp_path / "a.tif.msk").exists()
    assert build_index([image], tmp_path / "a.landsift", on(cluster, FEW_TILES)).tiles == 9


@pytest.mark.parametrize("other", [None, meadow()[::-1]])
def test_a_worker_without_the_same_file_is_named(cluster, tmp_path, other):
    image = write_raster(tmp_path / "a.tif", meadow())

    def progress(fraction, note=""):
        if note.startswith("Encoding"):
            image.unlink() if other is None else write_raster(image, other)

    with pytest.raises(LandSiftError, match=r'The worker tls://.* lacks ".*a.tif", or has another'):
        build_index([image], tmp_path / "a.landsift", on(cluster, FEW_TILES), progress)


def test_a_missing_or_empty_cluster_is_named(site, tmp_path, monkeypatch):
    def build(address, progress=lambda *_: None):
        options = IndexOptions(FEW_TILES.grid, scheduler=address)
        build_index([site / "meadow.tif"], tmp_path / "a.landsift", options, progress)

    with pytest.raises(LandSiftError, match="is not a Dask address"):
        build("http://127.0.0.1:1")
    with monkeypatch.context() as patch:
        patch.setattr("landsift.models.cluster.SCHEDULER_SECONDS", 0)
        with pytest.raises(LandSiftError, match="No Dask scheduler answered at 127"):
            build(f"127.0.0.1:{free_port()}")
    with DaskCluster(tmp_path) as cluster:
        scheduler = cluster.start_scheduler()
        with monkeypatch.context() as patch:
            patch.setattr("landsift.models.cluster.WORKER_SECONDS", 0)
            with pytest.raises(LandSiftError, match="has had no worker"):
                build(cluster.address)
        with pytest.raises(LandSiftError, match="has gone; start it"):
            build(cluster.address, lambda _, note="": "for workers" in note and kill(scheduler))
    assert not list(tmp_path.glob("a.landsift*"))
