"""A shard: the places, codes and compact vectors of consecutive tiles, in one mappable file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors, lengths
from .hashing import Codes, Hasher

SHARD_ROWS = 2**17
_CHUNK_ROWS = 512

TILE = np.dtype([(name, "<i4") for name in ("source", "level", "left", "top", "width", "height")])
Tiles = NDArray[np.void]
"""Records of type `TILE`: a raster's number in the index, and a window of its pixels."""


def layout(rows: int, dimensions: int, bits: int) -> np.dtype[Any]:
    """A vector is `offset + step * bytes`, uncentred; `lengths` are those of centred vectors."""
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
    """Return a shard's content."""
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
    def __init__(self, path: Path, rows: int, hasher: Hasher) -> None:
        bits, dimensions = hasher.planes.shape
        record = np.asarray(np.memmap(path, layout(rows, dimensions, bits), "r", shape=()))
        self.codes: Codes = record["codes"]
        self.tiles: Tiles = record["tiles"]
        self._bytes, self._lengths, self._step = record["bytes"], record["lengths"], record["step"]
        self._offset, self._centre = record["offset"], hasher.centre

    def embeddings(self, rows: NDArray[np.intp]) -> Vectors:
        return np.asarray(self._offset + self._step * self._bytes[rows])

    def cosines(self, queries: Vectors, rows: NDArray[np.intp]) -> Vectors:
        """Compare tiles with (d,) or (m, d) centred unit queries, without decoding the tiles."""
        centred = self.products(queries, rows) - queries @ self._centre
        return np.asarray(centred.T / self._lengths[rows])

    def products(self, vectors: Vectors, rows: NDArray[np.intp]) -> Vectors:
        """Return `embeddings(rows) @ vectors.T`, without decoding the tiles."""
        weights = (vectors * self._step).T
        chunks = np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS))
        products = np.concatenate([self._bytes[c].astype(np.float32) @ weights for c in chunks])
        return np.asarray(products + vectors @ self._offset)
