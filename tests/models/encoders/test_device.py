"""What happens when a GPU is small or broken. `dev.py gpu` checks a working one."""

import os
from itertools import islice

import numpy as np
import pytest
import torch

from landsift.api import (
    EncoderOptions,
    IndexOptions,
    LocalOptions,
    Query,
    build_index,
    describe_worker,
    search_similar,
)
from landsift.models.encoders import device, loading
from landsift.models.encoders.hub import download
from landsift.models.encoders.identity import identify
from landsift.models.encoders.torch_encoder import TorchEncoder
from landsift.models.federated.gradient import train_round
from landsift.models.fewshot.episodes import draw_episodes
from landsift.models.fewshot.trainer import Trainer
from landsift.models.index.store import open_index
from landsift.models.scenes.head import Head
from landsift.progress import silent
from landsift.tests.helpers import FEW_TILES, TREE, region_of

pytestmark = pytest.mark.slow
without_a_gpu = pytest.mark.skipif(
    torch.cuda.is_available() or torch.mps.is_available(), reason="has a GPU"
)


def hold_at_most(count, sizes):
    def check(batch):
        sizes.append(len(batch))
        if len(batch) > count:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    return check


def test_the_batch_halves_until_it_fits_and_stays_so():
    name, sizes = "resnet18", []
    encoder = TorchEncoder(identify(EncoderOptions(name)), download(name, silent), "cpu", False)
    patches = np.random.default_rng(0).integers(256, size=(8, 224, 224, 3), dtype=np.uint8)
    whole, check = encoder.embed(patches), hold_at_most(3, sizes)
    encoder._module.register_forward_pre_hook(lambda _, inputs: check(inputs[0]))
    assert np.allclose(encoder.embed(patches), whole, atol=1e-5)
    encoder.embed(patches[:4])
    assert sizes == [8, 4, 2, 2, 2, 2, 2, 2]


def test_training_in_halved_batches_learns_the_same():
    features = np.random.default_rng(0).normal(size=(16, 4)).astype("f4") / 9
    start, labels = Head(np.zeros((2, 4), "f4"), np.zeros(2, "f4")), np.arange(16) % 2

    def train(check):
        def fetch(batch):
            check(batch)
            return torch.tensor(features[batch])

        network = (torch.nn.Linear(1, 1), fetch)
        return train_round(start, features, labels, LocalOptions(), network=network).weight

    assert np.allclose(train(hold_at_most(5, [])), train(len), atol=1e-4)


def test_an_episode_in_parts_learns_the_same_and_keeps_no_activations():
    class Meanings(torch.nn.Linear):
        def forward(self, _, visual):
            return super().forward(visual)

        text_parameters = torch.nn.Linear.parameters
        correction = staticmethod(torch.zeros_like)

    def rule(_, texts, queries):
        return queries @ texts.T

    pixels, labels = torch.randn(12, 9), np.arange(12) % 2

    def train(check):
        torch.manual_seed(0)
        encoder, kept = torch.nn.Linear(9, 4), []

        def fetch(batch):
            check(batch)
            return encoder(pixels[batch])

        episodes = islice(draw_episodes(labels, [0, 1], 2, 2, 4), 3)
        trainer = Trainer(Meanings(4, 4), fetch, ["a", "b"], rule, encoder)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
            trainer.train(trainer.text_optimiser(), episodes)
        return encoder.weight.grad, any(tensor.shape[-1:] == (9,) for tensor in kept)

    whole, in_parts = train(len), train(hold_at_most(5, []))
    assert torch.allclose(whole[0], in_parts[0], atol=1e-4)
    assert (whole[1], in_parts[1]) == (True, False)


@without_a_gpu
@pytest.mark.parametrize("note", ["The GPU cannot be used (", "The GPU failed ("])
def test_a_broken_gpu_gives_way_to_the_cpu_and_says_so(note, site, tmp_path, monkeypatch):
    monkeypatch.setattr(device, "_has_gpu_driver", lambda: True)
    if "failed" in note:
        monkeypatch.setattr(device, "_try_gpu", lambda: ("cuda", ""))
    else:
        assert describe_worker().problem.startswith(note)
    notes, output = [], tmp_path / "a.landsift"
    build_index([site / "meadow.tif"], output, FEW_TILES, lambda _, note="": notes.append(note))
    assert [text for text in notes if text.startswith(note) and "CUDA" in text]
    assert "Encoding with clip-vit-b32 on the CPU in 8-bit precision" in notes


@pytest.mark.parametrize(
    ("factor", "problem"), [(1, ""), (0, "it computes wrongly"), (np.nan, "it computes wrongly")]
)
def test_a_gpu_has_to_agree_with_the_cpu(factor, problem, monkeypatch):
    convolve = torch.conv2d

    def in_half_precision_only(images, *others, **named):
        return convolve(images, *others, **named) * (factor if images.dtype == torch.half else 1)

    monkeypatch.setattr(torch, "conv2d", in_half_precision_only)
    assert device.forward_pass_problem("cpu") == problem


def test_checking_the_worker_switches_usage_reports_off(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    assert describe_worker().device
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_an_index_from_a_gpu_is_asked_without_the_cpus_shortcuts(site, tmp_path, monkeypatch):
    def scores(path):
        hits = search_similar(path, Query((region_of(TREE),))).hits
        return {hit.tile: pytest.approx(hit.score, abs=0.01) for hit in hits}

    exact = IndexOptions(FEW_TILES.grid, EncoderOptions(full_precision=True))
    build_index([site / "meadow.tif"], reference := tmp_path / "exact.landsift", exact)
    with monkeypatch.context() as patch:  # A GPU's path, on the CPU.
        patch.setattr(
            loading, "_load", lambda name, file, *_: TorchEncoder(name, file, "cpu", True)
        )
        build_index([site / "meadow.tif"], halved := tmp_path / "half.landsift", FEW_TILES)
    assert not open_index(halved).contents.approximate
    assert {tile: score.expected for tile, score in scores(halved).items()} == scores(reference)
