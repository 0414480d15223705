"""Which network made an embedding, and where its weights are."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.fingerprint import Fingerprint
from ...options.encoder import PRESETS, EncoderOptions
from ...progress import Progress
from .hub import download

# Change this with anything that changes embeddings: resizing, normalising or `combine`.
PREPROCESSING = "rgb8-bicubic-texture-1"
DENSE_PREPROCESSING = "rgb8-bicubic-dense-1"


@dataclass(frozen=True)
class EncoderIdentity:
    """`revision` is a preset's commit on the hub, or the digest of the local `checkpoint`."""

    name: str
    architecture: str
    revision: str
    preprocessing: str
    checkpoint: str | None = None

    def is_same(self, other: EncoderIdentity) -> bool:
        """Tell whether both make the same embeddings, whatever they are called or wherever kept."""
        return replace(self, name=other.name, checkpoint=other.checkpoint) == other


def identify(options: EncoderOptions) -> EncoderIdentity:
    preset = PRESETS[options.name]
    if not options.checkpoint:
        recipe = DENSE_PREPROCESSING if preset.dense else PREPROCESSING
        return EncoderIdentity(options.name, preset.architecture, preset.revision, recipe)
    path = os.path.abspath(options.checkpoint)
    architecture = options.architecture or preset.architecture
    return EncoderIdentity(Path(path).stem, architecture, _digest(path), PREPROCESSING, path)


def find_weights(identity: EncoderIdentity, progress: Progress) -> Path:
    """Return the weights of exactly this encoder, downloading a preset's on first use."""
    if identity.preprocessing in (PREPROCESSING, DENSE_PREPROCESSING):
        if identity.checkpoint:
            if _digest(identity.checkpoint) == identity.revision:
                return Path(identity.checkpoint)
        elif identity.name in PRESETS and identity == identify(EncoderOptions(identity.name)):
            return download(identity.name, progress)
    raise LandSiftError(
        f'The encoder "{identity.name}" here is not the one that made the index '
        f"(revision {identity.revision[:8]}, {identity.preprocessing}); build the index again."
    )


def _digest(checkpoint: str) -> str:
    if not os.path.isfile(checkpoint):
        raise LandSiftError(
            f'The checkpoint "{checkpoint}" does not exist; put it there or choose another.'
        )
    return Fingerprint.of(checkpoint, os.path.dirname(checkpoint)).digest
