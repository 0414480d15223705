"""Any open_clip or timm network in PyTorch, on a GPU or a CPU."""

from __future__ import annotations

import threading
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from open_clip.transformer import VisionTransformer
from torch.nn.functional import layer_norm

from ..vectors import Vectors
from .base import TEXTURE_WIDTH, Encoder, combine, stream_count, texture_blocks
from .device import BatchLimit
from .identity import EncoderIdentity
from .networks import load_network

# A CPU gains little from a large batch and cancels later. A GPU needs one to be busy, and
# `BatchLimit` splits it if it does not fit.
_CPU_BATCH, _GPU_BATCH = 4, 128


def load(identity: EncoderIdentity, weights: Path, device: str, full_precision: bool) -> Encoder:
    return TorchEncoder(identity, weights, device, half=device != "cpu" and not full_precision)


class TorchEncoder:
    is_approximate = False

    def __init__(self, identity: EncoderIdentity, weights: Path, device: str, half: bool) -> None:
        network = load_network(identity.architecture, weights)
        self.size = network.size
        self.batch = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        self.streams = stream_count(device)
        self.runs_on = f"{device.upper()} in {'half' if half else 'full'} precision"
        if identity.checkpoint and network.unused:
            self.runs_on += f", leaving out the checkpoint's {', '.join(network.unused)}"
        self._device = device
        self._dtype = torch.float16 if half else torch.float32
        self._module = network.module.eval().to(device, self._dtype)
        self._mean, self._std = 255 * torch.tensor([network.mean, network.std], device=device)
        self._lock, self._limit = threading.Lock(), BatchLimit()

    def embed(self, chips: NDArray[np.uint8]) -> Vectors:
        with self._lock:
            return self._limit.run(
                lambda parts: np.vstack([self._embed(chips[part]) for part in parts]), len(chips)
            )

    @torch.inference_mode()
    def _embed(self, chips: NDArray[np.uint8]) -> Vectors:
        pixels = torch.tensor(chips, device=self._device)  # As bytes, a quarter of the traffic.
        images = ((pixels - self._mean) / self._std).permute(0, 3, 1, 2).to(self._dtype)
        parts = outputs(self._module, images)
        summary, *token_means = (part.float().cpu().numpy() for part in parts)
        return combine(summary, token_means)


def outputs(module: torch.nn.Module, images: torch.Tensor) -> list[torch.Tensor]:
    """Return the (n, d) output for (n, 3, size, size) images, then any (n, width) mean tokens."""
    if not isinstance(module, VisionTransformer) or module.transformer.width % TEXTURE_WIDTH:
        return [module(images)]
    blocks = list(texture_blocks(module.transformer.layers))
    found = module.forward_intermediates(images, blocks, output_fmt="NLC", output_extra_tokens=True)
    parts = zip(found["image_intermediates_prefix"], found["image_intermediates"], strict=True)
    tokens = [torch.cat(part, dim=1).float() for part in parts]
    return [found["image_features"], *(layer_norm(x, x.shape[-1:]).mean(1) for x in tokens)]
