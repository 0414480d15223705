"""The images of one event on one grid, and windows from all over them to estimate from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.pixel_grid import PixelGrid, grown
from ...imagery.raster import Raster, overlap
from ...imagery.sources.describe import describe_image
from ...options.inputs import ImageInput, RasterInput
from ...progress import Progress, silent
from ..landcover.block import Block, Mask, sample_positions
from ..landcover.study_area import StudyArea

AFTER, BEFORE = "after", "before"
SMALL_IMAGE = 1100**2
"""Up to this many pixels an image is read completely; of a larger one, about as many."""
# Together they hold about as many pixels as a small image.
_WINDOWS, _SIDE = 100, 96
# The first gives a histogram its shape; the second still has 100 pixels of a class of 0.1 %.
_ENOUGH_PIXELS, _SAMPLED = 2000, 100_000


@dataclass(frozen=True)
class Dates:
    """`rasters` has `AFTER` and perhaps `BEFORE`, both on the former's grid."""

    rasters: dict[str, Raster]
    dem: RasterInput | None = None

    @classmethod
    def of(
        cls, image: ImageInput, before: ImageInput | None = None, dem: RasterInput | None = None
    ) -> Dates:
        rasters = {AFTER: describe_image(image)}
        if before:
            overlap(rasters[AFTER], earlier := describe_image(before))
            rasters[BEFORE] = earlier.on(rasters[AFTER].grid)
        return cls(rasters, dem)

    @property
    def after(self) -> Raster:
        return self.rasters[AFTER]

    @property
    def grid(self) -> PixelGrid:
        return self.after.grid

    def on(self, grid: PixelGrid) -> Dates:
        return replace(self, rasters={name: each.on(grid) for name, each in self.rasters.items()})

    def open(self, progress: Progress = silent) -> StudyArea:
        return StudyArea(progress, {}, self.rasters, {"elevation": self.dem})


def observed(block: Block) -> Mask:
    """Return (rows, columns): where every date shows the ground."""
    return np.asarray(np.logical_and.reduce([image.valid for image in block.images.values()]))


@dataclass(frozen=True)
class Plot:
    """One window of a sample. `sampled` (rows, columns) marks the pixels that stand for it."""

    block: Block
    valid: Mask
    sampled: Mask


def sample_plots(
    dates: Dates, read: Callable[[Window], Block], halo: int, windows: Sequence[Window] = ()
) -> list[Plot]:
    """Read a small image whole, and of a large one `windows`, or else an even spread."""
    grid = dates.grid
    is_small = grid.width * grid.height <= SMALL_IMAGE
    chosen = [grid.window] if is_small else windows or grid.even_windows(_WINDOWS, _SIDE)
    plots = [_plot(read, window, halo, _SAMPLED // len(chosen)) for window in chosen]
    # The data may be a thin corridor that the windows missed.
    for window in () if is_small else grid.blocks():
        if sum(plot.sampled.sum() for plot in plots) >= _ENOUGH_PIXELS:
            break
        if (plot := _plot(read, window, halo, _ENOUGH_PIXELS // 8)).sampled.any():
            plots.append(plot)
    if not (plots := [plot for plot in plots if plot.sampled.any()]):
        both = " that the earlier image shows too" if BEFORE in dates.rasters else ""
        raise LandSiftError(
            f'"{dates.after.name}" has no clear pixel{both}; check its nodata value and cloud mask.'
        )
    return plots


def sampled_values(plots: Sequence[Plot], name: str) -> np.ndarray:
    """Return one date's (bands, n) values."""
    return np.hstack([plot.block.images[name].values[:, plot.sampled] for plot in plots])


def _plot(read: Callable[[Window], Block], window: Window, halo: int, count: int) -> Plot:
    valid = observed(block := read(grown(window, halo)))
    inner = np.pad(np.ones((window.height, window.width), bool), halo)
    sampled = np.zeros(valid.shape, bool)
    sampled.flat[sample_positions(valid & inner, count)] = True
    return Plot(block, valid, sampled)
