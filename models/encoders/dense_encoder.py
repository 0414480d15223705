"""A ResNet run once over a big window, from which each tile pools its own features."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...options.encoder import DENSE, DENSE_1
from ..cores import core_count
from ..vectors import Vectors, unit
from .base import MAX_STREAMS, Encoder, embeddings, stream_count
from .identity import EncoderIdentity
from .runtime import cached_graph, cpu_session

_STEM = ["conv1", "bn1", "act1", "maxpool"]

_Network = Callable[[NDArray[np.uint8]], list[Vectors]]
"""From (n, height, width, 3) bytes to each pooled stage's (n, rows, columns, channels)."""


@dataclass(frozen=True)
class _Recipe:
    """A tile pools these `stages` of the image at each of these quarter `turns`."""

    stages: tuple[int, ...]
    turns: tuple[int, ...]


# The first stage holds colour and grain. The fourth sees so far that it would mostly describe a
# tile's neighbours. Ground has no upright, so a second, turned look gains more than more pixels.
_RECIPES = {DENSE: _Recipe((1, 3), (0, 1)), DENSE_1: _Recipe((3,), (0,))}


def load(identity: EncoderIdentity, weights: Path, device: str, full_precision: bool) -> Encoder:
    recipe = _RECIPES[identity.family]
    network = _torch_network(identity, weights, recipe.stages, device)
    return DenseEncoder(recipe, network, device.upper(), stream_count(device), False)


def load_tuned(identity: EncoderIdentity, weights: Path) -> Encoder:
    recipe, streams = _RECIPES[identity.family], min(core_count(), MAX_STREAMS)
    network = _integer_network(identity, weights, recipe.stages)
    return DenseEncoder(recipe, network, "CPU in 8-bit precision", streams, True)


class DenseEncoder:
    # At 128 px a tile took in so much of its neighbours that it did not always find itself.
    size, batch = 160, 16

    def __init__(
        self, recipe: _Recipe, network: _Network, device: str, streams: int, is_approximate: bool
    ) -> None:
        self._recipe, self._network = recipe, network
        self.streams, self.is_approximate = streams, is_approximate
        self.runs_on = f"{device}, a window at a time"

    def embed(self, chips: NDArray[np.uint8]) -> Vectors:
        return self._embed(chips, np.array([[0, 0, self.size, self.size]], float))[:, 0]

    def embed_window(self, pixels: NDArray[np.uint8], boxes: NDArray[np.float64]) -> Vectors:
        return np.asarray(self._embed(pixels[None], boxes)[0])

    def _embed(self, images: NDArray[np.uint8], boxes: NDArray[np.float64]) -> Vectors:
        """Return (images, boxes, d): the embedding of each box in each image."""
        looks = [self._look(*_turned(images, boxes, turns)) for turns in self._recipe.turns]
        stages = [unit(np.sqrt(np.sum(stage, axis=0))) for stage in zip(*looks, strict=True)]
        return embeddings(np.hstack(stages)).reshape(len(images), len(boxes), -1)

    def _look(self, images: NDArray[np.uint8], boxes: NDArray[np.float64]) -> list[Vectors]:
        maps = zip(self._network(np.ascontiguousarray(images)), self._recipe.stages, strict=True)
        return [_pooled(features, boxes, stride=2 << stage) for features, stage in maps]


def _turned(
    images: NDArray[np.uint8], boxes: NDArray[np.float64], turns: int
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Turn images anticlockwise by so many quarters, with their (left, top, right, bottom)."""
    for _ in range(turns):
        (left, top, right, bottom), width = boxes.T, images.shape[2]
        boxes = np.column_stack([top, width - right, bottom, width - left])
        images = np.rot90(images, axes=(1, 2))
    return images, boxes


def _pooled(features: Vectors, boxes: NDArray[np.float64], stride: int) -> Vectors:
    """Sum (n, rows, columns, channels) maps over each box, as (n * boxes, channels)."""
    count, rows, columns, channels = features.shape
    spans, places = np.unique(boxes[:, 1::2], axis=0, return_inverse=True)
    strips = _pooling_weights(spans, rows, stride) @ features.reshape(count, rows, -1)
    strips = strips.reshape(count, len(spans), columns, channels)[:, places]
    across = _pooling_weights(boxes[:, ::2], columns, stride)[:, None]
    return np.asarray(across @ strips).reshape(-1, channels)


def _pooling_weights(spans: NDArray[np.float64], cells: int, stride: int) -> Vectors:
    """Return (n, cells) weights for (n, 2) spans of pixels, each a start and a stop.

    The window is a sine, since the cells at a tile's edge mostly see its neighbours.
    """
    positions = (stride * np.arange(cells) + 0.5 - spans[:, :1]) / (spans[:, 1:] - spans[:, :1])
    return np.asarray(np.sin(np.pi * positions.clip(0, 1)).clip(0), np.float32)


def _integer_network(identity: EncoderIdentity, weights: Path, stages: Sequence[int]) -> _Network:
    def build() -> bytes:
        from safetensors.numpy import load_file

        from .resnet_graph import build_resnet

        return build_resnet(load_file(weights), stages)

    builder = Path(__file__).with_name("resnet_graph.py")
    session = cpu_session(cached_graph((identity.revision, stages), [builder], build))
    return lambda images: session.run(None, {"pixels": images})


def _torch_network(
    identity: EncoderIdentity, weights: Path, stages: Sequence[int], device: str
) -> _Network:
    import torch
    from torch.fx.experimental.optimization import fuse

    from .networks import load_network

    network, lock = load_network(identity.architecture, weights), threading.Lock()
    parts = [_STEM, *([f"layer{stage}"] for stage in range(1, max(stages) + 1))]
    layers = [
        fuse(torch.nn.Sequential(*map(network.module.get_submodule, names)).eval()).to(device)
        for names in parts
    ]
    mean, std = 255 * torch.tensor([network.mean, network.std], device=device)

    @torch.inference_mode()
    def run(images: NDArray[np.uint8]) -> list[Vectors]:
        x = ((torch.tensor(images, device=device) - mean) / std).permute(0, 3, 1, 2)
        with lock:
            maps = [x := layer(x) for layer in layers]
        return [maps[stage].permute(0, 2, 3, 1).cpu().numpy() for stage in stages]

    return run
