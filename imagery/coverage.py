"""How much of a raster, or of each tile, shows the ground."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..progress import Progress
from .picture import read_picture
from .raster import Raster
from .reader import VISUAL, RasterReader
from .validity import CONVENTIONS

COVERAGE = np.dtype([("masked", "<f4"), ("missing", "<f4"), ("white", "<f4")])
"""The shares of a tile that are under a cloud mask, without data, and as bright as cloud."""

# A thousand samples give a tile's share to within a few percent.
_SAMPLES_PER_SIDE = 32
# Of the full range, in every band: cloud is both bright and colourless.
_WHITE = 215 / 255
# Along the longer side. What is left of a collar is then far thinner than a tile.
_COLLAR_SAMPLES = 2048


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


def reading_notes(raster: Raster) -> list[str]:
    """Say what was assumed about a raster, how each mask is read, and how much it hides."""
    notes, windows = list(raster.notes), raster.grid.sample_windows()
    for name, role in dict.fromkeys((mask.name, mask.role) for mask in raster.masks):
        own = tuple(mask for mask in raster.masks if (mask.name, mask.role) == (name, role))
        with RasterReader(replace(raster, masks=own)) as reader:
            share = np.mean([reader.obscured(window).mean() for window in windows])
        about = "about " if len(windows) > 1 else ""
        notes.append(f"{name}: read as {CONVENTIONS[role].title}, it masks {about}{share:.1%}")
    return notes


def without_collar(raster: Raster) -> Raster:
    """Return the raster on the part of its grid that holds the data."""
    grid, (width, height) = raster.grid, (raster.grid.width, raster.grid.height)
    middles = (
        (0, height // 2),
        (width - 1, height // 2),
        (width // 2, 0),
        (width // 2, height - 1),
    )
    with RasterReader(raster, VISUAL) as reader:
        if all(read_picture(reader, Window(*spot, 1, 1)).content.all() for spot in middles):
            return raster
        shrink = 1 + max(width, height) // _COLLAR_SAMPLES
        content = read_picture(reader, grid.window, shrink).content
    if not content.any():
        return raster
    rows, columns = (np.flatnonzero(content.any(axis=axis)) for axis in (1, 0))
    x, y = width / content.shape[1], height / content.shape[0]
    box = shapely.box(columns[0] * x, rows[0] * y, (columns[-1] + 1) * x, (rows[-1] + 1) * y)
    return raster.on(grid.around(box))
