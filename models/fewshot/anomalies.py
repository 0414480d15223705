"""Score tiles for anomalies without labels, and name the anomalies by zero-shot classification."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...imagery.outputs import Layout, check_geotiff
from ...imagery.sources.files import HEATMAP_TAG
from ...options.inputs import RasterInput
from ...options.results import SceneMap
from ...options.scenes import NORMAL, UNUSUAL, SceneInput
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..encoders.text import reads_text
from ..guard import writes
from ..scenes.maps import Labelling
from ..scenes.rasters import find_rasters
from ..scenes.tiles import in_area, offered_encoder, with_surroundings
from ..words.catalogue import ANOMALY, CLOUD, Catalogue
from ..words.lexicon import Lexicon
from .dates import open_dates
from .physical import physical_shares
from .ruins import shows_ruins
from .scoring import ZeroShotScores, change_scores, outlier_scores, ruin_scores

_GENERIC_NAMES = (NORMAL, CLOUD, UNUSUAL)
# In CLIP logits. If an ordinary description beats every anomaly by more, which is odds of 33 to 1,
# the tile is only "unusual". More names more tiles, and more of them wrongly.
_MAX_ORDINARY_MARGIN = 3.5
# A tile is flagged if physics finds this share of it flooded or burnt. Ponds and rivers fill less.
_PHYSICAL_SHARE = 0.3


@writes("heatmap", "areas")
@with_cpu_fallback
def find_anomalies(
    scene: SceneInput,
    before: RasterInput | None = None,
    before_mask: RasterInput | None = None,
    descriptions: str | None = None,
    heatmap: Path | None = None,
    areas: Path | None = None,
    progress: Progress = silent,
) -> SceneMap:
    """Score each tile from 0 to 1, against `before` or else against the rest of the scene.

    From 0.5 a tile is named after the anomaly that it resembles, or "unusual"; below, "normal".
    Cloud that no mask covers is "cloud", and scores 0. Infrared bands and radar also show floods
    and burn scars, however common they are.
    """
    check_geotiff(heatmap)
    encoder, catalogue = offered_encoder(scene), Catalogue(descriptions)
    sources = find_rasters(scene, encoder)
    dates = open_dates(
        with_surroundings(scene, sources), sources, before, before_mask, encoder, progress
    )
    lexicon = Lexicon(catalogue, encoder, progress) if reads_text(encoder) else None
    zero_shot = [ZeroShotScores.of(date, lexicon, progress) for date in dates]
    tiles, is_cloud = dates[0], np.any([date.is_cloud for date in zero_shot], axis=0)
    ratios = np.zeros(len(is_cloud), np.float32)
    for level in np.unique(tiles.levels[~is_cloud]):
        clear = np.flatnonzero(~is_cloud & (tiles.levels == level))
        if before:
            ratios[clear] = change_scores(zero_shot[0], zero_shot[1], clear, progress)
        else:
            ratios[clear] = outlier_scores(zero_shot[0], clear, progress)
            if lexicon and shows_ruins(sources):
                ruined = ruin_scores(zero_shot[0], lexicon, clear, progress)
                ratios[clear] = np.maximum(ratios[clear], ruined)
    names = [*_GENERIC_NAMES, *(entry.name for entry in catalogue.entries if entry.kind == ANOMALY)]
    labels = np.where(is_cloud, names.index(CLOUD), names.index(NORMAL))
    if (is_anomaly := ratios >= 1).any():
        labels[is_anomaly] = (
            _name_anomalies(zero_shot[0].margins[is_anomaly]) if lexicon else names.index(UNUSUAL)
        )
    tiles, inside = in_area(tiles, scene, sources)
    labels, ratios = labels[inside], ratios[inside]
    grid = tiles.index.sources[sources[0].number].scene.grid
    for name, shares in physical_shares(
        scene, before, before_mask, grid, tiles.tiles, progress
    ).items():
        names += [name] * (name not in names)
        labels[shares >= _PHYSICAL_SHARE] = names.index(name)
        ratios = np.maximum(ratios, shares / _PHYSICAL_SHARE * (labels != names.index(CLOUD)))
    # From 0 to 1, such that a tile at the threshold scores 0.5.
    scores = np.square(ratios) / (1 + np.square(ratios))
    if heatmap:
        tiles.cells.write(scores, heatmap, Layout(("anomaly",), tags={HEATMAP_TAG: "yes"}))
    used, labels = np.unique(labels, return_inverse=True)
    return Labelling(tiles, [names[number] for number in used], labels, scores).scene_map(areas)


def _name_anomalies(margins: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return an index into the class names for each row of (tiles, anomalies) `margins`.

    A scene mostly has one disaster, so each tile's margins are averaged with the mean of all.
    """
    blended = (margins + margins.mean(axis=0)) / 2
    named = len(_GENERIC_NAMES) + blended.argmax(axis=1)
    return np.where(
        blended.max(axis=1) > -_MAX_ORDINARY_MARGIN, named, _GENERIC_NAMES.index(UNUSUAL)
    )
