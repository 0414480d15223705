"""Opening and searching ten million modelled tiles, beside one million. It needs 10 GB of disk."""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from ..models.index.store import close_indexes, open_index, write_index
from ..models.search.ranking import rank_places
from .common import banepa_index, header, median_ms, row
from .million import modelled, on_a_grid, vast


class _Millions:
    """Each further million is the first plus a small shift of its own, on ground of its own."""

    def __init__(self, vectors: np.ndarray, count: int) -> None:
        self._first, self._count = on_a_grid(vectors), count

    def __len__(self) -> int:
        return self._count * len(self._first)

    def __iter__(self):
        random, vectors = np.random.default_rng(1), self._first.vectors
        for million in range(self._count):
            tiles = self._first.tiles.copy()
            tiles["top"] += million * 100_000
            shift = (vectors[random.integers(len(vectors))] - vectors[million]) * (million > 0) / 3
            for start in range(0, len(tiles), 100_000):
                yield tiles[start : start + 100_000], vectors[start : start + 100_000] + shift


def main() -> None:
    random, banepa = np.random.default_rng(0), open_index(banepa_index())
    real = random.permutation(banepa.embeddings(np.arange(len(banepa))))
    queries, vectors = real[:100], modelled(real[100:], 10**6, random)
    contents, first = vast(replace(banepa.contents, sources=tuple(banepa.sources))), None
    header("tiles", "on disk", "opening", "read by opening", "top 100 places", "of a million's")
    for millions in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            write_index(
                path := Path(folder, "many.landsift"), contents, _Millions(vectors, millions)
            )
            size = sum(file.stat().st_size for file in Path(folder).rglob("*.*"))
            start, read = time.perf_counter(), psutil.Process().io_counters().read_chars
            index = open_index(path)
            opening = 1000 * (time.perf_counter() - start)
            read = psutil.Process().io_counters().read_chars - read
            searches = [partial(rank_places, index, q, 100) for q in index.centred(queries)]
            median_ms(searches)
            first = first or median_ms(searches)
            query = first if millions == 1 else median_ms(searches)
            figures = (
                f"{size / 1e9:.1f} GB",
                f"{opening:.0f} ms",
                f"{read / 1e6:.0f} MB",
                f"{query:.1f} ms",
            )
            row(f"{len(index):,}", *figures, f"{query / first:.1f}x")
            del index, searches
            close_indexes()
