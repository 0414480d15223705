"""Turn text into a query direction among an index's tiles.

The method was chosen on ucmerced, resisc12, eurosat and anomaly5 (docs/benchmarks.md).
"""

from __future__ import annotations

import numpy as np

from ...errors import LandSiftError
from ...progress import Progress
from ..encoders.text import reads_text
from ..index.index import Index, Numbers
from ..vectors import Vectors, unit
from ..words.catalogue import Catalogue
from ..words.lexicon import Lexicon

# The best matches of the text that are added to it. More average out wrong ones, if enough exist.
_EXPANSION_TILES = 20
# In a small index, no more than this share of it, since what is sought may be rare.
_MAX_EXPANSION_SHARE = 0.025


def direction_of(index: Index, text: str, among: Numbers | None, progress: Progress) -> Vectors:
    """Return a (d,) unit query: the text's direction plus the mean of its best matches.

    This is pseudo-relevance feedback. Images match images far better than text does.
    """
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
    count = min(
        _EXPANSION_TILES, 1 + int(_MAX_EXPANSION_SHARE * len(index if among is None else among))
    )
    best, _ = index.nearest(words, count, among)
    return unit(words + unit(np.mean(index.centred(index.embeddings(best)), axis=0)))
