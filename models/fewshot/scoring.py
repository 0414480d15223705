"""How far each tile exceeds what is to be expected of its scene, where 1 is the limit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...progress import Progress
from ..index.index import Numbers
from ..scenes.tiles import TiledScene
from ..vectors import Vectors, unit
from ..words.catalogue import ANOMALY, CLOUD, ORDINARY
from ..words.lexicon import Lexicon

_SAMPLE = 1024
_CHUNK = 2048
_MIN_TILES = 9
# A kind of ground that covers more of the scene than this is no outlier.
_RARE = 0.08
# Closer than this, two embeddings differ by little more than resampling and rounding.
_NOISE = 0.03
# Ash and bright roofs whiten less of a tile than this.
_WHITE = 0.15


@dataclass(frozen=True)
class Reading:
    """What the words say of each tile of one date.

    Attributes:
        harm: The log odds of an anomaly.
        leads: (tiles, anomalies) how far each anomaly's description beats the best ordinary one.
    """

    tiles: TiledScene
    harm: Vectors
    leads: Vectors
    is_cloud: NDArray[np.bool_]

    @classmethod
    def of(cls, tiles: TiledScene, lexicon: Lexicon | None, progress: Progress) -> Reading:
        count, white = len(tiles.numbers), tiles.coverage["white"]
        if lexicon is None:
            nothing = np.zeros(count, np.float32)
            return cls(tiles, nothing, nothing[:, None], (white > 0.5) & (not tiles.has_mask))
        chunks = _chunks(np.arange(count), progress)
        logits = np.vstack([lexicon.logits(tiles.embeddings(chunk)) for chunk in chunks])
        leads = logits - logits[:, lexicon.of_kind(ORDINARY)].max(axis=1, keepdims=True)
        cloud = leads[:, lexicon.of_kind(CLOUD)].max(axis=1, initial=-np.inf)
        is_cloud = _clouds(tiles, cloud)
        return cls(tiles, lexicon.harm(logits), leads[:, lexicon.of_kind(ANOMALY)], is_cloud)


def outlier_scores(reading: Reading, positions: Numbers, progress: Progress) -> Vectors:
    """A tile is odd if even the tiles most like it are twice as far from it as is usual."""
    if len(positions) < _MIN_TILES:
        raise LandSiftError(
            f"Only {len(positions)} tiles show the ground, too few to compare with each other; "
            "choose a smaller tile size or fewer levels, or give an earlier image."
        )
    tiles = reading.tiles
    sample = tiles.embeddings(_some(positions))
    rank = max(3, int(_RARE * len(sample)))
    distances = np.concatenate(
        [
            np.partition(1 - tiles.embeddings(chunk) @ sample.T, rank)[:, rank].clip(0)
            for chunk in _chunks(positions, progress)
        ]
    )
    harm = reading.harm[positions] - np.median(reading.harm[positions])
    return np.asarray(distances / (2 * max(np.median(distances), _NOISE)) * 2 ** (harm / 8))


def change(now: Reading, then: Reading, positions: Numbers, progress: Progress) -> Vectors:
    """A tile has changed if it moved twice as far as most did.

    That would find nothing where most of the scene is destroyed. So where the words call a change
    harmful, the limit sinks towards the distance between two different places.
    """

    def moves(some: Numbers) -> Vectors:
        return now.tiles.embeddings(some) - then.tiles.embeddings(some)

    sample = _some(positions)
    directions, harms = unit(moves(sample)), (now.harm - then.harm)[sample]
    alike, parts = max(1, len(sample) // 10), []
    for chunk in _chunks(positions, progress):
        moved = moves(chunk)
        # One tile's words are noisy; those of all that changed in the same way are not.
        nearest = np.argpartition(-moved @ directions.T, alike - 1)[:, :alike]
        parts.append([np.square(moved).sum(axis=1) / 2, harms[nearest].mean(axis=1)])
    distances, harm = np.hstack(parts)
    places = then.tiles.embeddings(sample)
    apart = max(float(np.median(1 - places @ places.T)), 2 * _NOISE)
    high = max(2 * np.median(distances), apart / 2)
    low = min(high, max(0.9 * apart, 1.1 * np.quantile(distances, 0.05)))
    return np.asarray(distances / (high * (low / high) ** np.clip((harm - 0.5) / 1.5, 0, 1)))


def _clouds(tiles: TiledScene, leads: Vectors) -> NDArray[np.bool_]:
    """Find cloud by its description and its whiteness. At a cloud's edge, a hint is enough."""
    white = tiles.coverage["white"]
    if tiles.has_mask:
        return np.zeros(len(leads), bool)
    # A stretch turns the brightest ground white as well.
    is_stretched = any(source.scene.stretch for source in tiles.index.sources)
    needed = np.where(is_stretched & (white < 0.85), 0, -1 - 1.5 * white)
    is_sure = (leads > 1) | (white > _WHITE) & (leads > needed)
    hinted = np.flatnonzero((white > _WHITE) | (leads > -1.5))
    outlines = shapely.polygons(tiles.cells.corners[hinted])
    clouds = shapely.STRtree(outlines[is_sure[hinted]])
    is_sure[hinted[clouds.query(outlines)[0]]] = True
    return np.asarray(is_sure)


def _some(positions: Numbers) -> Numbers:
    return np.sort(np.random.default_rng(0).permutation(positions)[:_SAMPLE])


def _chunks(positions: Numbers, progress: Progress) -> Iterator[Numbers]:
    for start in range(0, len(positions), _CHUNK):
        progress(start / len(positions))
        yield positions[start : start + _CHUNK]
