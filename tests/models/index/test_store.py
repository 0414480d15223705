import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from osgeo import gdal

from landsift.api import (
    EncoderOptions,
    GridOptions,
    IndexOptions,
    LandSiftError,
    Query,
    RasterInput,
    Region,
    build_index,
    search_similar,
)
from landsift.imagery.fingerprint import Fingerprint
from landsift.models.index import store
from landsift.models.index.shard import TILE
from landsift.models.index.store import open_index, write_index
from landsift.models.vectors import unit
from landsift.tests.helpers import FEW_TILES, TREE, meadow, region_of, write_raster


class Batches:
    def __init__(self, vectors):
        self.vectors, self.tiles = vectors.astype(np.float16), np.zeros(len(vectors), TILE)
        self.tiles["top"], self.tiles["left"] = np.divmod(np.arange(len(vectors)), 500)
        self.tiles[["width", "height"]] = 9, 9

    def __len__(self):
        return len(self.vectors)

    def __iter__(self):
        for start in range(0, len(self), 777):
            yield self.tiles[start : start + 777], self.vectors[start : start + 777]


@pytest.fixture
def many(own_site, monkeypatch):
    """60,000 vectors in several shards, too many for the search to skip its Hamming scan."""
    random, path = np.random.default_rng(0), own_site / "meadow.landsift"
    vectors = unit(random.normal(size=(60_000, 40)) @ random.normal(size=(40, 192)) + 5)
    monkeypatch.setattr(store, "SHARD_ROWS", 25_000)
    write_index(path, open_index(path).contents, Batches(vectors))
    return open_index(path), vectors.astype(np.float32)


def test_shards_give_back_tiles_and_uncentred_vectors_in_the_order_asked(many):
    index, vectors = many
    numbers = np.array([59_999, 0, 25_000, 24_999, 0])
    assert len(index.shards) == 3
    assert index.tiles(numbers)[["top", "left"]].tolist() == [divmod(n, 500) for n in numbers]
    assert np.allclose(index.embeddings(numbers), vectors[numbers], atol=2e-3)


def test_the_hashed_search_recalls_the_exact_one(many):
    index, vectors = many
    directions = index.centred(vectors)
    for query in directions[::6000]:
        numbers, cosines = index.nearest(query, 100)
        assert np.isin(np.argsort(-(directions @ query))[:100], numbers).mean() >= 0.95
        assert np.allclose(cosines, directions[numbers] @ query, atol=5e-3)


def test_the_hashed_search_keeps_to_an_area(many):
    index, vectors = many
    among = np.arange(10_000, 55_000, 2)
    directions = index.centred(vectors)
    numbers, _ = index.nearest(directions[0], 100, among)
    assert np.isin(numbers, among).all()
    exact = among[np.argsort(-(directions[among] @ directions[0]))[:100]]
    assert np.isin(exact, numbers).mean() >= 0.95


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [Path.unlink, flip_a_byte, lambda path: os.truncate(path, 99)])
@pytest.mark.parametrize("pattern", ["*.shard", "*.hash"])
def test_a_damaged_data_file_is_noticed_even_by_a_warm_process(own_site, harm, pattern):
    open_index(own_site / "meadow.landsift")
    harm(next((own_site / "meadow.landsift.data").glob(pattern)))
    with pytest.raises(LandSiftError, match=r"is damaged .*; build it again"):
        open_index(own_site / "meadow.landsift")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer format 3; update LandSift"),
        ({"shards": []}, "is damaged"),
        ({"dimensions": 512}, "is damaged"),
        (
            {"hash": {"name": "../meadow.tif", "rows": 1, "digest": ""}},
            "description cannot be read",
        ),
    ],
)
def test_an_altered_manifest_is_refused(own_site, change, message):
    path = own_site / "meadow.landsift"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(LandSiftError, match=message):
        open_index(path)


def test_what_is_no_index_is_named(own_site):
    shutil.copy(own_site / "meadow.landsift", own_site / "alone.landsift")
    (own_site / "cut.landsift").write_text('{"format": "landsift-in')
    for name, message in (
        ("meadow.tif", "is not an index"),
        ("gone.landsift", "cannot be opened"),
        ("alone.landsift", "lacks its folder"),
        ("cut.landsift", "is damaged"),
    ):
        with pytest.raises(LandSiftError, match=message):
            open_index(own_site / name)


def test_one_changed_pixel_is_noticed(own_site):
    open_index(own_site / "meadow.landsift")
    with rasterio.open(own_site / "meadow.tif", "r+") as dataset:
        dataset.write(np.zeros((3, 1, 1), "uint8"), window=((300, 301), (300, 301)))
    with pytest.raises(LandSiftError, match=r"meadow.tif.* has changed since it was indexed"):
        open_index(own_site / "meadow.landsift")


def test_a_new_mask_is_noticed(own_site):
    with rasterio.open(own_site / "meadow.tif", "r+") as dataset:
        dataset.write_mask(meadow()[0] > 99)
    with pytest.raises(LandSiftError, match="has changed since it was indexed"):
        open_index(own_site / "meadow.landsift")


def test_pyramids_change_no_pixel(own_site):
    with rasterio.open(own_site / "meadow.tif", "r+") as dataset:
        dataset.build_overviews([2, 4])
    assert len(open_index(own_site / "meadow.landsift")) == 119


def test_a_relative_name_in_a_container_works_from_any_folder(tmp_path, monkeypatch):
    write_raster(tmp_path / "a.gpkg", meadow(), raster_table="t")
    monkeypatch.chdir(tmp_path)
    build_index(["GPKG:a.gpkg:t"], index := tmp_path / "a.landsift", FEW_TILES)
    monkeypatch.chdir("/")
    assert search_similar(index, Query((region_of(TREE),))).hits


def test_a_vrt_changes_with_its_members_and_not_with_its_statistics(tmp_path):
    member, vrt = write_raster(tmp_path / "a.tif", meadow()), tmp_path / "a.vrt"
    gdal.BuildVRT(str(vrt), [str(member)]).Close()
    build_index([RasterInput(str(vrt))], index := tmp_path / "a.landsift", FEW_TILES)
    with gdal.Open(str(vrt)) as dataset:
        dataset.GetRasterBand(1).ComputeStatistics(False)
    assert "STATISTICS" in vrt.read_text()
    # As format 1 recorded this VRT.
    assert Fingerprint("a.vrt", 0, 0, "b8d86b010f451fefb89fa3c6fe7b8b77").matches(str(tmp_path))
    assert len(open_index(index)) == 9
    write_raster(member, meadow()[::-1])
    with pytest.raises(LandSiftError, match=r"a.tif.* has changed"):
        open_index(index)
    member.unlink()
    with pytest.raises(LandSiftError, match=r"a.tif.* is missing"):
        open_index(index)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_index_of_each_format_opens_and_answers(version):
    folder = Path(__file__).parent / f"format_{version}"
    [hit, other] = search_similar(folder / "a.landsift", Query(image=str(folder / "a.png"))).hits
    assert hit.source == str(folder / "a.png")
    assert hit.score > 0.9 > other.score


# The options that each stored index was built with.
AREA = (Region.box(450_000.0, 5_099_000.0, 452_500.0, 5_100_000.0, "EPSG:32633"),)
STORED = {
    "format_1": (("a.png", "b.png"), IndexOptions()),
    "format_2": (("a.png", "b.png"), IndexOptions(encoder=EncoderOptions("fast"))),
    "landsat_export": (
        ("export.tif", "mosaic.vrt"),
        IndexOptions(GridOptions(24, 0, 1), EncoderOptions("fast"), AREA),
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_rebuilding_a_stored_index_encodes_nothing(tmp_path, name):
    folder = shutil.copytree(Path(__file__).parent / name, tmp_path / name)
    (rasters, options), notes = STORED[name], []
    manifest = (index := folder / "a.landsift").read_bytes()
    paths = [str(folder / raster) for raster in rasters]
    build_index(paths, index, options, lambda _, note="": notes.append(note))
    assert notes[-1] == "The index is up to date"
    assert index.read_bytes() == manifest


def test_a_stored_raster_is_not_encoded_again_when_the_others_go(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "landsat_export", tmp_path / "copy")
    index, notes = folder / "a.landsift", []
    options = STORED["landsat_export"][1]
    build_index([str(folder / "mosaic.vrt")], index, options, lambda _, n="": notes.append(n))
    assert not [note for note in notes if note.startswith("Encoding")]
    [source] = json.loads(index.read_text())["contents"]["sources"]
    assert (source["scene"]["bands"], source["scene"]["stretch"]["high"][0]) == ([1, 2, 3], 50_000)
