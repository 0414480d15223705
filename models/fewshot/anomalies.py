"""Find what is wrong with a scene without labels, and say what it looks like."""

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
from .scoring import Reading, change, outlier_scores

_PLAIN_NAMES = (NORMAL, CLOUD, UNUSUAL)
# Past this lead of an ordinary description, a tile resembles no anomaly.
_ORDINARY_LEAD = 3.5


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
    Cloud that no mask covers is "cloud", and scores 0.
    """
    check_geotiff(heatmap)
    encoder, catalogue = offered_encoder(scene), Catalogue(descriptions)
    sources = find_rasters(scene, encoder)
    dates = open_dates(
        with_surroundings(scene, sources), sources, before, before_mask, encoder, progress
    )
    lexicon = Lexicon(catalogue, encoder, progress) if reads_text(encoder) else None
    readings = [Reading.of(date, lexicon, progress) for date in dates]
    tiles, is_cloud = dates[0], np.any([reading.is_cloud for reading in readings], axis=0)
    excess = np.zeros(len(is_cloud), np.float32)
    for level in np.unique(tiles.levels[~is_cloud]):
        clear = np.flatnonzero(~is_cloud & (tiles.levels == level))
        if before:
            excess[clear] = change(readings[0], readings[1], clear, progress)
        else:
            excess[clear] = outlier_scores(readings[0], clear, progress)
    scores = np.square(excess) / (1 + np.square(excess))
    names = [*_PLAIN_NAMES, *(entry.name for entry in catalogue.entries if entry.kind == ANOMALY)]
    labels = np.where(is_cloud, names.index(CLOUD), names.index(NORMAL))
    if (found := scores >= 0.5).any():
        labels[found] = _kinds(readings[0].leads[found]) if lexicon else names.index(UNUSUAL)
    tiles, inside = in_area(tiles, scene, sources)
    labels, scores = labels[inside], scores[inside]
    if heatmap:
        tiles.cells.write(scores, heatmap, Layout(("anomaly",), tags={HEATMAP_TAG: "yes"}))
    used, labels = np.unique(labels, return_inverse=True)
    return Labelling(tiles, [names[number] for number in used], labels, scores).scene_map(areas)


def _kinds(leads: NDArray[np.float32]) -> NDArray[np.intp]:
    """Name the found tiles. A scene mostly has one disaster, so all of them get half the say."""
    blended = (leads + leads.mean(axis=0)) / 2
    named = len(_PLAIN_NAMES) + blended.argmax(axis=1)
    return np.where(blended.max(axis=1) > -_ORDINARY_LEAD, named, _PLAIN_NAMES.index(UNUSUAL))
