"""What the catalogue's classes mean to one encoder, and what they say about tiles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from ...progress import Progress
from ..encoders.identity import EncoderIdentity
from ..encoders.text import embed_text
from ..vectors import Vectors, unit
from .catalogue import ANOMALY, ORDINARY, Catalogue, Description

# The factor by which OpenAI's CLIP turns cosines into logits.
_CLIP_SCALE = 100


class Lexicon:
    """`meanings` has a unit vector for each of `entries`."""

    def __init__(self, catalogue: Catalogue, encoder: EncoderIdentity, progress: Progress) -> None:
        self._encoder, self._progress, self.entries = encoder, progress, catalogue.entries
        sentences = [sentence for entry in self.entries for sentence in entry.sentences]
        self._known = dict(zip(sentences, embed_text(encoder, sentences, progress), strict=True))
        self.meanings = np.array([self.meaning(entry) for entry in self.entries])

    def sentences(self, sentences: Sequence[str]) -> Vectors:
        if new := [sentence for sentence in sentences if sentence not in self._known]:
            self._known.update(
                zip(new, embed_text(self._encoder, new, self._progress), strict=True)
            )
        return np.array([self._known[sentence] for sentence in sentences])

    def meaning(self, description: Description) -> Vectors:
        return unit(self.sentences(description.sentences).mean(axis=0))

    def direction(self, meaning: Vectors, width: int) -> Vectors:
        """Return what sets a meaning apart from overhead pictures at large, as an embedding."""
        return np.pad(unit(meaning - self.meanings.mean(axis=0)), (0, width - len(meaning)))

    def of_kind(self, kind: str) -> NDArray[np.bool_]:
        return np.array([entry.kind == kind for entry in self.entries])

    def logits(self, tiles: Vectors, meanings: Vectors | None = None) -> Vectors:
        """Return CLIP's zero-shot scores of each tile, by default for each entry."""
        meanings = self.meanings if meanings is None else meanings
        return _CLIP_SCALE * unit(tiles[:, : meanings.shape[1]]) @ meanings.T

    def anomaly_log_odds(self, logits: Vectors) -> Vectors:
        """Return the log odds of some anomaly against some ordinary scene."""
        anomalous, ordinary = (
            logsumexp(logits[:, self.of_kind(k)], 1) for k in (ANOMALY, ORDINARY)
        )
        return np.asarray(anomalous - ordinary)
