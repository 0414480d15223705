import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
from huggingface_hub.constants import HF_HOME
from PIL import Image
from safetensors.torch import load_file

from landsift.api import EncoderOptions, LandSiftError
from landsift.benchmarks import plain_loop
from landsift.models.encoders.hub import download
from landsift.models.encoders.identity import identify
from landsift.models.encoders.loading import load_encoder
from landsift.models.encoders.onnx_encoder import OnnxEncoder
from landsift.models.encoders.torch_encoder import TorchEncoder
from landsift.models.vectors import unit
from landsift.progress import silent
from landsift.tests.helpers import aerial

pytestmark = pytest.mark.slow
CLIP = identify(EncoderOptions())


@pytest.fixture(scope="module")
def patches():
    starts = range(0, 2000, 500)
    return np.stack([aerial()[:, y : y + 224, x : x + 224].T for y in starts for x in starts])


@pytest.fixture(scope="module")
def weights():
    return download(CLIP.name, silent)


@pytest.fixture(scope="module")
def exact(patches, weights):
    return TorchEncoder(CLIP, weights, "cpu", half=False).embed(patches)


def test_the_embedding_starts_with_open_clips_own(patches, weights, exact):
    theirs = plain_loop.load(CLIP.architecture, str(weights))(map(Image.fromarray, patches), 16)
    assert exact.shape == (16, 768)
    assert np.allclose(unit(exact[:, :512]), theirs, atol=1e-4)


def test_the_tuned_path_agrees_with_full_precision(patches, weights, exact):
    tuned = OnnxEncoder(CLIP, weights, bulk=True).embed(patches)
    # Centred, because all CLIP vectors of one scene are alike before that.
    cosines = unit(tuned - tuned.mean(axis=0)) @ unit(exact - exact.mean(axis=0)).T
    assert cosines.diagonal().mean() > 0.94
    assert (cosines.argmax(axis=1) == np.arange(16)).all()


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_half_precision_agrees_with_full(patches, weights, exact, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    half = TorchEncoder(CLIP, weights, device, half=True).embed(patches[:1])
    assert half[0] @ exact[0] > 0.999


def test_a_local_checkpoint_equals_the_preset_that_it_copies(patches, weights, tmp_path):
    torch.save({"state_dict": load_file(weights)}, path := tmp_path / "mine.pt")
    local = load_encoder(identify(EncoderOptions(checkpoint=str(path))))
    assert np.allclose(local.embed(patches[:2]), load_encoder(CLIP).embed(patches[:2]), atol=1e-4)


def test_a_checkpoint_of_clips_resnet_encodes(patches, tmp_path):
    torch.save(open_clip.create_model("RN50").half().state_dict(), path := tmp_path / "mine.pt")
    encoder = load_encoder(identify(EncoderOptions(checkpoint=str(path), architecture="RN50")))
    assert (encoder.size, encoder.embed(patches[:2]).shape) == (224, (2, 1024))


def test_a_text_network_from_the_hub_is_left_out(patches, weights, exact, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)  # It would fetch the description.
    config = open_clip.get_model_config(CLIP.architecture)
    config["text_cfg"] = {"hf_model_name": "someone/model"}
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "multilingual", config)
    encoder = TorchEncoder(replace(CLIP, architecture="multilingual"), weights, "cpu", half=False)
    assert np.allclose(encoder.embed(patches[:2]), exact[:2], atol=1e-4)


def test_a_timm_encoder_tells_patches_apart(patches):
    vectors = load_encoder(identify(EncoderOptions("resnet18"))).embed(patches[[0, 9, 0]])
    assert vectors.shape == (3, 512)
    assert vectors[0] @ vectors[2] == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] < 0.95


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"weights": Trap()}, path := tmp_path / "trap.pt")
    for architecture in ("ViT-B-32", "resnet18"):
        with pytest.raises(LandSiftError, match="does not hold plain weights"):
            load_encoder(identify(EncoderOptions(checkpoint=str(path), architecture=architecture)))
    assert not (tmp_path / "sprung").exists()


def test_an_unknown_architecture_is_named(weights):
    options = EncoderOptions(checkpoint=str(weights), architecture="hf-hub:someone/model")
    with pytest.raises(LandSiftError, match='no architecture "hf-hub:someone/model"'):
        load_encoder(identify(options))


@pytest.mark.parametrize("change", [{"revision": "0" * 40}, {"preprocessing": "other"}])
def test_another_revision_or_preprocessing_is_refused(change):
    with pytest.raises(LandSiftError, match='encoder "clip-vit-b32" here is not the one'):
        load_encoder(replace(CLIP, **change))


@pytest.mark.skipif(torch.cuda.is_available() or torch.mps.is_available(), reason="has a GPU")
def test_a_search_on_a_cpu_needs_no_torch_and_sends_no_telemetry(index, tmp_path):
    script = (
        "import sys; from landsift.api import prepare_search; prepare_search(sys.argv[1]);"
        "print('torch' in sys.modules)"
    )
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HF_HOME": HF_HOME}
    variables.pop("ORT_DISABLE_TELEMETRY", None)
    assert (
        subprocess.check_output([sys.executable, "-c", script, index], env=variables) == b"False\n"
    )
    assert not list(tmp_path.iterdir())  # ONNX Runtime would have stored a device id there.


def test_the_fast_preset_in_integers_agrees_with_full_precision(patches):
    identity = identify(EncoderOptions("fast"))
    chips = patches[:, :160, :160]
    tuned, exact = (load_encoder(identity, approximate=wanted) for wanted in (True, False))
    assert (tuned.is_approximate, exact.is_approximate) == (True, False)
    assert (tuned.embed(chips) * exact.embed(chips)).sum(axis=1).min() > 0.99


def test_the_fast_preset_pools_each_tile_of_a_window_in_both_turns(patches):
    encoder = load_encoder(identify(EncoderOptions("fast")))
    chips = patches[:6, :160, :160]
    window = np.vstack([np.hstack(chips[:3]), np.hstack(chips[3:])])
    boxes = 160.0 * np.array([(x, y, x + 1, y + 1) for y in range(2) for x in range(3)])
    pooled, alone = (
        x - x.mean(0) for x in (encoder.embed_window(window, boxes), encoder.embed(chips))
    )
    assert (pooled @ alone.T).argmax(axis=1).tolist() == list(range(6))


@pytest.mark.parametrize("approximate", [True, False])
def test_the_fast_preset_still_gives_the_embeddings_that_indexes_store(patches, approximate):
    stored = np.load(Path(__file__).with_name("rgb8-bicubic-dense-2.npy"))
    encoder = load_encoder(identify(EncoderOptions("fast")), approximate=approximate)
    found = encoder.embed(patches[:4, :160, :160])
    assert (unit(found - found.mean(0)) * unit(stored - stored.mean(0))).sum(1).min() > 0.9
