"""Decide which tiles an index will hold, from the rasters' headers alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ...errors import LandSiftError
from ...imagery.raster import Raster
from ...imagery.sources.files import HEATMAP
from ...imagery.sources.selection import describe_for_encoder, separate_images
from ...imagery.stretch import fit_stretches
from ...imagery.tile_grid import TileGrid
from ...options.grid import MAX_TILES, RASTERS
from ...options.inputs import RasterInput
from ...options.search import IndexOptions
from ...progress import Progress


@dataclass(frozen=True)
class Plan:
    """Each raster with its tiles, and their number, the empty ones included."""

    rasters: Sequence[Raster] = ()
    grids: Sequence[TileGrid] = ()
    counts: Sequence[int] = ()

    @classmethod
    def of(cls, rasters: Sequence[Raster], grids: Sequence[TileGrid]) -> Plan:
        """Leave out the rasters that have no tile in the area."""
        if (estimate := sum(grid.estimate() for grid in grids)) > MAX_TILES:
            raise LandSiftError(
                f"These settings make about {estimate:,.0f} tiles, past the limit of "
                f"{MAX_TILES:,}; choose a larger tile size, less overlap or a smaller area."
            )
        counts = [sum(len(row.lefts) for row in grid.rows()) for grid in grids]
        if not any(counts):
            raise LandSiftError(
                "The area lies outside the imagery or is empty; check it and its CRS."
            )
        return cls(rasters, grids, counts).part([n for n, count in enumerate(counts) if count])

    @property
    def description(self) -> str:
        tiles, count = sum(self.counts), len(self.rasters)
        [(looks, alike)] = Counter(map(_looks, self.rasters, self.grids)).most_common(1)
        where = f" in {count:,} rasters" if count > 1 else ""
        mostly = "" if alike == count else ", mostly"
        return f"{tiles:,} tile{'s' if tiles > 1 else ''}{where}{mostly} {looks}"

    def part(self, numbers: Sequence[int]) -> Plan:
        return Plan(
            [self.rasters[n] for n in numbers],
            [self.grids[n] for n in numbers],
            [self.counts[n] for n in numbers],
        )

    def with_stretches(self, progress: Progress) -> Plan:
        return replace(self, rasters=fit_stretches(self.rasters, progress))


def make_plan(
    inputs: Sequence[RasterInput | str],
    options: IndexOptions,
    roles: Sequence[str],
    progress: Progress,
    indexed: Sequence[Raster] = (),
) -> Plan:
    """Plan the bands of an encoder's `roles`, like those of the rasters `indexed` already."""
    files = separate_images(inputs)
    if not files:
        raise LandSiftError("There is nothing to index; choose rasters or a folder of images.")
    RASTERS.check(len(files))
    rasters, by_path = [], {raster.path: [raster] for raster in indexed}
    for done, file in enumerate(files):
        progress(done / len(files))
        raster = describe_for_encoder(file, roles, None, chain(by_path.get(file.path, ()), indexed))
        if len(files) == 1 or raster.sensor != HEATMAP:
            rasters.append(raster)
    alone = len(files) == 1 and not indexed
    return Plan.of(
        rasters, [TileGrid.over(r.grid, options.grid, options.area, alone) for r in rasters]
    )


def _looks(raster: Raster, grid: TileGrid) -> str:
    heights, numbers = grid.heights(), raster.numbers
    sizes = f"{', '.join(map(str, heights))} px"
    if metres := raster.grid.resolution:
        sizes += f" ({', '.join(f'{height * metres:,.0f}' for height in heights)} m)"
    return f"of {sizes}, from band{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
