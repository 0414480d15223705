"""A shard: the places, codes and compact vectors of consecutive tiles, in one mappable file."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...options.grid import LEVELS
from ..vectors import Vectors, lengths
from .hashing import Codes, Hasher

# A shard is packed in memory, and this many tiles make 109 MB with the default encoder.
SHARD_ROWS = 2**17
# Tiles converted to float32 at a time: 1.6 MB with the default encoder, to stay in the CPU's cache.
_CHUNK_ROWS = 512

TILE = np.dtype([(name, "<i4") for name in ("source", "level", "left", "top", "width", "height")])
Tiles = NDArray[np.void]
"""Records of type `TILE`: a raster's number in the index, and a window of its pixels."""


def by_source(tiles: Tiles) -> dict[int, NDArray[np.intp]]:
    """Return the positions of each raster's tiles, in rising order."""
    order = np.argsort(tiles["source"], kind="stable")
    numbers, starts = np.unique(tiles["source"][order], return_index=True)
    return defaultdict(
        lambda: order[:0], zip(numbers.tolist(), np.split(order, starts[1:]), strict=False)
    )


def layout(rows: int, dimensions: int, bits: int) -> np.dtype[Any]:
    """Return the record type of a shard file, as in docs/index-format.md.

    A vector is `offset + step * bytes`, uncentred; `lengths` are those of the centred vectors.
    """
    return np.dtype(
        [
            ("codes", "<u8", (bits // 64, rows)),
            ("offset", "<f4", (dimensions,)),
            ("step", "<f4", (dimensions,)),
            ("lengths", "<f4", (rows,)),
            ("tiles", TILE, (rows,)),
            ("bytes", "u1", (rows, dimensions)),
        ]
    )


def pack(tiles: Tiles, vectors: NDArray[np.float16], hasher: Hasher) -> memoryview:
    """Return the bytes of a shard: (n, d) vectors quantised to 8 bits, with codes and tiles."""
    record = np.zeros((), layout(len(tiles), vectors.shape[1], len(hasher.planes)))
    offset = vectors.min(axis=0).astype(np.float32)
    step = (vectors.max(axis=0) - offset) / 255 + 1e-12
    record["tiles"], record["offset"], record["step"] = tiles, offset, step
    for start in range(0, len(tiles), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        record["bytes"][rows] = ((vectors[rows] - offset) / step).round()
        centred = offset + step * record["bytes"][rows] - hasher.centre
        record["codes"][:, rows] = hasher.codes(centred)
        record["lengths"][rows] = lengths(centred)
    return record.reshape(1).view(np.uint8).data


class Shard:
    """A memory-mapped shard. Tiles are checked as read against the rasters' (n, 2) `sizes`."""

    def __init__(self, path: Path, rows: int, hasher: Hasher, sizes: NDArray[np.int64]) -> None:
        bits, dimensions = hasher.planes.shape
        record = np.asarray(np.memmap(path, layout(rows, dimensions, bits), "r", shape=()))
        self.codes: Codes = record["codes"]
        self._path, self._tiles, self._sizes = path, record["tiles"], sizes
        self._bytes, self._lengths, self._step = record["bytes"], record["lengths"], record["step"]
        self._offset, self._centre = record["offset"], hasher.centre

    def __len__(self) -> int:
        return len(self._tiles)

    @cached_property
    def tiles(self) -> Tiles:
        return self.tiles_at(slice(None))

    def tiles_at(self, rows: NDArray[np.intp] | slice) -> Tiles:
        tiles: Tiles = self._tiles[rows]
        numbers = tiles.view("<i4").reshape(-1, TILE.itemsize // 4)
        room = self._sizes.take(tiles["source"], axis=0, mode="clip") - numbers[:, 2:4]
        if len(tiles) and not (
            numbers.min() >= 0
            and tiles["source"].max() < len(self._sizes)
            and tiles["level"].max() < LEVELS.high
            and ((numbers[:, 4:] > 0) & (numbers[:, 4:] <= room)).all()
        ):
            raise LandSiftError(
                f'"{self._path}" is damaged (a tile is off its raster); build the index again.'
            )
        return tiles

    def embeddings(self, rows: NDArray[np.intp]) -> Vectors:
        return np.asarray(self._offset + self._step * self._bytes[rows])

    def cosines(self, queries: Vectors, rows: NDArray[np.intp]) -> Vectors:
        """Return the (n,) or (m, n) cosines of `rows` with (d,) or (m, d) centred unit queries."""
        centred = self.products(queries, rows) - queries @ self._centre
        return np.asarray(centred.T / self._lengths[rows])

    def products(self, vectors: Vectors, rows: NDArray[np.intp]) -> Vectors:
        """Return `embeddings(rows) @ vectors.T`, without decoding the tiles."""
        weights = (vectors * self._step).T
        chunks = np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS))
        stored = (self._bytes.take(chunk, axis=0) for chunk in chunks)
        products = np.concatenate([each.astype(np.float32) @ weights for each in stored])
        return np.asarray(products + vectors @ self._offset)
