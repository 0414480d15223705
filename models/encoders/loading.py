"""Choose how an encoder runs on this machine, and keep the latest ones loaded."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import sys
from functools import cache, lru_cache
from pathlib import Path

from ...options.setup import DEVICE_VARIABLE
from ...progress import Progress, silent
from .base import Encoder
from .identity import DENSE_PREPROCESSING, EncoderIdentity, find_weights

# The architectures on which the tuned path's approximations have been measured.
_TUNED = re.compile(r"ViT-B-(16|32)(-quickgelu)?")


def load_encoder(
    identity: EncoderIdentity,
    progress: Progress = silent,
    *,
    bulk: bool = False,
    full_precision: bool = False,
) -> Encoder:
    """Load for the most patches per second (`bulk`), or else for the quickest single answer."""
    return _load(identity, find_weights(identity, progress), bulk, full_precision)


@lru_cache(maxsize=1)
def _load(identity: EncoderIdentity, weights: Path, bulk: bool, full_precision: bool) -> Encoder:
    # Each path imports its own runtime: torch alone takes longer than a whole search.
    device = best_device()
    if identity.preprocessing == DENSE_PREPROCESSING:
        from .dense_encoder import DenseEncoder

        return DenseEncoder(identity, weights, device)
    if device == "cpu" and not full_precision and _TUNED.fullmatch(identity.architecture):
        from .onnx_encoder import OnnxEncoder

        return OnnxEncoder(identity, weights, bulk)

    from .torch_encoder import TorchEncoder

    return TorchEncoder(identity, weights, device, half=device != "cpu" and not full_precision)


@cache
def best_device() -> str:
    if os.getenv(DEVICE_VARIABLE) == "cpu" or not _has_gpu_driver():
        return "cpu"

    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _has_gpu_driver() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's driver, which torch presents as CUDA.
    return True
