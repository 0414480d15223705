"""A checkpoint fills the whole network, or is refused."""

import numpy as np
import open_clip
import pytest
import timm
import torch

from landsift import api
from landsift.models.encoders.networks import clip_model, load_network
from landsift.tests.helpers import FEW_TILES


def prefixed(state, prefix):
    return {prefix + name: tensor for name, tensor in state.items()}


def assert_equal(network, state):
    floats = {n: t for n, t in network.state_dict().items() if t.is_floating_point()}
    assert len(floats) > 20
    assert all(torch.equal(tensor, state[name]) for name, tensor in floats.items())


@pytest.fixture(scope="module")
def state():
    tensors = timm.create_model("resnet18").state_dict()
    return {
        n: t + torch.rand_like(t) / 99 if t.is_floating_point() else t for n, t in tensors.items()
    }


WRAPPERS = {
    "plain": lambda state: state,
    "lightning": lambda state: {"state_dict": prefixed(state, "model."), "epoch": 3},
    "own loop": lambda state: {
        "model_state_dict": prefixed(state, "backbone."),
        "optimizer": {"state": {0: {"step": torch.ones(1)}}},
    },
    "moco": lambda state: {
        "state_dict": prefixed({n: 0 * t for n, t in state.items()}, "module.encoder_k.")
        | prefixed(state, "module.encoder_q.")
    },
}


@pytest.mark.parametrize("form", WRAPPERS)
def test_weights_are_found_under_any_key_and_prefix(state, tmp_path, form):
    torch.save(WRAPPERS[form](state), path := tmp_path / "tuned.pt")
    assert_equal(load_network("resnet18", path).module, state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: {n: t for n, t in s.items() if "layer4.1" not in n}, "such as layer4.1.conv1"),
        (lambda s: s | {"layer1.2.conv1.weight": torch.ones(1)}, "such as layer1.2.conv1"),
        (lambda s: s | {"conv1.weight": torch.ones(64, 13, 7, 7)}, "such as conv1.weight"),
        (lambda s: {"a": s, "b": s}, "holds the network twice"),
        (lambda s: s | {"conv1.weight": s["conv1.weight"] * np.nan}, "returned NaN"),
    ],
    ids=["shallower", "deeper", "other bands", "two", "NaN"],
)
def test_weights_that_do_not_fit_leave_no_index(state, site, tmp_path, change, message):
    torch.save(change(state), path := tmp_path / "tuned.pt")
    encoder = api.EncoderOptions(checkpoint=str(path), architecture="resnet18")
    options, index = api.IndexOptions(FEW_TILES.grid, encoder), tmp_path / "a.landsift"
    with pytest.raises(api.LandSiftError, match=message):
        api.build_index([site / "meadow.tif"], index, options)
    assert not index.exists()


@pytest.mark.slow
def test_wrapped_clip_weights_load_under_either_librarys_name(tmp_path):
    model = open_clip.create_model(name := "ViT-B-32-quickgelu")
    torch.save({"state_dict": prefixed(model.state_dict(), "model.")}, path := tmp_path / "a.pt")
    assert_equal(load_network(name, path).module, model.visual.state_dict())
    assert_equal(clip_model(name, path, "text"), model.state_dict())
    converted = load_network("vit_base_patch32_clip_224", path).module
    assert torch.equal(
        converted.blocks[3].mlp.fc1.weight, model.visual.transformer.resblocks[3].mlp.c_fc.weight
    )


def test_the_log_names_what_is_left_out(state, site, tmp_path):
    torch.save({"net": state, "decoder": {"weight": torch.ones(1)}}, path := tmp_path / "tuned.pt")
    encoder, notes = api.EncoderOptions(checkpoint=str(path), architecture="resnet18"), []
    options = api.IndexOptions(FEW_TILES.grid, encoder)
    api.build_index(
        [site / "meadow.tif"],
        tmp_path / "a.landsift",
        options,
        lambda _, note="": notes.append(note),
    )
    assert "leaving out the checkpoint's decoder, net.fc" in "\n".join(notes)
