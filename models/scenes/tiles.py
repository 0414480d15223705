"""The encoded tiles of a scene, ready to be asked any number of questions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.lib.recfunctions import append_fields
from numpy.typing import NDArray

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.coverage import measure_coverage, reading_notes
from ...imagery.fingerprint import file_version
from ...imagery.raster import Raster
from ...imagery.tile_grid import TileGrid
from ...options.inputs import Region
from ...options.scenes import MAX_MAPPED_TILES, SceneInput
from ...options.search import INDEX_SUFFIX, IndexOptions
from ...progress import Progress, counted, silent
from ..disk_cache import ArrayCache, cache_folder, trim_cache
from ..encoders.identity import EncoderIdentity, identify
from ..index.build import build_plan
from ..index.index import Index, Numbers
from ..index.plan import Plan
from ..index.shard import Tiles, by_source
from ..index.store import open_index
from ..index.trust import approve
from ..vectors import Vectors
from .cells import Cells, cells_of
from .rasters import TiledRaster
from .sample import SceneSample

# Enough tiles to estimate the covariance of 768 numbers, and few enough to fit on at each click.
_SAMPLE = 2048
# A tile is mapped if at most this share of it is cloud, which would decide its class.
_MAX_MASKED = 0.1
# With more of it missing, a tile is mapped, but says little of what is usual in the scene.
_MAX_MISSING = 0.5
# Below this, what looks missing is white roofs and black shadows.
_MIN_GAP = 0.02
# 14 x 14 tiles from all over the raster: a few seconds of encoding.
_SURROUNDINGS = 14
_OUTSIDE = "The area lies outside the imagery or is empty; check it and its CRS."
# The dock asks about one scene again and again, and Find anomalies about two dates.
_scenes: Cache[TiledScene] = Cache(2)
_coverages = ArrayCache(2)


@dataclass(frozen=True, eq=False)
class TiledScene:
    """The tiles to map, coarsest level first. `levels` count from the finest one used.

    `coverage` is `COVERAGE` and the field `gap`, the share of each tile's cell without data.
    `planned` also counts the tiles that are left out for cloud or lack of data.
    """

    index: Index
    numbers: Numbers
    levels: NDArray[np.int32]
    coverage: NDArray[np.void]
    planned: int
    has_mask: bool

    @cached_property
    def tiles(self) -> Tiles:
        return self.index.tiles(self.numbers)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.index, self.tiles, self.levels == 0, 1 - self.coverage["gap"])

    @cached_property
    def sample(self) -> SceneSample:
        """Some of the tiles, the same ones each time."""
        missing = self.coverage["missing"]
        usual = np.flatnonzero(missing <= max(_MAX_MISSING, np.median(missing)))
        chosen = np.random.default_rng(0).choice(
            len(usual), min(_SAMPLE, len(usual)), replace=False
        )
        return SceneSample(self.embeddings(usual[np.sort(chosen)]))

    def embeddings(self, positions: Numbers) -> Vectors:
        return self.index.embeddings(self.numbers[positions])

    def products(self, vectors: Vectors) -> Vectors:
        return self.index.products(vectors, self.numbers)

    def keep(self, wanted: NDArray[np.bool_]) -> TiledScene:
        if not wanted.any():
            raise LandSiftError(
                "Every tile is under cloud or lacks data; "
                "check the cloud mask and the area, or choose a smaller tile size."
            )
        parts = (self.numbers[wanted], self.levels[wanted], self.coverage[wanted])
        return TiledScene(self.index, *parts, self.planned, self.has_mask)


def open_tiles(
    scene: SceneInput, sources: Sequence[TiledRaster], encoder: EncoderIdentity, progress: Progress
) -> TiledScene:
    """Return the tiles that show the ground, encoding them unless that has been done before."""
    if scene.index:
        index = open_index(scene.index)
        if not index.contents.encoder.is_same(encoder):
            raise LandSiftError(
                f'The index "{index.path.name}" was built with the encoder '
                f"{index.contents.encoder.title} and the model with {encoder.title}; "
                "give the raster instead of the index."
            )
    else:
        index = _cached_index(scene, sources[0], encoder, progress)
    key = (index, repr(scene), *sources, *map(_mask_versions, sources))
    return _scenes.get(key, lambda: _visible_tiles(index, scene, sources, progress))


def with_surroundings(scene: SceneInput, sources: Sequence[TiledRaster]) -> SceneInput:
    """Add places all over the raster: an area drawn round the damage shows nothing normal."""
    if not scene.area or scene.index:
        return replace(scene, area=())
    seen, size = sources[0].raster.grid, sources[0].tile_size
    if TileGrid.over(seen, replace(scene.grid, tile_size=size)).estimate() <= 2 * _SURROUNDINGS**2:
        return replace(scene, area=())
    shares = (np.arange(_SURROUNDINGS) + 0.5) / _SURROUNDINGS
    pixels = [(int(x * seen.width), int(y * seen.height)) for x in shares for y in shares]
    spots = (
        Region.box(*seen.transform @ (x + 0.2, y + 0.2), *seen.transform @ (x + 0.8, y + 0.7))
        for x, y in pixels
    )
    return replace(scene, area=(*scene.area, *spots))


def in_area(
    tiles: TiledScene, scene: SceneInput, sources: Sequence[TiledRaster]
) -> tuple[TiledScene, Numbers | slice]:
    """Drop the surroundings again. Also returns the positions that the other tiles had."""
    if not scene.area:
        return tiles, slice(None)
    inside, positions = np.zeros(len(tiles.numbers), bool), by_source(tiles.tiles)
    for source in sources:
        own = positions[source.number]
        inside[own] = _touching(tiles.index, tiles.tiles[own], source, scene)
    if not (planned := _planned(tiles.index, scene, sources)):
        raise LandSiftError(_OUTSIDE)
    return replace(tiles.keep(inside), planned=planned), np.flatnonzero(inside)


def offered_encoder(scene: SceneInput) -> EncoderIdentity:
    return open_index(scene.index).contents.encoder if scene.index else identify(scene.encoder)


def _mask_versions(source: TiledRaster) -> tuple[object, ...]:
    return tuple(file_version(mask.path) for mask in source.raster.masks)


def _cached_index(
    scene: SceneInput, source: TiledRaster, encoder: EncoderIdentity, progress: Progress
) -> Index:
    grid = replace(scene.grid, tile_size=source.tile_size)
    options = IndexOptions(grid, scene.encoder, scene.area)
    path = (
        cache_folder((replace(source.raster, masks=()), encoder, options)) / f"tiles{INDEX_SUFFIX}"
    )
    with suppress(LandSiftError):
        return open_index(path)
    trim_cache()
    tiling = TileGrid.over(source.raster.grid, grid, scene.area)
    _check_size(tiling.estimate())
    approve([encoder.checkpoint or "", source.raster.path])
    return build_plan(Plan.of([source.raster], [tiling]), path, encoder, options, progress)


def _visible_tiles(
    index: Index, scene: SceneInput, sources: Sequence[TiledRaster], progress: Progress
) -> TiledScene:
    for note in (
        reading_notes(sources[0].raster) if scene.index else ()
    ):  # Or the build has said it.
        progress(0, note)
    tiles = np.concatenate([shard.tiles for shard in index.shards])
    own = by_source(tiles)
    chosen = [_select(index, tiles, own[source.number], source, scene) for source in sources]
    numbers = np.concatenate(chosen)
    if not len(numbers):
        raise LandSiftError(_OUTSIDE)
    _check_size(len(numbers))
    finest = np.repeat([source.level for source in sources], [len(some) for some in chosen])
    levels = (tiles["level"][numbers] - finest).astype(np.int32)

    def measure() -> NDArray[np.void]:
        pairs = counted(
            zip(sources, chosen, strict=True), len(sources), "rasters checked for cloud", progress
        )
        inner = progress if len(sources) == 1 else silent
        return np.concatenate(
            [_coverage(index, s.raster, tiles[some], inner) for s, some in pairs if len(some)]
        )

    key = (index.contents.recipe, scene.grid.levels, repr(scene.area))
    shares = _coverages.get((*key, *sources, *map(_mask_versions, sources)), measure)
    order = np.argsort(-levels, kind="stable")
    found = TiledScene(
        index,
        numbers[order],
        levels[order],
        shares[order],
        _planned(index, scene, sources),
        all(source.raster.masks for source in sources),
    )
    return found.keep(found.coverage["masked"] <= _MAX_MASKED)


def _coverage(index: Index, raster: Raster, tiles: Tiles, progress: Progress) -> NDArray[np.void]:
    shares, gaps = measure_coverage(raster, tiles, progress), np.zeros(len(tiles), np.float32)
    if len(partial := np.flatnonzero(shares["missing"] > _MIN_GAP)):
        gaps[partial] = measure_coverage(raster, cells_of(index, tiles[partial]), silent)["missing"]
    return np.asarray(append_fields(shares, "gap", gaps, usemask=False))


def _select(
    index: Index, tiles: Tiles, own: Numbers, source: TiledRaster, scene: SceneInput
) -> Numbers:
    levels = tiles["level"][own] - source.level
    numbers: Numbers = own[(levels >= 0) & (levels < scene.grid.levels)]
    if scene.area and scene.index:
        numbers = numbers[_touching(index, tiles[numbers], source, scene)]
    return numbers


def _check_size(tiles: float) -> None:
    if tiles > MAX_MAPPED_TILES:
        raise LandSiftError(
            f"That would map about {tiles:,.0f} tiles, past the limit of {MAX_MAPPED_TILES:,}; "
            "choose a larger tile size or a smaller area."
        )


def _touching(
    index: Index, tiles: Tiles, source: TiledRaster, scene: SceneInput
) -> NDArray[np.bool_]:
    area, cells = (
        TileGrid.over(source.raster.grid, scene.grid, scene.area).area,
        cells_of(index, tiles),
    )
    right, bottom = cells["left"] + cells["width"], cells["top"] + cells["height"]
    boxes = shapely.box(cells["left"], cells["top"], right, bottom)
    shapely.prepare(area)
    return np.asarray(shapely.intersects(area, boxes) & ~shapely.touches(area, boxes))


def _planned(index: Index, scene: SceneInput, sources: Sequence[TiledRaster]) -> int:
    options = replace(scene.grid, overlap=index.contents.grid.overlap)
    grids = (
        TileGrid.over(s.raster.grid, replace(options, tile_size=s.tile_size), scene.area)
        for s in sources
    )
    return sum(len(row.lefts) for grid in grids for row in grid.rows())
