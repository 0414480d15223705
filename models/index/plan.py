"""Decide which tiles an index will hold, from the rasters' headers alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import LandSiftError
from ...imagery.files import expand_folders, open_raster
from ...imagery.grid import Grid
from ...imagery.scene import describe
from ...options.grid import MAX_TILES, RASTERS
from ...options.inputs import RasterInput
from ...options.search import IndexOptions
from ...progress import Progress

# Heat maps get saved beside the imagery, and must not be taken for it.
HEATMAP_TAG = "LANDSIFT_HEATMAP"


@dataclass(frozen=True)
class Plan:
    """`counts` gives each grid's tiles, the empty ones included."""

    grids: list[Grid]
    counts: list[int]

    @property
    def description(self) -> str:
        return _describe(self.grids, sum(self.counts))

    def part(self, numbers: Sequence[int]) -> Plan:
        return Plan([self.grids[n] for n in numbers], [self.counts[n] for n in numbers])


def make_plan(
    inputs: Sequence[RasterInput | str],
    options: IndexOptions,
    progress: Progress,
    alone: bool = True,
) -> Plan:
    rasters = expand_folders(inputs)
    if not rasters:
        raise LandSiftError("There is nothing to index; choose rasters or a folder of images.")
    RASTERS.check(len(rasters))
    grids = []
    for done, raster in enumerate(rasters):
        progress(done / len(rasters))
        with open_raster(raster.path) as dataset:
            if len(rasters) > 1 and HEATMAP_TAG in dataset.tags():
                continue
            scene = describe(dataset, raster)
        grids.append(Grid.over(scene, options.grid, options.area, alone and len(rasters) == 1))
    return plan_grids(grids)


def plan_grids(grids: list[Grid]) -> Plan:
    if (estimate := sum(grid.estimate() for grid in grids)) > MAX_TILES:
        raise LandSiftError(
            f"These settings make about {estimate:,.0f} tiles, past the limit of {MAX_TILES:,}; "
            "choose a larger tile size, less overlap or a smaller area."
        )
    grids = [grid for grid in grids if any(grid.rows())]
    if not grids:
        raise LandSiftError("The area lies outside the imagery or is empty; check it and its CRS.")
    counts = [sum(len(row.lefts) for row in grid.rows()) for grid in grids]
    return Plan(grids, counts)


def _describe(grids: list[Grid], tiles: int) -> str:
    [(looks, alike)] = Counter(map(_looks, grids)).most_common(1)
    where = f" in {len(grids):,} rasters" if len(grids) > 1 else ""
    mostly = "" if alike == len(grids) else ", mostly"
    return f"{tiles:,} tile{'s' if tiles > 1 else ''}{where}{mostly} {looks}"


def _looks(grid: Grid) -> str:
    scene, heights = grid.scene, grid.heights()
    sizes = f"{', '.join(map(str, heights))} px"
    if scene.crs and scene.geotransform:
        metres = scene.pixel_size(scene.height / 2)[1]
        sizes += f" ({', '.join(f'{height * metres:,.0f}' for height in heights)} m)"
    bands = f"band{'s' if len(scene.bands) > 1 else ''} {', '.join(map(str, scene.bands))}"
    return f"of {sizes}, from {bands}"
