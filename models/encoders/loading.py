"""Choose how an encoder runs on this machine, and keep the latest one loaded."""

from __future__ import annotations

import re
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from ...options.encoder import DENSE, PER_TILE
from ...progress import Progress, silent
from .base import Encoder
from .device import best_device
from .identity import EncoderIdentity, find_weights

# The architectures on which the tuned path's approximations have been measured.
_TUNED = re.compile(r"ViT-B-(16|32)(-quickgelu)?")


def load_encoder(
    identity: EncoderIdentity,
    progress: Progress = silent,
    *,
    bulk: bool = False,
    full_precision: bool = False,
    approximate: bool | None = None,
) -> Encoder:
    """Load for the most chips per second (`bulk`), or else for the quickest single answer.

    `approximate` asks for the CPU's tuned path, or forbids it, to match earlier embeddings.
    """
    weights = find_weights(identity, progress)
    may_tune = approximate is not False and not full_precision
    if may_tune and _can_tune(identity) and (approximate or best_device(progress) == "cpu"):
        return _load(identity, weights, None, bulk, False)
    return _load(identity, weights, best_device(progress), True, full_precision)


def _can_tune(identity: EncoderIdentity) -> bool:
    if identity.family == PER_TILE:
        return bool(_TUNED.fullmatch(identity.architecture))
    return identity.family == DENSE


@lru_cache(maxsize=1)
def _load(
    identity: EncoderIdentity, weights: Path, device: str | None, bulk: bool, full_precision: bool
) -> Encoder:
    # Each path imports its own runtime: torch alone takes longer than a whole search.
    if device is None and identity.family.dense:
        from .dense_encoder import load_tuned

        return load_tuned(identity, weights)
    if device is None:
        from .onnx_encoder import OnnxEncoder

        return OnnxEncoder(identity, weights, bulk)
    module = import_module(f".{identity.family.module}", __package__)
    encoder: Encoder = module.load(identity, weights, device, full_precision)
    return encoder
