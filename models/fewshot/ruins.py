"""Ash and rubble by their description alone, for scenes in which they are too common to stand out.

The threshold was chosen on Santa Rosa and on the harmless scenes of docs/benchmarks.md.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...options.scenes import NORMAL
from ..scenes.rasters import TiledRaster
from ..vectors import Vectors
from ..words.catalogue import ORDINARY
from ..words.lexicon import Lexicon

RUINS = ("burn scar", "collapsed building")
# In metres. On coarser pixels any town looks like rubble.
_COARSEST = 2
# In CLIP logits. Intact towns and fields lie around -5, and burnt streets around -1.
_SURE, _LIKELY = -2.5, -4
# A tenth of a dense town's tiles pass the first threshold. Past this share a scene is ruined, and
# the second one holds.
_RUINED_SHARE = 0.35
# Single tiles' logits are noisy, so each is averaged with this many that look most like it.
_NEIGHBOURS = 6


def shows_ruins(sources: Sequence[TiledRaster]) -> bool:
    return all((each.raster.grid.resolution or np.inf) <= _COARSEST for each in sources)


def is_ruined(lexicon: Lexicon, sample: Vectors) -> bool:
    """Tell from (n, d) embeddings from all over a scene whether much of it is ash or rubble."""
    return bool((ruin_margins(lexicon, sample, sample) > _SURE - _LIKELY).mean() > _RUINED_SHARE)


def ruin_margins(lexicon: Lexicon, tiles: Vectors, sample: Vectors) -> Vectors:
    """Return for (n, d) embeddings a margin in logits, positive where a ruined scene has its ruins.

    `sample` holds embeddings from all over their scene.
    """
    own, others = _odds(lexicon, tiles), _odds(lexicon, sample)
    count, centre = min(_NEIGHBOURS, len(sample)), sample.mean(axis=0)
    centred = sample - centre
    distances = np.square(centred).sum(axis=1) / 2 - (tiles - centre) @ centred.T
    nearest = np.argpartition(distances, count - 1)[:, :count]
    return np.asarray((own + others[nearest].sum(axis=1)) / (count + 1) - _LIKELY)


def _odds(lexicon: Lexicon, tiles: Vectors) -> Vectors:
    """Ruins must come close to the best ordinary description, and ash must beat "normal"."""
    logits, names = lexicon.logits(tiles), [entry.name for entry in lexicon.entries]
    if not {*RUINS, NORMAL} <= set(names):  # The user's table has respelt them.
        return np.full(len(tiles), -np.inf, np.float32)
    ash, rubble, normal = (logits[:, names.index(name)] for name in (*RUINS, NORMAL))
    best = logits[:, lexicon.of_kind(ORDINARY)].max(axis=1)
    return np.asarray((ash + rubble) / 2 - best + ash - normal)
