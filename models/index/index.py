"""An open index, and the search for the tiles nearest to a vector."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from ...errors import LandSiftError
from ...imagery.files import open_dataset, open_raster, reading
from ...options.results import IndexSummary
from ..vectors import Vectors, unit
from .hashing import Hasher
from .manifest import Contents
from .placement import Placement
from .shard import Shard, Tiles
from .sources import Source

Numbers = NDArray[np.intp]
"""Tiles, by their position in the index."""

_MIN_SHORTLIST = 4000
_SHORTLIST_PER_RESULT = 8
# Prime, so that the sample does not fall into step with a grid.
_SAMPLE_STEP = 29


class Index:
    def __init__(
        self, path: Path, contents: Contents, hasher: Hasher, shards: Sequence[Shard]
    ) -> None:
        self.path, self.contents, self.shards = path, contents, shards
        self.sources = [source.relocated(path) for source in contents.sources]
        self._hasher = hasher
        self._starts = np.cumsum([0, *(len(shard.tiles) for shard in shards)])
        self._dataset = lru_cache(maxsize=2)(lambda path, _thread: open_dataset(path))

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def placement(self) -> Placement:
        return Placement([source.scene for source in self.sources])

    def summary(self) -> IndexSummary:
        return IndexSummary(
            str(self.path), len(self), len(self.sources), self.contents.encoder.name
        )

    def protect(self, output: Path) -> None:
        """Refuse an output that would overwrite the imagery."""
        if any(source.includes(output) for source in self.sources):
            raise LandSiftError(f'"{output}" is indexed imagery; give the output another name.')

    @contextmanager
    def open(self, source: Source) -> Iterator[DatasetReader]:
        """Open a raster. Indexed ones stay open, as a large VRT opens slower than a search runs."""
        path = source.scene.path
        if source.files:  # Only of these would we notice a change.
            with reading(path):
                yield self._dataset(path, threading.get_ident())
        else:
            with open_raster(path) as dataset:
                yield dataset

    def centred(self, embeddings: Vectors) -> Vectors:
        """Return the directions from the collection's mean, in which tiles are compared."""
        return unit(embeddings - self._hasher.centre)

    def tiles(self, numbers: Numbers) -> Tiles:
        return self._gather(numbers, lambda shard, rows: shard.tiles[rows])

    def embeddings(self, numbers: Numbers) -> Vectors:
        return self._gather(numbers, Shard.embeddings)

    def products(self, vectors: Vectors, numbers: Numbers) -> Vectors:
        """Return (tiles, m): the products of these tiles' embeddings with (m, d) vectors."""
        return self._gather(numbers, lambda shard, rows: shard.products(vectors, rows))

    def nearest(self, direction: Vectors, count: int) -> tuple[Numbers, Vectors]:
        """Return the `count` most similar tiles and their cosines, best first.

        A Hamming scan over all codes picks a shortlist, which the vectors then rank.
        """
        numbers = self._shortlist(direction, max(_MIN_SHORTLIST, _SHORTLIST_PER_RESULT * count))
        cosines = self._gather(numbers, lambda shard, rows: shard.cosines(direction, rows))
        best = np.argsort(-cosines)[:count]
        return numbers[best], cosines[best]

    def _shortlist(self, direction: Vectors, size: int) -> Numbers:
        if len(self) <= 2 * size:
            return np.arange(len(self))
        distances = self._hasher.distances(direction, [shard.codes for shard in self.shards])
        # Selecting among a million costs more than the scan; a sample tells where to cut.
        within = np.bincount(distances[::_SAMPLE_STEP]).cumsum() * _SAMPLE_STEP
        numbers = np.flatnonzero(distances <= int(np.searchsorted(within, 1.25 * size)))
        return np.sort(numbers[np.argsort(distances[numbers], kind="stable")[:size]])

    def _gather(
        self, numbers: Numbers, read: Callable[[Shard, Numbers], NDArray[Any]]
    ) -> NDArray[Any]:
        """Ask each shard about its own tiles, and answer in the order asked."""
        order = np.argsort(numbers, kind="stable")
        groups = np.split(numbers[order], np.searchsorted(numbers[order], self._starts[1:-1]))
        parts = zip(self.shards, groups, self._starts[:-1], strict=True)
        found = np.concatenate([read(shard, group - start) for shard, group, start in parts])
        answer = np.empty_like(found)
        answer[order] = found
        return answer
