import json
import shutil

import numpy as np
import pytest

from landsift.api import (
    EncoderOptions,
    EvaluationOptions,
    Examples,
    HashOptions,
    IndexOptions,
    LandSiftError,
    Query,
    build_index,
    evaluate_retrieval,
    search_similar,
    train_hash,
    update_index,
)
from landsift.models.encoders.onnx_encoder import OnnxEncoder
from landsift.models.index.hashing import Hasher
from landsift.models.index.integer import SortedKeys
from landsift.models.index.radon import radon_planes, radon_projections
from landsift.models.index.store import open_index
from landsift.tests import town
from landsift.tests.helpers import region_of

pytestmark = pytest.mark.slow
MEADOW = Query((region_of((128, 128, 128, 128)),), count=6)


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr("landsift.models.search.triplets._STEPS", 40)
    monkeypatch.setattr("landsift.models.index.vqvae._STEPS", 20)


@pytest.fixture
def own(burnt, tmp_path):
    image = shutil.copy(burnt, tmp_path)
    build_index([image], path := tmp_path / "town.landsift", IndexOptions(town.GRID))
    return image, path


def finds_the_meadow(index):
    hits = search_similar(index, MEADOW).hits
    return len(hits) == 6 and {divmod(hit.tile, 6) for hit in hits} <= set(town.places("m"))


def test_a_barcode_is_0_up_to_each_maximum_and_1_down_to_each_minimum():
    vector = np.random.default_rng(0).random(1024, np.float32)
    curves = radon_projections(1024) @ vector
    assert curves.sum(axis=1) == pytest.approx([vector.sum()] * 8, rel=1e-4)
    words = Hasher(0 * vector, radon_planes(1024)).codes(vector[None])
    bits = np.unpackbits(words.copy().view(np.uint8)).reshape(8, 32)
    assert (bits == (curves[:, 1:] < curves[:, :-1])).all()


def test_a_guided_search_takes_the_neighbours_of_a_key(tmp_path):
    keys = np.random.default_rng(0).permutation(2000) * 10
    (path := tmp_path / "keys").write_bytes(SortedKeys.pack(keys))
    around = SortedKeys(path, 2000).around
    assert sorted(keys[around(10_005, 20, None)]) == list(range(7510, 12_510, 10))
    assert keys[around(-5, 20, None)].max() == 2490
    assert set(around(10_005, 20, np.arange(7))) == set(range(7))


@pytest.mark.parametrize("code", ["Radon", "integer"])
def test_another_code_encodes_no_tile_again_and_answers(own, monkeypatch, code):
    image, index = own
    with monkeypatch.context() as patch:
        patch.delattr(OnnxEncoder, "embed")
        build_index([image], index, IndexOptions(town.GRID, hash=code))
    assert (open_index(index).code.kind, json.loads(index.read_text())["version"]) == (
        code.lower(),
        2,
    )
    assert finds_the_meadow(index)
    assert len(search_similar(index, Query(text="forest", count=3)).hits) == 3
    update_index(index, hash="planes")
    assert len(list(index.with_suffix(".landsift.data").iterdir())) == 2


def test_a_learned_hash_is_applied_without_the_imagery_and_travels_with_the_index(
    own, chips, tmp_path
):
    (image, index), model = own, tmp_path / "hash.safetensors"
    train_hash(Examples(folder=str(chips)), model)
    shutil.move(image, hidden := tmp_path / "hidden")
    update_index(index, hash=str(model))
    shutil.move(hidden, image)
    model.unlink()
    assert open_index(index).hasher.bits == 32
    assert finds_the_meadow(index)


def test_a_vqvae_needs_no_labels_and_other_models_are_refused(own, chips, tmp_path):
    (image, index), model = own, tmp_path / "model.safetensors"
    train_hash(Examples(), model, town.scene(image), HashOptions("vqvae"))
    update_index(index, hash=str(model))
    assert (open_index(index).code.kind, finds_the_meadow(index)) == ("integer", True)
    train_hash(
        Examples(folder=str(chips)), model, options=HashOptions(encoder=EncoderOptions("fast"))
    )
    for choice, message in (
        (str(model), 'trained with the encoder "fast"'),
        ("lsh", "There is no hash"),
    ):
        with pytest.raises(LandSiftError, match=message):
            update_index(index, hash=choice)


def test_an_evaluation_scores_each_code_and_shows_results(chips, tmp_path):
    options, report = EvaluationOptions(top=2), tmp_path / "report.html"
    scores = evaluate_retrieval(Examples(folder=str(chips)), options=options, report=report)
    assert [(score.code, score.code_bytes) for score in scores] == [
        ("planes", 32),
        ("radon", 32),
        ("learned", 4),
        ("integer", 40),
    ]
    assert min(score.precision for score in scores) > 0.9
    assert report.read_text("utf-8").count("<img") == 4 * 6 * 3
