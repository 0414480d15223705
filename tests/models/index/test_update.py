import numpy as np
import pytest
from affine import Affine

from landsift.api import Cancelled, LandSiftError, Query, build_index, search_similar, update_index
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
        ({"remove": ["7.tif"]}, 'has 0 scenes named "7.tif"'),
        ({"remove": [str(tmp_path)]}, "would remove every scene"),
        ({"add": [scene(tmp_path, 2)], "progress": cancel}, "Cancelled"),
    ):
        with pytest.raises(LandSiftError, match=message):
            update_index(index, **change)
    assert (index.read_bytes(), len(open_index(index))) == (manifest, 4)
