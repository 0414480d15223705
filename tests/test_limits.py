"""Input past a limit is refused at once, and a stranger's index reaches no network."""

import csv
import json
import ntpath
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qgis import processing
from qgis.core import QgsExpression, QgsExpressionContext, QgsProject

from landsift import api
from landsift.engine.client import Engine
from landsift.models.encoders.base import TUNED
from landsift.models.encoders.identity import identify
from landsift.models.model_file import Header, write_model
from landsift.tests import town
from landsift.tests.algorithms.tile_server import TileServer
from landsift.tests.helpers import FEW_TILES, TREE, meadow, region_of, write_raster

pytestmark = pytest.mark.slow
_CAPPED = """
import resource, sys
from pathlib import Path
from landsift.api import *
import psutil
room = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (room, room))
for call in sys.argv[1:]:
    try:
        eval(call)
    except LandSiftError as error:
        print(error)
"""


def empty_vrt(path, side, bands=1, place=""):
    listed = "".join(f'<VRTRasterBand dataType="UInt16" band="{n + 1}"/>' for n in range(bands))
    listed += place
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{listed}</VRTDataset>')


def test_each_limit_holds_with_half_a_gigabyte_to_spare(tmp_path):
    place = "<SRS>EPSG:32612</SRS><GeoTransform>528000,0.01,0,4979000,0,-0.01</GeoTransform>"
    empty_vrt(tmp_path / "vast.vrt", 9_000_000, place=place)
    empty_vrt(tmp_path / "large.vrt", 300_000)
    empty_vrt(tmp_path / "deep.vrt", 5000, bands=5000)
    write_raster(tmp_path / "image.tif", np.arange(1, 40_001, dtype="u2").reshape(1, 200, 200))
    for name, size in (("huge.landsift", 2 * 10**9), ("huge.csv", 10**9)):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, size)
    with (tmp_path / "header.safetensors").open("wb") as file:
        file.write((10**9).to_bytes(8, "little"))
        file.truncate(10**8)
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive, archive.open("w.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (10**9,)}
        )
    image, output = "SceneInput(RasterInput('image.tif'))", "Path('a.safetensors')"
    classes = "FewShotOptions(tuple(map(str, range(1001))), alpha=0)"
    picture = "ImageInput.of('image.tif')"
    point = "Region({'type': 'Point', 'coordinates': (528010, 4978990)}, 'EPSG:32612')"
    scene, tif, page = f"OutlineScene({picture})", "Path('a.tif')", "Path('a.html')"
    names = "OutlineOptions(tuple(map(str, range(128))))"
    marks = f"LabelledRegions(({point},) * 10_001, ('a',) * 10_001)"
    labelled = f"VectorInput('a', ({point},) * 251, tuple(map(str, range(251))))"
    vast = "ImageInput.of('vast.vrt')"
    calls = {
        f"segment_few_shot(OutlineScene({vast}), {tif})": "past the limit of 200,000,000,000",
        f"segment_few_shot(OutlineScene(ImageInput.of('deep.vrt')), {tif})": "over 64 bands",
        f"segment_few_shot({scene}, {tif}, options={names})": "127",
        f"segment_few_shot({scene}, {tif}, {marks})": "past the limit of 10,000",
        f"classify_features({scene}, [{point}] * 500_001)": "past the limit of 500,000",
        f"classify_features({scene}, [{point}], {marks})": "past the limit of 10,000",
        f"find_objects({picture}, [{point}] * 1001)": "at most 1,000",
        f"find_objects({picture}, [{point}], [{point}] * 1001)": "at most 1,000",
        f"find_objects({vast}, [{point}])": "past the limit of 20,000,000,000",
        f"report_impact(RasterInput('vast.vrt'), {page})": "past the limit",
        f"report_impact(RasterInput('image.tif'), {page})": "over 128 different values",
        f"report_impact(VectorClasses({labelled}), {page})": "250",
        "assess_accuracy(RasterInput('vast.vrt'), RasterInput('image.tif'))": "past the limit",
        "build_index(['vast.vrt'], Path('a.landsift'))": "past the limit of 20,000,000",
        "build_index(map(str, range(200_001)), Path('a.landsift'))": "from 1 to 200,000",
        "find_anomalies(SceneInput(RasterInput('large.vrt')))": "past the limit of 2,000,000",
        "draw_points(RasterInput('vast.vrt'), 5)": "past the limit of 200,000,000,000",
        "draw_points(RasterInput('image.tif'), 5)": "over 128 different values",
        "prepare_image(ImageInput.of('deep.vrt'), Path('a.tif'))": "over 64 bands",
        f"classify_few_shot({image}, options={classes})": "past the limit of 1,000",
        f"find_anomalies({image}, descriptions='huge.csv')": "too large for a table",
        "prepare_search(Path('huge.landsift'))": "past the limit of 1,000,000,000",
        f"classify_scenes({image}, Path('header.safetensors'))": "is not a model",
        f"aggregate_models([Path('bomb.npz')], {output})": "past the limit of 1,073,741,824",
        f"aggregate_models([Path('bomb.npz')] * 1001, {output})": "from 1 to 1,000",
    }
    command = [sys.executable, "-c", _CAPPED, *calls]
    messages = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert [m for m, wanted in zip(messages, calls.values(), strict=True) if wanted not in m] == []


@pytest.mark.parametrize("architecture", ["ViT-bigG-14", "vit_gigantic_patch14_224"])
def test_a_small_model_file_has_no_vast_network_built(architecture, burnt, tmp_path):
    encoder = replace(identify(api.EncoderOptions()), architecture=architecture)
    tensors = {"weight": np.ones((2, 768)), "bias": np.ones(2), f"{TUNED}proj": np.ones(2)}
    write_model(
        tmp_path / "a.safetensors", Header("classifier", encoder, ("a", "b"), (1, 1)), tensors
    )
    script = (
        "import sys, pathlib, pytest; from landsift.api import *\n"
        "with pytest.raises(LandSiftError, match='does not hold plain weights'):\n"
        "    classify_scenes(SceneInput(RasterInput(sys.argv[1])), pathlib.Path('a.safetensors'))\n"
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script, burnt], cwd=tmp_path)) < 2e6


@pytest.fixture
def server():
    with TileServer() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def vrt_of(source):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{n}"><SimpleSource><SourceFilename>{source}'
        f"</SourceFilename><SourceBand>{n}</SourceBand></SimpleSource></VRTRasterBand>"
        for n in (1, 2, 3)
    )
    place = "<SRS>EPSG:32612</SRS><GeoTransform>528000,0.5,0,4979000,0,-0.5</GeoTransform>"
    return f'<VRTDataset rasterXSize="768" rasterYSize="640">{place}{bands}</VRTDataset>'


def naming(index, path):
    manifest = json.loads(index.read_bytes())
    source = manifest["contents"]["sources"][0]
    source.update(relative_path=str(path), files=[])
    source["scene"]["path"] = str(path)
    index.write_text(json.dumps(manifest))
    return index


def test_a_strangers_index_fetches_nothing(own_site, server, monkeypatch):
    address = f"/vsicurl/{server.address}/a.tif?key=1"
    disguised = address.replace("/", "&#47;")
    (own_site / "inner.tif").write_text(vrt_of(disguised))
    (own_site / "outer.vrt").write_text(
        vrt_of("inner.tif").replace("<SourceFilename>", "<SourceFilename relativeToVRT='1'>")
    )
    with zipfile.ZipFile(own_site / "a.zip", "w") as archive:
        archive.write(own_site / "inner.tif", "inner.tif")
    (own_site / "cdata.vrt").write_text(vrt_of(f"<![CDATA[{address}]]>"))
    (own_site / "service.png").write_text(
        f"<GDAL_WMTS><GetCapabilitiesUrl>{server.address}</GetCapabilitiesUrl></GDAL_WMTS>"
    )
    files = [own_site / name for name in ("inner.tif", "outer.vrt", "cdata.vrt", "service.png")]
    files.append(f"/vsizip/{own_site}/a.zip/inner.tif")
    for path in (
        address,
        vrt_of(disguised),
        f"WMS:{server.address[7:]}",
        f"/vsizip/{address}",
        *files,
    ):
        with pytest.raises(api.LandSiftError, match="may reach the network; to allow that"):
            api.render_thumbnails(naming(own_site / "meadow.landsift", path), [0])
    assert not server.requests
    monkeypatch.setattr(os.path, "splitdrive", ntpath.splitdrive)
    with pytest.raises(api.LandSiftError, match="may reach the network"):
        api.prepare_search(naming(own_site / "meadow.landsift", r"\\server\share\a.tif"))


def test_indexing_a_vrt_of_addresses_allows_it_on_this_machine(server, tmp_path, monkeypatch):
    server.geotiff = write_raster(tmp_path / "a.tif", meadow()).read_bytes()
    (vrt := tmp_path / "web.vrt").write_text(vrt_of(f"/vsicurl/{server.address}/a.tif?key=1"))
    index, query, notes = tmp_path / "a.landsift", api.Query((region_of(TREE),)), []
    # In a worker, since rasterio can hold the interpreter's lock while this server must answer.
    engine = Engine(lambda: Path(sys.executable))
    engine.jobs().build_index(rasters=[vrt], output=index, options=FEW_TILES)
    assert engine.jobs().search_similar(index=index, query=query).hits
    monkeypatch.setenv("LANDSIFT_CACHE", str(tmp_path / "another machine"))
    with pytest.raises(api.LandSiftError, match="may reach the network"):
        engine.jobs().search_similar(index=index, query=query)
    engine.jobs(lambda _, note: notes.append(note)).update_index(index=index, add=[vrt])
    assert "The index is up to date" in notes
    assert engine.jobs().search_similar(index=index, query=query).hits
    engine.close()


@pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")
def test_class_names_stay_text(burnt, chips, tmp_path):
    names = {
        "Meadow": "=1+1",
        "forest": "<img src=x>",
        "water": "[% 6 * 7 %]",
        "snow": 'it\'s "草地"',
    }
    for old, new in names.items():
        shutil.copytree(chips / old, tmp_path / "chips" / new)
    values = {
        "INPUT": str(burnt),
        "TILE_SIZE": town.SIDE,
        "EXAMPLES_FOLDER": str(tmp_path / "chips"),
    }
    tables = {"OUTPUT": str(tmp_path / "tiles.csv"), "AREAS": str(tmp_path / "areas.csv")}
    processing.run("landsift:fewshotclassify", values | tables)
    for table in tables.values():
        cells = {
            cell for row in csv.reader(Path(table).read_text("utf-8").splitlines()) for cell in row
        }
        assert ("'=1+1" in cells, "=1+1" in cells) == (True, False)

    processing.runAndLoadResults(
        "landsift:fewshotclassify", values | {"OUTPUT": "TEMPORARY_OUTPUT"}
    )
    [layer] = QgsProject.instance().mapLayersByName("Classified tiles")
    categories = layer.renderer().categories()
    assert set(names.values()) <= {category.value() for category in categories}
    for label in (category.label() for category in categories):
        assert QgsExpression.replaceExpressionText(label, QgsExpressionContext()) == label

    report = {"REPORT": str(tmp_path / "a.html"), "METHOD": "central", "CLIENTS": 2}
    processing.run("landsift:simulatefederation", values | report)
    page = Path(report["REPORT"]).read_text("utf-8")
    assert ("&lt;img src=x&gt;" in page, "<img src=x>" in page) == (True, False)
