"""The integer index (after Chen et al., FISH): one number per tile, and a search around it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.chips import Chip, as_rgb, cut_window
from ...imagery.raster import Raster
from ...imagery.reader import VISUAL, RasterReader
from ...progress import Progress, counted
from ..model_file import Tensors
from .shard import Tiles

# Of the chips that the VQ-VAE takes, in pixels. Its map of codes is then 16 x 16.
SIDE = 64
# Caps the reading and the memory, at 25 MB. Training draws only 4,800 chips in all.
TRAINING_TILES = 2000
# Candidates on either side of the query's key. More raise the recall, and the time of a search.
_NEIGHBOURS = 250
# Chips per pass of the VQ-VAE: 3 MB of pixels.
_BATCH = 256

Keys = NDArray[np.int64]


class SortedKeys:
    """The tiles' keys in sorted order, so that the neighbours of a key are one slice.

    This replaces the paper's van Emde Boas tree; docs/hashes.md says why.
    """

    def __init__(self, path: Path, rows: int) -> None:
        self._keys, self._numbers = np.asarray(np.memmap(path, "<i8", "r", shape=(2, rows)))

    @staticmethod
    def pack(keys: Keys) -> bytes:
        order = np.argsort(keys, kind="stable")
        return np.array([keys[order], order], "<i8").tobytes()

    def around(self, key: int, count: int, among: NDArray[np.intp] | None) -> NDArray[np.intp]:
        """Return the tiles on both sides of `key`: a fixed number, or `count` if that is more."""
        keys, numbers = self._keys, self._numbers
        if among is not None:
            keys, numbers = (values[np.isin(numbers, among)] for values in (keys, numbers))
        middle = int(np.searchsorted(keys, key) + np.searchsorted(keys, key, "right")) // 2
        half_width = max(_NEIGHBOURS, count // 2)
        found = np.asarray(numbers[max(middle - half_width, 0) : middle + half_width], np.intp)
        if ((found < 0) | (found >= len(self._keys))).any():
            raise LandSiftError("The index's integer keys are damaged; build it again.")
        return found


def fit_keys(rasters: Sequence[Raster], tiles: Tiles, progress: Progress) -> Tensors:
    from .vqvae import train_vqvae

    sample = tiles[:: 1 + len(tiles) // TRAINING_TILES]
    chips = counted(_chips(rasters, sample), len(sample), "tiles read", progress)
    return train_vqvae(np.array(list(chips)), progress)


def tile_keys(model: Tensors, rasters: Sequence[Raster], tiles: Tiles, progress: Progress) -> Keys:
    from .vqvae import VqVae

    network, parts = VqVae.of(model), []
    chips = counted(_chips(rasters, tiles), len(tiles), "integer keys", progress)
    while batch := list(islice(chips, _BATCH)):
        parts.append(network.keys(np.array(batch)))
    return np.concatenate(parts)


def chip_key(model: Tensors, chip: Chip) -> int:
    from PIL import Image

    from .vqvae import VqVae

    small = Image.fromarray(as_rgb(chip)).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return int(VqVae.of(model).keys(np.asarray(small)[None])[0])


def _chips(rasters: Sequence[Raster], tiles: Tiles) -> Iterator[Chip]:
    for source, group in groupby(tiles, lambda tile: tile["source"]):
        with RasterReader(rasters[source], VISUAL) as reader:
            for tile in group:
                chip = cut_window(reader, Window(*tile.tolist()[2:]), SIDE)
                yield np.zeros((SIDE, SIDE, 3), np.uint8) if chip is None else as_rgb(chip)
