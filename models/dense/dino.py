"""The dense encoder, DINOv2-S: what it takes and gives, and how it runs on this machine."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...options.encoder import EncoderOptions
from ...progress import Progress
from ..encoders.base import IMAGENET_MEAN, IMAGENET_STD
from ..encoders.device import best_device, gpu_lock
from ..encoders.identity import find_weights, identify
from ..encoders.runtime import cached_graph, cpu_session
from ..vectors import Vectors

IDENTITY = identify(EncoderOptions("dinov2-s14"))
PATCH, WIDTH = 14, 384
SIDE = 20
"""Patches along a window. Attention costs the square of their number, and margins the inverse."""

Network = Callable[[NDArray[np.uint8]], Vectors]
"""From (n, 280, 280, 3) RGB bytes to (n, 20, 20, 384) tokens. Any thread may call it."""

loading = threading.Lock()
"""Without it, each thread of a cluster's worker would load a network of its own."""


def is_installed() -> bool:
    """Tell the full build from the light one."""
    return all(find_spec(name) for name in ("huggingface_hub", "onnx", "onnxruntime"))


def load_dino(progress: Progress) -> Network:
    with loading:
        weights, device = find_weights(IDENTITY, progress), best_device(progress)
        return integer_network(weights) if device == "cpu" else torch_network(weights, device)


@lru_cache(maxsize=1)
def integer_network(weights: Path) -> Network:
    def build() -> bytes:
        from safetensors.numpy import load_file

        from .dino_graph import build_dino

        return build_dino(load_file(weights), SIDE)

    builder = Path(__file__).with_name("dino_graph.py")
    session = cpu_session(cached_graph((IDENTITY.revision, SIDE), [builder], build))

    def encode(pictures: NDArray[np.uint8]) -> Vectors:
        # One at a time: the integers' range is set per call, and must not depend on the company.
        tokens = [session.run(None, {"pictures": picture[None]})[0] for picture in pictures]
        return np.vstack(tokens)[:, 1:].reshape(-1, SIDE, SIDE, WIDTH)

    return encode


@lru_cache(maxsize=1)
def torch_network(weights: Path, device: str) -> Network:
    """Run timm's own module: in half precision on a GPU, and in full precision on a CPU."""
    import timm
    import torch

    from ..encoders.device import BatchLimit

    dtype = torch.float32 if device == "cpu" else torch.float16
    module = timm.create_model(
        IDENTITY.architecture,
        pretrained=True,
        pretrained_cfg_overlay={"file": str(weights)},
        img_size=SIDE * PATCH,
    )
    with gpu_lock:
        module, limit = module.eval().to(device, dtype), BatchLimit()
        mean, std = 255 * torch.tensor(np.array([IMAGENET_MEAN, IMAGENET_STD]), device=device)

    @torch.inference_mode()
    def forward(pictures: NDArray[np.uint8]) -> Vectors:
        images = ((torch.tensor(pictures, device=device) - mean) / std).permute(0, 3, 1, 2)
        tokens = module.forward_features(images.to(dtype))[:, 1:]
        return np.asarray(tokens.float().cpu().numpy()).reshape(-1, SIDE, SIDE, WIDTH)

    def encode(pictures: NDArray[np.uint8]) -> Vectors:
        with gpu_lock:
            return limit.run(
                lambda parts: np.vstack([forward(pictures[part]) for part in parts]), len(pictures)
            )

    return encode
