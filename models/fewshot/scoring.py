"""Anomaly scores of tiles: embedding distances, divided by a threshold derived from the scene.

A score of 1 or more is an anomaly. docs/benchmarks.md gives the results of these constants on the
Santa Rosa fire and on scenes without a disaster.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.raster import Raster
from ...progress import Progress
from ..index.index import Numbers
from ..scenes.tiles import TiledScene
from ..vectors import Vectors, unit
from ..words.catalogue import ANOMALY, CLOUD, ORDINARY
from ..words.lexicon import Lexicon
from .ruins import is_ruined, ruin_margins

# Each tile is compared with this many others, so that time grows only linearly with the scene.
_SAMPLE_TILES = 1024
# Tiles scored at a time. Their float32 distances to the sample take 8 MB.
_CHUNK_TILES = 2048
# With fewer than 3 x 3 tiles, the median distance says little about what is usual.
_MIN_TILES = 9
# k of the k-th nearest neighbour, as a share of the sample. A kind of ground that covers more of
# the scene than this is no outlier.
_NEIGHBOUR_SHARE = 0.08
# Closer than this, two embeddings differ by little more than resampling and rounding.
_NOISE_DISTANCE = 0.03
# Ash and bright roofs whiten less of a tile than this.
_MIN_CLOUD_WHITE = 0.15
# In a small scene the nearest are the tile itself and perhaps others of the same anomaly.
_MIN_NEIGHBOURS = 3
# The threshold, in medians of the scene's distances. Less finds more, with more false alarms.
_THRESHOLD_MEDIANS = 2
# Zero-shot log odds this far above the scene's median double a score. Single tiles' log odds are
# noisy, so they only nudge it.
_LOG_ODDS_PER_DOUBLING = 8
# A tile's change in log odds is averaged over the tenth of the sample that changed most alike.
_TILES_PER_NEIGHBOUR = 10
# In distances between different places. Nearly equal dates would else flag the slightest change.
_HIGH_THRESHOLD_FLOOR = 0.5
# In the same unit: ground is destroyed if it differs from itself nearly as two places do.
_LOW_THRESHOLD = 0.9
# The threshold stays this factor above the least changed tiles, which show what season and sensor
# alone do.
_UNCHANGED_QUANTILE, _UNCHANGED_MARGIN = 0.05, 1.1
# The rise in log odds at which the threshold starts to sink, and the further rise that takes it to
# its lowest. An earlier ramp finds more damage, and more changes of season.
_RAMP_START, _RAMP_WIDTH = 0.5, 1.5
# In CLIP logits of "cloud" over the best ordinary description: what suffices without any white, and
# what suffices next to a cloud. Less hides more cloud, and more smoke and bright ground.
_CLOUD_MARGIN, _EDGE_MARGIN = 1, -1.5
# A partly white tile needs only this margin, and the whiter it is the less.
_WHITE_MARGIN, _MARGIN_PER_WHITE = -1, 1.5
# A stretch turns the brightest ground white too, so there only a tile this white gets that relief.
_STRETCHED_WHITE = 0.85
# Bytes whose stretch ends under this show under 2 % of cloud; what it whitens is pale ground.
_CLOUD_BYTE = 215
# Spreads the scores of ruins over about the range that those of change have.
_RUIN_LOGITS_PER_DOUBLING = 2
# These happen on water. A field or a pond that turns green resembles them, and is no disaster.
_ON_WATER = ("algal bloom", "oil spill")


@dataclass(frozen=True)
class ZeroShotScores:
    """CLIP's zero-shot scores for the tiles of one date; zeros if the encoder reads no text.

    Attributes:
        log_odds: (tiles,) log odds of any anomaly on land against any ordinary scene.
        margins: (tiles, anomalies) logit of each anomaly, minus the best ordinary one.
        is_cloud: (tiles,) whether a tile shows cloud that no mask covers.
    """

    tiles: TiledScene
    log_odds: Vectors
    margins: Vectors
    is_cloud: NDArray[np.bool_]

    @classmethod
    def of(cls, tiles: TiledScene, lexicon: Lexicon | None, progress: Progress) -> ZeroShotScores:
        count, white = len(tiles.numbers), tiles.coverage["white"]
        if lexicon is None:
            nothing = np.zeros(count, np.float32)
            return cls(tiles, nothing, nothing[:, None], (white > 0.5) & (not tiles.has_mask))
        chunks = _chunks(np.arange(count), progress)
        logits = np.vstack([lexicon.logits(tiles.embeddings(chunk)) for chunk in chunks])
        margins = logits - logits[:, lexicon.of_kind(ORDINARY)].max(axis=1, keepdims=True)
        cloud = margins[:, lexicon.of_kind(CLOUD)].max(axis=1, initial=-np.inf)
        is_cloud = _clouds(tiles, cloud)
        on_land = np.where([entry.name in _ON_WATER for entry in lexicon.entries], -100, logits)
        return cls(
            tiles, lexicon.anomaly_log_odds(on_land), margins[:, lexicon.of_kind(ANOMALY)], is_cloud
        )


def outlier_scores(zero_shot: ZeroShotScores, positions: Numbers, progress: Progress) -> Vectors:
    """Return the (n,) k-nearest-neighbour outlier scores of the tiles at `positions`.

    A score is the cosine distance to the k-th nearest sampled tile, divided by twice the median of
    those distances. Zero-shot log odds above the scene's median raise it.
    """
    if len(positions) < _MIN_TILES:
        raise LandSiftError(
            f"Only {len(positions)} tiles show the ground, too few to compare with each other; "
            "choose a smaller tile size or fewer levels, or give an earlier image."
        )
    tiles = zero_shot.tiles
    sample = tiles.embeddings(_sample(positions))
    rank = max(_MIN_NEIGHBOURS, int(_NEIGHBOUR_SHARE * len(sample)))
    distances = np.concatenate(
        [
            np.partition(1 - tiles.embeddings(chunk) @ sample.T, rank)[:, rank].clip(0)
            for chunk in _chunks(positions, progress)
        ]
    )
    log_odds = zero_shot.log_odds[positions] - np.median(zero_shot.log_odds[positions])
    threshold = _THRESHOLD_MEDIANS * max(np.median(distances), _NOISE_DISTANCE)
    return np.asarray(distances / threshold * 2 ** (log_odds / _LOG_ODDS_PER_DOUBLING))


def ruin_scores(
    zero_shot: ZeroShotScores, lexicon: Lexicon, positions: Numbers, progress: Progress
) -> Vectors:
    """Return (n,) scores that reach 1 on the ash and rubble of a widely ruined scene."""
    tiles, sample = zero_shot.tiles, zero_shot.tiles.embeddings(_sample(positions))
    if not is_ruined(lexicon, sample):
        return np.zeros(len(positions), np.float32)
    chunks = _chunks(positions, progress)
    margins = np.concatenate([ruin_margins(lexicon, tiles.embeddings(c), sample) for c in chunks])
    return np.asarray(2 ** (margins / _RUIN_LOGITS_PER_DOUBLING))


def change_scores(
    after: ZeroShotScores, before: ZeroShotScores, positions: Numbers, progress: Progress
) -> Vectors:
    """Return the (n,) cosine distances between two dates at `positions`, over a threshold.

    The threshold is twice the median distance. That would find nothing where most of the scene is
    destroyed, so where the zero-shot log odds of an anomaly rose, it sinks towards the median
    distance between two different places.
    """

    def differences(subset: Numbers) -> Vectors:
        return after.tiles.embeddings(subset) - before.tiles.embeddings(subset)

    sample = _sample(positions)
    directions = unit(differences(sample))
    log_odds_changes = (after.log_odds - before.log_odds)[sample]
    neighbours, parts = max(1, len(sample) // _TILES_PER_NEIGHBOUR), []
    for chunk in _chunks(positions, progress):
        difference = differences(chunk)
        # One tile's log odds are noisy, so average them over tiles that changed in the same way.
        nearest = np.argpartition(-difference @ directions.T, neighbours - 1)[:, :neighbours]
        parts.append(
            [np.square(difference).sum(axis=1) / 2, log_odds_changes[nearest].mean(axis=1)]
        )
    distances, log_odds = np.hstack(parts)
    earlier = before.tiles.embeddings(sample)
    between_places = max(float(np.median(1 - earlier @ earlier.T)), 2 * _NOISE_DISTANCE)
    high = max(_THRESHOLD_MEDIANS * np.median(distances), _HIGH_THRESHOLD_FLOOR * between_places)
    unchanged = _UNCHANGED_MARGIN * np.quantile(distances, _UNCHANGED_QUANTILE)
    low = min(high, max(_LOW_THRESHOLD * between_places, unchanged))
    ramp = np.clip((log_odds - _RAMP_START) / _RAMP_WIDTH, 0, 1)
    return np.asarray(distances / (high * (low / high) ** ramp))


def _clouds(tiles: TiledScene, margins: Vectors) -> NDArray[np.bool_]:
    """Return a (tiles,) cloud mask, from whiteness and the zero-shot `margins` of cloud.

    It works by hysteresis: a tile that touches a sure cloud needs less evidence.
    """
    white = tiles.coverage["white"]
    if tiles.has_mask:
        return np.zeros(len(margins), bool)
    rasters = [source.raster for source in tiles.index.sources]
    if all(map(_is_pale, rasters)):
        return np.asarray((margins > _CLOUD_MARGIN) & (white > _MIN_CLOUD_WHITE))
    is_stretched = any(raster.stretch for raster in rasters)
    needed = np.where(
        is_stretched & (white < _STRETCHED_WHITE), 0, _WHITE_MARGIN - _MARGIN_PER_WHITE * white
    )
    is_cloud = (margins > _CLOUD_MARGIN) | (white > _MIN_CLOUD_WHITE) & (margins > needed)
    possible = np.flatnonzero((white > _MIN_CLOUD_WHITE) | (margins > _EDGE_MARGIN))
    outlines = shapely.polygons(tiles.cells.corners[possible])
    clouds = shapely.STRtree(outlines[is_cloud[possible]])
    is_cloud[possible[clouds.query(outlines)[0]]] = True
    return np.asarray(is_cloud)


def _is_pale(raster: Raster) -> bool:
    """Tell the images whose ground passes for cloud: grey ones, and dull bytes once stretched."""
    high = min(raster.stretch.high) if raster.stretch and raster.kind == "uint8" else _CLOUD_BYTE
    return high < _CLOUD_BYTE or len(raster.bands) == 1


def _sample(positions: Numbers) -> Numbers:
    return np.sort(np.random.default_rng(0).permutation(positions)[:_SAMPLE_TILES])


def _chunks(positions: Numbers, progress: Progress) -> Iterator[Numbers]:
    for start in range(0, len(positions), _CHUNK_TILES):
        progress(start / len(positions))
        yield positions[start : start + _CHUNK_TILES]
