"""How much of each tile shows the ground."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..progress import Progress
from .picture import read_picture
from .raster import Raster
from .reader import VISUAL, RasterReader

COVERAGE = np.dtype([("masked", "<f4"), ("missing", "<f4"), ("white", "<f4")])
"""The shares of a tile that are under a cloud mask, without data, and as bright as cloud."""

# A thousand samples give a tile's share to within a few percent.
_SAMPLES_PER_SIDE = 32
# Of the full range, in every band: cloud is both bright and colourless.
_WHITE = 215 / 255


def measure_coverage(
    raster: Raster, tiles: NDArray[np.void], progress: Progress
) -> NDArray[np.void]:
    """Return `COVERAGE` for records of left, top, width and height, a coarse strip at a time."""
    shares = np.zeros(len(tiles), COVERAGE)
    shrink = max(1, int(tiles["height"].min()) // _SAMPLES_PER_SIDE)
    breaks = np.flatnonzero(np.diff(tiles["top"]) | np.diff(tiles["height"])) + 1
    with RasterReader(raster, VISUAL) as reader:
        for numbers in np.split(np.arange(len(tiles)), breaks):
            progress(numbers[0] / len(tiles))
            row = tiles[numbers]
            lefts, rights = row["left"], row["left"] + row["width"]
            left, top = int(lefts.min()), int(row["top"][0])
            strip = Window(left, top, int(rights.max()) - left, int(row["height"][0]))
            picture = read_picture(reader, strip, shrink)
            full_range = 255 if picture.planes.dtype == np.uint8 else 1
            white = picture.valid & (picture.planes.min(axis=0) >= _WHITE * full_range)
            starts, stops = (lefts - left) // shrink, -((left - rights) // shrink)
            planes = (reader.obscured(strip, shrink), ~picture.content, white)
            for name, plane in zip(COVERAGE.names or (), planes, strict=True):
                sums = np.append(0, plane.mean(axis=0).cumsum())
                shares[name][numbers] = (sums[stops] - sums[starts]) / (stops - starts)
    return shares
