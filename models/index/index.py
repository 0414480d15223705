"""An open index, and the search for the tiles nearest to a vector."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cache import Cache
from ...imagery.reader import VISUAL, RasterReader
from ...options.results import IndexSummary
from ..cores import core_count
from ..vectors import Vectors, unit
from .codes import Code
from .hashing import Codes, Hasher
from .integer import SortedKeys
from .manifest import Contents
from .placement import Placement
from .shard import Shard, Tiles
from .sources import Source

Numbers = NDArray[np.intp]
"""Tiles, by their position in the index."""

# Tiles that the Hamming scan passes on to exact ranking. More raise the recall, which is 0.97 among
# a million (docs/benchmarks.md), and the time.
_MIN_SHORTLIST = 3000
# For a long ranking the shortlist grows in proportion, to keep up the recall.
_SHORTLIST_PER_RESULT = 8
# Prime, so that the sample does not fall into step with a grid.
_SAMPLE_STEP = 29
# Tiles that the first scan passes on to the second, for each that is shortlisted.
_ROUGH_PER_SHORTLISTED = 10
# NumPy lets go of the interpreter while it scans, so each core can take a shard.
_threads = ThreadPoolExecutor(core_count())
# Several times the dimensions of an embedding, and quick to decode.
_COVARIANCE_TILES = 4096


class Index:
    def __init__(
        self,
        path: Path,
        contents: Contents,
        hasher: Hasher,
        shards: Sequence[Shard],
        code: Code,
        keys: SortedKeys | None = None,
    ) -> None:
        self.path, self.contents, self.shards = path, contents, shards
        self.code, self._keys = code, keys
        self.sources = [source.relocated(path) for source in contents.sources]
        self.hasher = hasher
        self._starts = np.cumsum([0, *map(len, shards)])
        self._readers: Cache[RasterReader] = Cache(2)

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def placement(self) -> Placement:
        return Placement([source.scene.grid for source in self.sources])

    def summary(self) -> IndexSummary:
        encoder, revision = self.contents.encoder.name, self.contents.recipe
        return IndexSummary(str(self.path), len(self), len(self.sources), encoder, revision)

    def reader(self, source: Source) -> RasterReader:
        """Indexed rasters stay open, as a large VRT opens slower than a search runs."""
        reader = RasterReader(source.raster, VISUAL)
        key = (source.scene.path, threading.get_ident())
        # Only of a source with files would we notice a change.
        return self._readers.get(key, lambda: reader) if source.files else reader

    def centred(self, embeddings: Vectors) -> Vectors:
        """Subtract the collection's mean from (n, d) embeddings, and scale them to length 1."""
        return unit(embeddings - self.hasher.centre)

    def tiles(self, numbers: Numbers) -> Tiles:
        return self._gather(numbers, Shard.tiles_at)

    def embeddings(self, numbers: Numbers) -> Vectors:
        return self._gather(numbers, Shard.embeddings)

    def products(self, vectors: Vectors, numbers: Numbers) -> Vectors:
        """Return (tiles, m): the products of these tiles' embeddings with (m, d) vectors."""
        return self._gather(numbers, lambda shard, rows: shard.products(vectors, rows))

    def nearest(
        self, direction: Vectors, count: int, among: Numbers | None = None
    ) -> tuple[Numbers, Vectors]:
        """Return the `count` most similar tiles and their cosines, best first.

        A Hamming scan over all codes picks a shortlist, which the vectors then rank.
        """
        size = max(_MIN_SHORTLIST, _SHORTLIST_PER_RESULT * count)
        numbers = self._shortlist(direction, size, among)
        cosines = self._cosines(direction, numbers)
        best = np.argsort(-cosines)[:count]
        return numbers[best], cosines[best]

    def nearest_codes(
        self, embedding: Vectors, key: int | None, count: int, among: Numbers | None = None
    ) -> tuple[Numbers, Vectors]:
        """Rank by Hamming distance; the cosine only breaks ties. Scores fall from 1 to -1.

        With `key`, only its neighbours in the integer index are ranked, if they beat chance.
        """
        centred, bits = embedding - self.hasher.centre, self.hasher.bits
        numbers = among
        if self._keys and key is not None:
            numbers = self._keys.around(key, count, among)
        if numbers is None:
            distances = np.concatenate(
                [self.hasher.differing_bits(centred, s.codes) for s in self.shards]
            )
        else:
            distances = self.hasher.differing_bits(centred, self._codes(numbers))
        furthest = int(np.searchsorted(np.bincount(distances).cumsum(), count))
        near = np.flatnonzero(distances <= min(furthest, bits // 2 if self._keys else bits))
        found = near if numbers is None else numbers[near]
        scores = 1 - (2 * distances[near] + (1 - self._cosines(unit(centred), found)) / 2) / bits
        best = np.argsort(-scores, kind="stable")[:count]
        return found[best], scores[best].astype(np.float32)

    @cached_property
    def covariance(self) -> Vectors:
        """The (d, d) second moment of a sample of the centred unit embeddings."""
        numbers = np.random.default_rng(0).choice(
            len(self), min(len(self), _COVARIANCE_TILES), replace=False
        )
        sample = self.centred(self.embeddings(numbers))
        return np.asarray(sample.T @ sample / len(sample))

    def _cosines(self, direction: Vectors, numbers: Numbers) -> Vectors:
        return self._gather(numbers, lambda shard, rows: shard.cosines(direction, rows))

    def _shortlist(self, direction: Vectors, size: int, among: Numbers | None) -> Numbers:
        # Other codes do not follow the angle to a direction that no tile has, such as a word's.
        if len(self if among is None else among) <= 2 * size or self.code.kind != "planes":
            return np.arange(len(self)) if among is None else among
        query = self.hasher.query(direction)
        sample = self._sampled_codes if among is None else self._codes(among[::_SAMPLE_STEP])
        # Selecting among a million costs more than the scan; a sample tells where to cut.
        within = np.bincount(query.rough_distances(sample)).cumsum() * _SAMPLE_STEP
        cut = int(np.searchsorted(within, size * _ROUGH_PER_SHORTLISTED))
        is_allowed = None
        if among is not None:
            (is_allowed := np.zeros(len(self), bool))[among] = True

        def scan(shard: Shard, start: int) -> tuple[Numbers, NDArray[np.uint16]]:
            is_near = query.rough_distances(shard.codes) <= cut
            if is_allowed is not None:
                is_near &= is_allowed[start : start + len(shard)]
            rows = np.flatnonzero(is_near)
            return rows + start, query.distances(shard.codes.take(rows, axis=1))

        parts = _threads.map(scan, self.shards, self._starts[:-1])
        numbers, distances = map(np.concatenate, zip(*parts, strict=True))
        return np.sort(numbers[np.argpartition(distances, min(size, len(numbers)) - 1)[:size]])

    @cached_property
    def _sampled_codes(self) -> Codes:
        return np.hstack([shard.codes[:, ::_SAMPLE_STEP] for shard in self.shards])

    def _codes(self, numbers: Numbers) -> Codes:
        return self._gather(numbers, lambda shard, rows: shard.codes.take(rows, axis=1).T).T

    def _gather(
        self, numbers: Numbers, read: Callable[[Shard, Numbers], NDArray[Any]]
    ) -> NDArray[Any]:
        """Call `read(shard, rows)` on each shard, and return the results in the order asked."""
        order = np.argsort(numbers, kind="stable")
        groups = np.split(numbers[order], np.searchsorted(numbers[order], self._starts[1:-1]))
        parts = zip(self.shards, groups, self._starts[:-1], strict=True)
        found = np.concatenate([read(shard, group - start) for shard, group, start in parts])
        answer = np.empty_like(found)
        answer[order] = found
        return answer
