"""Answer a query with ranked hits."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...options.results import HeatmapRequest, Hit, IndexSummary, SearchResult
from ...options.search import Query
from ...progress import Countdown, Progress, silent
from ..encoders.base import Encoder
from ..encoders.loading import load_encoder
from ..index.index import Index
from ..index.store import open_index
from ..vectors import Vectors, unit
from .examples import cut_examples
from .ranking import rank_places


def prepare_search(
    index: Path, outputs: Sequence[Path] = (), progress: Progress = silent
) -> IndexSummary:
    """Check an index, and that `outputs` would not overwrite its imagery; then load its encoder."""
    opened = open_index(index)
    for output in outputs:
        opened.protect(output)
    _encoder(opened, progress)
    return opened.summary()


def search_similar(index: Path, query: Query, progress: Progress = silent) -> SearchResult:
    """Find the places in `index` that look most like the query's examples."""
    opened = open_index(index)
    encoder = _encoder(opened, progress)
    ids = [region.id for region in query.regions] + [None] * bool(query.image)
    countdown = Countdown(progress, len(ids), "examples")
    directions, hits = [], []
    for done, patch in enumerate(cut_examples(opened, query, encoder.size)):
        countdown.reach(done)
        directions.append(opened.centred(encoder.embed(patch[None]))[0])
        if query.each:
            hits += _hits(opened, directions[-1], query.count, ids[done])
    if not query.each:
        directions = [unit(np.mean(directions, axis=0))]
        hits = _hits(opened, directions[0], query.count, ids[0] if len(ids) == 1 else None)
    heatmap = None
    if opened.placement.is_one_map:
        best = opened.tiles(np.array([hit.tile for hit in hits if hit.rank == 1]))
        heatmap = HeatmapRequest(np.array(directions).tolist(), int(np.median(best["level"])))
    return SearchResult(hits, opened.placement.crs, heatmap)


def _encoder(index: Index, progress: Progress) -> Encoder:
    contents = index.contents
    return load_encoder(contents.encoder, progress, full_precision=contents.full_precision)


def _hits(index: Index, direction: Vectors, count: int, query: int | None) -> list[Hit]:
    numbers, scores = rank_places(index, direction, count)
    tiles = index.tiles(numbers)
    paths = [index.sources[source].scene.path for source in tiles["source"]]
    corners = index.placement.corners(tiles).tolist()
    found = zip(scores.tolist(), paths, numbers.tolist(), corners, strict=True)
    return [
        Hit(rank, round(score, 4), path, query, tile, ring)
        for rank, (score, path, tile, ring) in enumerate(found, 1)
    ]
