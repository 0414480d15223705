"""A ResNet run once over a big window, from which each tile pools its own features."""

from __future__ import annotations

import threading
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.fx.experimental.optimization import fuse

from ..vectors import Vectors
from .base import Encoder, embeddings, stream_count
from .identity import EncoderIdentity
from .networks import load_network

# The last stage sees so far that it would mostly describe a tile's neighbours.
_STAGES = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3")
# Input pixels per cell of the feature map after these stages.
_STRIDE = 16


def load(identity: EncoderIdentity, weights: Path, device: str, full_precision: bool) -> Encoder:
    return DenseEncoder(identity, weights, device)


class DenseEncoder:
    # The size and the last stage were chosen on UC Merced (docs/benchmarks.md).
    size, batch, is_approximate = 160, 16, False

    def __init__(self, identity: EncoderIdentity, weights: Path, device: str) -> None:
        network = load_network(identity.architecture, weights)
        stages = torch.nn.Sequential(*(getattr(network.module, name) for name in _STAGES)).eval()
        self.runs_on, self._device = f"{device.upper()}, a window at a time", device
        self.streams, self._lock = stream_count(device), threading.Lock()
        self._module = fuse(stages).to(device)
        self._mean, self._std = 255 * torch.tensor([network.mean, network.std], device=device)

    def embed(self, chips: NDArray[np.uint8]) -> Vectors:
        maps = self._features(chips)
        weights = _pooling_weights(np.array([[0, self.size]]), maps.shape[1])[0]
        return embeddings(np.sqrt(weights @ (weights @ maps)))

    def embed_window(self, pixels: NDArray[np.uint8], boxes: NDArray[np.float64]) -> Vectors:
        [features] = self._features(pixels[None])
        spans, rows = np.unique(boxes[:, 1::2], axis=0, return_inverse=True)
        strips = np.tensordot(_pooling_weights(spans, features.shape[0]), features, 1)
        across = _pooling_weights(boxes[:, ::2], features.shape[1])
        return embeddings(np.sqrt(np.einsum("tx,txc->tc", across, strips[rows])))

    @torch.inference_mode()
    def _features(self, pixels: NDArray[np.uint8]) -> Vectors:
        """Turn (n, height, width, 3) bytes into (n, rows, columns, channels) feature maps."""
        images = (torch.tensor(pixels, device=self._device) - self._mean) / self._std
        with self._lock:
            maps = self._module(images.permute(0, 3, 1, 2))
        return np.asarray(maps.permute(0, 2, 3, 1).cpu().numpy())


def _pooling_weights(spans: NDArray[np.float64], cells: int) -> Vectors:
    """Return (n, cells) weights for (n, 2) spans of pixels, each a start and a stop.

    The window is a sine, since the cells at a tile's edge mostly see its neighbours.
    """
    positions = (_STRIDE * np.arange(cells) + 0.5 - spans[:, :1]) / (spans[:, 1:] - spans[:, :1])
    return np.asarray(np.sin(np.pi * positions.clip(0, 1)).clip(0), np.float32)
