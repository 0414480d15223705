"""Embeddings reused from the previous build."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .index import Index
from .shard import Tiles
from .store import Embeddings

# Tiles decoded at a time: 13 MB of float32 with the default encoder.
_CHUNK_ROWS = 4096


class ReusedEmbeddings:
    """The tiles of some of an index's rasters, numbered anew, followed by those `added`."""

    def __init__(
        self, index: Index, sources: Sequence[int], added: Embeddings | None = None
    ) -> None:
        self._index, self._added, self._count = index, added or (), len(sources)
        self._numbers = np.full(len(index.sources), -1)
        self._numbers[list(sources)] = range(len(sources))

    def __len__(self) -> int:
        reused = (self._numbers[shard.tiles["source"]] >= 0 for shard in self._index.shards)
        return sum(int(rows.sum()) for rows in reused) + len(self._added)

    def __iter__(self) -> Iterator[tuple[Tiles, NDArray[np.float16]]]:
        for shard in self._index.shards:
            reused = np.flatnonzero(self._numbers[shard.tiles["source"]] >= 0)
            for start in range(0, len(reused), _CHUNK_ROWS):
                tiles = shard.tiles[rows := reused[start : start + _CHUNK_ROWS]]
                tiles["source"] = self._numbers[tiles["source"]]
                yield tiles, shard.embeddings(rows).astype(np.float16)
        for new, vectors in self._added:
            tiles = new.copy()
            tiles["source"] += self._count
            yield tiles, vectors
