"""Turn words into a direction among an index's tiles."""

from __future__ import annotations

import numpy as np

from ...errors import LandSiftError
from ...progress import Progress
from ..encoders.text import reads_text
from ..index.index import Index, Numbers
from ..vectors import Vectors, unit
from ..words.catalogue import Catalogue
from ..words.lexicon import Lexicon

_PICTURES = 20
_RARE = 0.025


def direction_of(index: Index, text: str, among: Numbers | None, progress: Progress) -> Vectors:
    """Add to the words' meaning the look of the tiles that fit it best, which says far more."""
    encoder, catalogue = index.contents.encoder, Catalogue()
    if not reads_text(encoder):
        raise LandSiftError(
            f'The index\'s encoder "{encoder.name}" reads no words; '
            "search by example, or build the index with a CLIP encoder."
        )
    if not (description := catalogue.describe(text)).sentences:
        raise LandSiftError(
            f'"{text}" means nothing to the encoder; say in English, without "no" or "not", '
            "what is to be seen."
        )
    lexicon = Lexicon(catalogue, encoder, progress)
    words = lexicon.direction(lexicon.meaning(description), len(index.hasher.centre))
    count = min(_PICTURES, 1 + int(_RARE * len(index if among is None else among)))
    best, _ = index.nearest(words, count, among)
    return unit(words + unit(np.mean(index.centred(index.embeddings(best)), axis=0)))
