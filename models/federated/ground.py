"""Where examples overlap, and the weights that make them count once there.

A tile is taken as 8 x 8 spots of a lattice that does not depend on the other examples.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...imagery.fingerprint import sampled_digest
from ..scenes.placing import LabelledWindow
from ..vectors import Vectors

# Tiles an eighth of their side apart are told apart; finer would only cost memory.
_SIDE = 8
# Lattice steps go up in quarter octaves, so 8 of them are within 9 % of a tile's side.
_STEPS_PER_OCTAVE = 4
# Sums of this many spots take 25 MB at a time.
_CHUNK = 4096
# Enough of a chip's file to tell a copy from another picture.
_DIGEST_BYTES = 2**18


@dataclass(frozen=True)
class Footprints:
    """`spots` is (tiles, 64) lattice numbers. `shares` is (tiles,) and sums to 1 per feature."""

    spots: NDArray[np.intp]
    shares: NDArray[np.float64]

    @classmethod
    def of(cls, windows: Sequence[LabelledWindow]) -> Footprints:
        tiles = Counter(example.title for example in windows)
        lattices: dict[Hashable, int] = {}
        keys, offsets = np.empty((len(windows), _SIDE, _SIDE), np.int64), np.arange(_SIDE)
        for key, example in zip(keys, windows, strict=True):
            lattice, (column, row) = _place(example)
            origin = hash((lattices.setdefault(lattice, len(lattices)),)) // 4
            key[:] = origin + ((column + offsets) << 31) + (row + offsets)[:, None]
        spots = np.unique(keys, return_inverse=True)[1].reshape(len(windows), -1)
        return cls(spots, np.array([1 / tiles[example.title] for example in windows]))

    def subset(self, positions: NDArray[np.intp]) -> Footprints:
        return Footprints(self.spots[positions], self.shares[positions])

    def areas(self, labels: NDArray[np.intp], classes: int) -> NDArray[np.float64]:
        """Return the ground that each class covers, in tiles."""
        covered = [len(np.unique(self.spots[labels == number])) for number in range(classes)]
        return np.asarray(np.array(covered) / _SIDE**2)

    def weights(self, vectors: Vectors, labels: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return (tiles,) weights for summing (tiles, d) unit vectors by class.

        The vectors on each spot are summed, and the sum is cut back to length 1. That is a
        projection onto a ball, which never widens a difference. So adding or removing one feature
        moves all class sums together by at most 1, and so does a stack of examples on one place.
        """
        spots, count = self.spots.ravel(), int(self.spots.max(initial=0)) + 1
        tiles = np.arange(len(labels)).repeat(_SIDE**2)
        crowded = (np.bincount(spots, self.shares[tiles], count) > 1)[spots]
        tiles, classes = tiles[crowded], int(labels.max(initial=0)) + 1
        groups, rows = np.unique(spots[crowded] * classes + labels[tiles], return_inverse=True)
        members = csr_array((self.shares[tiles], (rows, tiles)), (len(groups), len(labels)))
        squares, exact = np.zeros(count), vectors.astype(float)
        for start in range(0, len(groups), _CHUNK):
            some = np.s_[start : start + _CHUNK]
            np.add.at(squares, groups[some] // classes, ((members[some] @ exact) ** 2).sum(axis=1))
        return np.asarray(self.shares * (squares.clip(1) ** -0.5)[self.spots].mean(axis=1))


def _place(example: LabelledWindow) -> tuple[Hashable, list[int]]:
    """Return what names a tile's lattice, and the column and row of its middle in that."""
    (left, top, width, height), raster = example.window, example.raster
    grid, transform = raster.grid, raster.grid.transform
    middle = np.array(transform @ (left + width / 2, top + height / 2))
    sides = np.hypot((transform.a, transform.b), (transform.d, transform.e)) * (width, height)
    levels = (_STEPS_PER_OCTAVE * np.log2(sides / _SIDE)).round()
    system = grid.crs if grid.is_georeferenced else None
    if not system:
        is_whole = (width, height) == (grid.width, grid.height) and Path(raster.path).is_file()
        system = sampled_digest(Path(raster.path), _DIGEST_BYTES) if is_whole else raster.path
    cell = (middle / 2 ** (levels / _STEPS_PER_OCTAVE)).round()
    return (system, *levels.tolist()), [int(number) % 2**30 for number in cell]
