"""Which network made an embedding, and where its weights are."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.fingerprint import Fingerprint
from ...options.encoder import DENSE_1, PER_TILE, PRESETS, EncoderOptions, Family
from ...progress import Progress
from .hub import download


@dataclass(frozen=True)
class EncoderIdentity:
    """`revision` is a preset's commit on the hub, or the digest of the local `checkpoint`."""

    name: str
    architecture: str
    revision: str
    preprocessing: str
    checkpoint: str | None = None

    @property
    def family(self) -> Family:
        """The family of this preprocessing. If it is unknown, `find_weights` refuses it."""
        known = (DENSE_1, *(preset.family for preset in PRESETS.values()))
        return {each.preprocessing: each for each in known}.get(self.preprocessing, PER_TILE)

    @property
    def is_preset(self) -> bool:
        """Whether it is the preset of its name, as that is now or was in an earlier release."""
        if self.name not in PRESETS:
            return False
        now = identify(EncoderOptions(self.name))
        first = replace(now, preprocessing=DENSE_1.preprocessing) if now.family.dense else now
        return self in (now, first)

    @property
    def title(self) -> str:
        """The name in quotes, for a message."""
        return f'"{self.name}"{" of LandSift 0.1" if self.family == DENSE_1 else ""}'

    def is_same(self, other: EncoderIdentity) -> bool:
        """Tell whether both make the same embeddings, whatever they are called or wherever kept."""
        return replace(self, name=other.name, checkpoint=other.checkpoint) == other


def identify(options: EncoderOptions) -> EncoderIdentity:
    preset = PRESETS[options.name]
    if not options.checkpoint:
        recipe = preset.family.preprocessing
        return EncoderIdentity(options.name, preset.architecture, preset.revision, recipe)
    path = os.path.abspath(options.checkpoint)
    architecture = options.architecture or preset.architecture
    # The dense encoder knows only its own network's stages.
    recipe = (PER_TILE if preset.family.dense else preset.family).preprocessing
    return EncoderIdentity(Path(path).stem, architecture, _digest(path), recipe, path)


def find_weights(identity: EncoderIdentity, progress: Progress) -> Path:
    """Return the weights of exactly this encoder, downloading a preset's on first use."""
    if identity.preprocessing == identity.family.preprocessing:
        if identity.checkpoint:
            if _digest(identity.checkpoint) == identity.revision:
                return Path(identity.checkpoint)
        elif identity.is_preset:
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
