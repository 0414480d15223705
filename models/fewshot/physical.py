"""The share of each tile that physics calls flooded or burnt, which colours alone do not show."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely

from ...imagery.pixel_grid import PixelGrid, box_of
from ...options.inputs import ImageInput, RasterInput
from ...options.scenes import SceneInput
from ...progress import Progress
from ..index.shard import Tiles
from ..landcover.block import Block
from ..landcover.study_area import Layers, StudyArea
from ..physics.indices import RADAR, SPECKLE_WIDTH, MissingBands
from ..physics.rules import BURN, FLOOD, Rule, fit_rule
from ..physics.sampling import Dates, observed, sample_plots
from ..vectors import Vectors

FLOOD_OR_WATER = "flood or water"
"""One date cannot tell a flood from a lake."""
# Pixels are counted in squares of this side, which divides a block and is a fraction of any tile.
_CELL = 8


def physical_shares(
    scene: SceneInput,
    before: RasterInput | None,
    before_mask: RasterInput | None,
    grid: PixelGrid,
    tiles: Tiles,
    progress: Progress,
) -> dict[str, Vectors]:
    """Return (tiles,) shares by class name, for those that the bands can tell."""
    if scene.raster is None:
        return {}
    image = ImageInput((replace(scene.raster, bands=None),), mask=scene.mask)
    earlier = ImageInput((replace(before, bands=None),), mask=before_mask) if before else None
    dates, rules = Dates.of(image, earlier).on(grid), {}
    # Without short-wave infrared or radar, shadows and dark fields pass for water.
    if not {"swir1", "swir2", *RADAR} & set(dates.after.roles):
        return {}
    with dates.open(progress) as area:
        plots = sample_plots(dates, area.read, SPECKLE_WIDTH)
        for name, kind in ((FLOOD if before else FLOOD_OR_WATER, FLOOD), (BURN, BURN)):
            with suppress(MissingBands):
                rules[name] = fit_rule(kind, dates, plots)
        return (
            dict(zip(rules, _shares(area, [*rules.values()], tiles), strict=True)) if rules else {}
        )


def _shares(area: StudyArea, rules: list[Rule], tiles: Tiles) -> Vectors:
    def find(block: Block) -> Layers:
        return {
            "found": np.array([rule.margin(block.images) > 0 for rule in rules]) & observed(block)
        }

    left, top = tiles["left"], tiles["top"]
    right, bottom = left + tiles["width"], top + tiles["height"]
    tree = shapely.STRtree(shapely.box(left, top, right, bottom))
    windows = [window for window in area.grid.blocks() if len(tree.query(box_of(window)))]
    shape = (len(rules), area.grid.height // _CELL + 1, area.grid.width // _CELL + 1)
    counts = np.zeros(shape, np.uint8)
    for window, layers in area.stream(find, SPECKLE_WIDTH, windows):
        cells = layers["found"].view(np.uint8)
        for axis in (1, 2):
            cells = np.add.reduceat(cells, np.arange(0, cells.shape[axis], _CELL), axis)
        row, column = window.row_off // _CELL, window.col_off // _CELL
        counts[:, row : row + cells.shape[1], column : column + cells.shape[2]] = cells
    edges = np.column_stack([top // _CELL, -(-bottom // _CELL), left // _CELL, -(-right // _CELL)])
    means = [counts[:, a:b, c:d].mean(axis=(1, 2)) for a, b, c, d in edges.tolist()]
    return np.asarray(np.transpose(means) / _CELL**2, np.float32)
