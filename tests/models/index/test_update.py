import numpy as np
import pytest
from affine import Affine

from landsift.api import (
    Cancelled,
    LandSiftError,
    Query,
    RasterInput,
    build_index,
    search_similar,
    update_index,
)
from landsift.models.encoders.onnx_encoder import OnnxEncoder
from landsift.models.index.store import open_index
from landsift.tests.helpers import FEW_TILES, HALF_METRE, aerial, region_of, write_raster


def scene(folder, number, top=0):
    pixels = aerial()[:, top : top + 256, 512 * number : 512 * (number + 1)]
    return str(
        write_raster(
            folder / f"{number}.tif", pixels, HALF_METRE @ Affine.translation(512 * number, 0)
        )
    )


@pytest.fixture
def index(tmp_path):
    build_index(
        [scene(tmp_path, 0), scene(tmp_path, 1)], path := tmp_path / "all.landsift", FEW_TILES
    )
    return path


def contents(path):
    index = open_index(path)
    numbers = np.arange(len(index))
    return (
        [s.scene.path for s in index.sources],
        index.tiles(numbers).tolist(),
        index.embeddings(numbers),
    )


def test_adding_and_removing_equals_building_and_encodes_only_what_is_new(
    index, tmp_path, monkeypatch
):
    kept, new = str(tmp_path / "1.tif"), scene(tmp_path, 2)
    build_index([kept, new], fresh := tmp_path / "fresh.landsift", FEW_TILES)
    (tmp_path / "0.tif").unlink()
    encoded, embed = [], OnnxEncoder.embed
    monkeypatch.setattr(OnnxEncoder, "embed", lambda e, p: encoded.append(len(p)) or embed(e, p))
    assert update_index(index, add=[kept, new], remove=["0.tif"]).tiles == 4
    assert encoded == [2]
    (*places, vectors), (*wanted_places, wanted) = contents(index), contents(fresh)
    assert places == wanted_places
    assert (vectors * wanted).sum(axis=1).min() > 0.99
    [hit] = search_similar(index, Query((region_of((1280, 0, 256, 256)),), count=1)).hits
    assert (hit.source, hit.tile) == (new, 3)


def test_a_changed_scene_is_replaced(index, tmp_path):
    before = contents(index)[2]
    update_index(index, add=[scene(tmp_path, 0, top=1500)])
    paths, _, vectors = contents(index)
    assert paths == [str(tmp_path / name) for name in ("1.tif", "0.tif")]
    assert np.abs(vectors[2:] - before[:2]).max() > 0.02


def test_a_refused_or_cancelled_change_leaves_the_index_as_it_was(index, tmp_path):
    def cancel(_, note=""):
        if note.startswith("Hashing"):
            raise Cancelled

    manifest = index.read_bytes()
    for change, message in (
        ({}, "nothing to do"),
        ({"add": [str(tmp_path / "0.tif")], "area": [region_of((0, 0, 9, 9))]}, "indexed already"),
        ({"remove": ["7.tif"]}, 'has 0 scenes named "7.tif"'),
        ({"remove": [str(tmp_path)]}, "would remove every scene"),
        ({"add": [scene(tmp_path, 2)], "progress": cancel}, "Cancelled"),
    ):
        with pytest.raises(LandSiftError, match=message):
            update_index(index, **change)
    assert (index.read_bytes(), len(open_index(index))) == (manifest, 4)


def test_new_scenes_take_the_indexs_bands_and_a_moved_missing_one_can_go(tmp_path):
    (old := tmp_path / "old").mkdir()
    rasters = [RasterInput(scene(old, number), bands=(3, 2, 1)) for number in (0, 1)]
    build_index(rasters, old / "all.landsift", FEW_TILES)
    (new := old.rename(tmp_path / "new")).joinpath("0.tif").unlink()
    update_index(new / "all.landsift", add=[scene(new, 2)], remove=[str(new / "0.tif")])
    assert [s.scene.bands for s in open_index(new / "all.landsift").sources] == [(3, 2, 1)] * 2
