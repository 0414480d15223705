"""Embed sentences in the space of an encoder's image embeddings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...progress import Progress
from ..disk_cache import ArrayCache
from ..vectors import Vectors
from .device import best_device
from .identity import EncoderIdentity, find_weights

if TYPE_CHECKING:
    from .text_tower import TextTower

# open_clip's models with CLIP's own tokenizer and text transformer, RemoteCLIP's among them.
_TEXT_ARCHITECTURES = re.compile(r"(ViT-[BLHg]-\d+(-\d+)?|RN\d+(x\d+)?)(-quickgelu)?")
# Sentences per pass, which bounds the memory and the wait for a cancel.
_BATCH = 32
# The catalogue, and the names of a dock's classes.
_embeddings = ArrayCache(64)


def reads_text(identity: EncoderIdentity) -> bool:
    return bool(_TEXT_ARCHITECTURES.fullmatch(identity.architecture))


def embed_text(identity: EncoderIdentity, sentences: Sequence[str], progress: Progress) -> Vectors:
    """Return (n, width) unit vectors, to compare with the start of an image embedding.

    They are kept on disk, so that sentences seen before cost no import of PyTorch.
    """

    def compute() -> Vectors:
        progress(0, "Reading the descriptions (only this once)")
        tower, parts = load_text_tower(identity, progress), []
        for start in range(0, len(sentences), _BATCH):
            progress(start / len(sentences))
            parts.append(tower(sentences[start : start + _BATCH]).cpu().numpy())
        return np.vstack(parts)

    return _embeddings.get((identity.architecture, identity.revision, tuple(sentences)), compute)


def load_text_tower(identity: EncoderIdentity, progress: Progress) -> TextTower:
    return _load(identity.architecture, find_weights(identity, progress), best_device(progress))


@lru_cache(maxsize=1)
def _load(architecture: str, weights: Path, device: str) -> TextTower:
    from .text_tower import TextTower

    return TextTower(architecture, weights, device)
