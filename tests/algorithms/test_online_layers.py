import itertools
import threading

import numpy as np
import pytest
import rasterio
from affine import Affine
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsDataSourceUri,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
)

from landsift.tests.algorithms.tile_server import STEP, TileServer
from landsift.tests.helpers import aerial, write_raster
from landsift.tests.landscape import image_of, layout, read, write_named

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin")]
KEY = "made-up-key"
WIDTH, HEIGHT = 1280, 256


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("landsift.algorithms.block_fetcher.PAUSES", (0, 0, 0))
    timeout = QgsNetworkAccessManager.timeout()
    QgsNetworkAccessManager.setTimeout(2000)
    QgsApplication.messageLog().blockSignals(True)  # Failures must show without it.
    with TileServer() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
    QgsApplication.messageLog().blockSignals(False)
    QgsNetworkAccessManager.setTimeout(timeout)


def layer(server, kind, tmp_path):
    if kind == "cog":
        transform = Affine(STEP, 0, 0, 0, -STEP, 0)
        path = write_raster(
            tmp_path / "cog", aerial()[:, :512, :1400], transform, "EPSG:3857", "COG"
        )
        server.geotiff = path.read_bytes()
        return f"{server.address}/ortho.tif?key={KEY}"
    if kind == "xyz":
        uri = QgsDataSourceUri()
        uri.setParam("url", f"{server.address}/{{z}}/{{x}}/{{y}}.png?key={KEY}")
        return QgsRasterLayer(f"type=xyz&zmax=18&{bytes(uri.encodedUri()).decode()}", "xyz", "wms")
    if kind == "arcgis":
        source = f"format='PNG' layer='0' url='{server.address}/MapServer'"
        return QgsRasterLayer(source, "arcgis", "arcgismapserver")
    source = f"crs=EPSG:3857&format=image/png&layers=ortho&styles=&url={server.address}/wms"
    return QgsRasterLayer(f"{source}&username=me&password={KEY}", "map", "wms")


def build(source, tmp_path, **parameters):
    area = f"0,{WIDTH * STEP},{-HEIGHT * STEP},0 [EPSG:3857]"
    values = {"INPUT": [source], "AREA": area, "TILE_SIZE": 256, "OVERLAP": 0, "LEVELS": 1}
    output = str(tmp_path / "index" / "online.landsift")
    return processing.run("landsift:buildindex", {**values, "OUTPUT": output, **parameters})


def saved_pixels(tmp_path):
    [path] = (tmp_path / "index").rglob("*.tif")
    with rasterio.open(path) as dataset:
        return dataset.read()[:, :HEIGHT, :WIDTH]


@pytest.mark.parametrize(("kind", "metres"), [("xyz", 0.5), ("wms", STEP), ("cog", None)])
def test_a_layer_is_indexed_in_its_place_and_its_key_stays_out(server, tmp_path, kind, metres):
    source = layer(server, kind, tmp_path)
    assert build(source, tmp_path, RESOLUTION=metres)["TILES"] >= 5
    pixels, wanted = saved_pixels(tmp_path), aerial()[:, :HEIGHT, :WIDTH]
    assert pixels[3].all()
    # QGIS may place a pixel one off, so compare the means of squares.
    coarse = (
        part[:3, :224].reshape(3, 7, 32, -1, 32).mean(axis=(2, 4)) for part in (pixels, wanted)
    )
    assert np.abs(np.subtract(*coarse)).mean() < 1.5
    for file in (tmp_path / "index").rglob("*.*"):
        assert file.is_dir() or not any(
            s in file.read_bytes() for s in (KEY.encode(), b"127.0.0.1")
        )
    server.faults = itertools.repeat(500 if kind != "cog" else None)
    build(source, tmp_path, RESOLUTION=metres)


@pytest.mark.parametrize(
    ("kind", "faults"),
    [
        ("xyz", [500] * 30),
        ("xyz", ["stall", 429]),
        ("xyz", ["page", "junk"]),
        ("arcgis", [404, "page"]),
        ("arcgis", ["junk"]),
        ("wms", [503, "page", "stall"]),
    ],
)
def test_passing_faults_are_retried_and_leave_no_blank(server, tmp_path, kind, faults):
    source, server.faults = layer(server, kind, tmp_path), iter(faults)
    build(source, tmp_path, RESOLUTION=0.6)
    assert next(server.faults, "all met") == "all met"
    assert saved_pixels(tmp_path)[3].all()


@pytest.mark.parametrize("kind", ["xyz", "wms", "cog"])
def test_a_lasting_fault_builds_nothing_and_a_later_run_finishes(server, tmp_path, kind):
    source = layer(server, kind, tmp_path)
    if kind == "cog":
        source = QgsProject.instance().addMapLayer(QgsRasterLayer(f"/vsicurl/{source}"))
    server.faults = itertools.repeat(500)
    with pytest.raises(QgsProcessingException, match="could not be fetched") as failure:
        build(source, tmp_path, RESOLUTION=0.6)
    assert KEY not in str(failure.value)
    assert not (tmp_path / "index" / "online.landsift").exists()
    server.faults = iter(())
    build(source, tmp_path, RESOLUTION=0.6)
    assert saved_pixels(tmp_path)[3].all()


@pytest.mark.parametrize("answer", ["empty", 204, "moved"])
def test_an_empty_or_moved_tile_is_no_failure(server, tmp_path, answer):
    server.fault_at = {f"/18/{2**17 + 1}/{2**17}.png": answer}
    build(layer(server, "xyz", tmp_path), tmp_path, RESOLUTION=0.6)
    assert not server.fault_at
    seen = saved_pixels(tmp_path)[3].astype(bool).reshape(HEIGHT, -1, 256).mean(axis=(0, 2))
    assert seen == pytest.approx([1, int(answer == "moved"), 1, 1, 1], abs=0.02)
    assert len(server.requests) == len(set(server.requests))


def test_the_log_tells_of_a_provider_whose_requests_are_not_heard(server, tmp_path, monkeypatch):
    monkeypatch.setattr("landsift.algorithms.request_watcher._HEADER_IN_SOURCE", {})
    QgsApplication.messageLog().blockSignals(False)
    source, server.faults = layer(server, "xyz", tmp_path), iter([404])
    build(source, tmp_path, RESOLUTION=0.6)
    assert saved_pixels(tmp_path)[3].all()


def test_an_endless_or_huge_area_is_refused_before_any_request(server, tmp_path):
    for parameters, message in (
        ({}, "choose an area and a resolution"),
        ({"RESOLUTION": 0.6, "AREA": "0,1,0,1 [EPSG:4326]"}, "past the limit"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            build(layer(server, "xyz", tmp_path), tmp_path, **parameters)
    assert not server.requests


@pytest.mark.parametrize("kind", ["xyz", "cog"])
def test_a_scene_tool_takes_an_online_layer(server, tmp_path, kind):
    area = {"AREA": f"0,{WIDTH * STEP},{-HEIGHT * STEP},0 [EPSG:3857]", "RESOLUTION": STEP}
    values = {"INPUT": layer(server, kind, tmp_path), "TILE_SIZE": 128, "OUTPUT": "memory:"}
    tiles = processing.run("landsift:findanomalies", values | area)["OUTPUT"]
    assert tiles.extent().width() == pytest.approx(WIDTH * STEP, rel=0.01)


def test_a_remote_stack_keeps_its_values_and_band_names(server, tmp_path):
    pixels, names = image_of(layout(), seed=1), ("B2", "B3", "B4", "B8", "B11", "B12")
    server.geotiff = write_named(tmp_path / "stack.tif", pixels, names).read_bytes()
    values = {"INPUT": [f"{server.address}/stack.tif?key={KEY}"], "OUTPUT": str(tmp_path / "a.tif")}
    prepared = processing.run("landsift:prepareimage", values)["OUTPUT"]
    assert read(prepared) == pytest.approx(pixels / 10_000, abs=1e-6)


def test_an_online_date_is_fetched_on_the_ground_of_the_local_one(server, tmp_path):
    transform = Affine(STEP, 0, 0, 0, -STEP, 0)
    local = write_raster(tmp_path / "a.tif", aerial()[:, :HEIGHT, :WIDTH], transform, "EPSG:3857")
    values = {"BEFORE": layer(server, "xyz", tmp_path), "AFTER": str(local)}
    change = processing.run("landsift:detectchange", values | {"OUTPUT": str(tmp_path / "c.tif")})
    codes = read(change["OUTPUT"])
    assert codes.shape == (HEIGHT, WIDTH)
    assert (codes != 255).mean() > 0.99
