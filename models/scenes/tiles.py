"""The encoded tiles of a scene, ready to be asked any number of questions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.fingerprint import stamp
from ...imagery.grid import Grid
from ...imagery.survey import survey
from ...options.inputs import Region
from ...options.scenes import MAX_MAPPED_TILES, SceneInput
from ...options.search import INDEX_SUFFIX, IndexOptions
from ...progress import Progress, counted, silent
from ..cache import cache_folder, cached_array, trim_cache
from ..encoders.identity import EncoderIdentity, identify
from ..index.build import build_plan
from ..index.index import Index, Numbers
from ..index.plan import plan_grids
from ..index.shard import Tiles, by_source
from ..index.store import open_index
from ..vectors import Vectors
from .cells import Cells, cells_of
from .sources import Source

_SAMPLE = 2048
_MAX_MASKED = 0.1
_MAX_MISSING = 0.5
_SURROUNDINGS = 14
_OUTSIDE = "The area lies outside the imagery or is empty; check it and its CRS."


@dataclass(frozen=True, eq=False)
class TiledScene:
    """The tiles to map, coarsest level first. `levels` count from the finest one used.

    `planned` also counts the tiles that are left out for cloud or lack of data.
    """

    index: Index
    numbers: Numbers
    levels: NDArray[np.int32]
    survey: NDArray[np.void]
    planned: int
    has_mask: bool

    @cached_property
    def tiles(self) -> Tiles:
        return self.index.tiles(self.numbers)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.index, self.tiles, self.levels == 0)

    def sample(self, size: int = _SAMPLE) -> Numbers:
        """Return the positions of some tiles, the same ones each time."""
        count = len(self.numbers)
        return np.sort(np.random.default_rng(0).choice(count, min(size, count), replace=False))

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
        parts = (self.numbers[wanted], self.levels[wanted], self.survey[wanted])
        return TiledScene(self.index, *parts, self.planned, self.has_mask)


def open_tiles(
    scene: SceneInput, sources: Sequence[Source], encoder: EncoderIdentity, progress: Progress
) -> TiledScene:
    """Return the tiles that show the ground, encoding them unless that has been done before."""
    if scene.index:
        index = open_index(scene.index)
        if not index.contents.encoder.is_same(encoder):
            raise LandSiftError(
                f'The index "{index.path.name}" was built with the encoder '
                f'"{index.contents.encoder.name}" and the model with "{encoder.name}"; '
                "give the raster instead of the index."
            )
    else:
        index = _cached_index(scene, sources[0], encoder, progress)
    # The dock asks about one scene again and again.
    key = (repr(scene), *sources, *(_mask_stamps(source) for source in sources))
    latest: dict[object, TiledScene] = index.derived.setdefault(open_tiles, {})
    if key not in latest:
        latest.clear()
        latest[key] = _visible_tiles(index, scene, sources, progress)
    return latest[key]


def with_surroundings(scene: SceneInput, sources: Sequence[Source]) -> SceneInput:
    """Add places all over the raster: an area drawn round the damage shows nothing normal."""
    if not scene.area or scene.index:
        return replace(scene, area=())
    seen, size = sources[0].view.scene, sources[0].tile_size
    if Grid.over(seen, replace(scene.grid, tile_size=size)).estimate() <= 2 * _SURROUNDINGS**2:
        return replace(scene, area=())
    shares = (np.arange(_SURROUNDINGS) + 0.5) / _SURROUNDINGS
    pixels = [(int(x * seen.width), int(y * seen.height)) for x in shares for y in shares]
    spots = (
        Region.box(*seen.transform @ (x + 0.2, y + 0.2), *seen.transform @ (x + 0.8, y + 0.7))
        for x, y in pixels
    )
    return replace(scene, area=(*scene.area, *spots))


def in_area(
    tiles: TiledScene, scene: SceneInput, sources: Sequence[Source]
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


def _mask_stamps(source: Source) -> tuple[int, ...]:
    return tuple(stamp(mask.raster.path) for mask in source.view.masks)


def _cached_index(
    scene: SceneInput, source: Source, encoder: EncoderIdentity, progress: Progress
) -> Index:
    grid = replace(scene.grid, tile_size=source.tile_size)
    options = IndexOptions(grid, scene.encoder, scene.area)
    path = cache_folder(source.view.scene, encoder, options) / f"tiles{INDEX_SUFFIX}"
    with suppress(LandSiftError):
        return open_index(path)
    trim_cache()
    tiling = Grid.over(source.view.scene, grid, scene.area)
    _check_size(tiling.estimate())
    return build_plan(plan_grids([tiling]), path, encoder, options, progress)


def _visible_tiles(
    index: Index, scene: SceneInput, sources: Sequence[Source], progress: Progress
) -> TiledScene:
    tiles = np.concatenate([shard.tiles for shard in index.shards])
    own = by_source(tiles)
    chosen = [_select(index, tiles, own[source.number], source, scene) for source in sources]
    numbers = np.concatenate(chosen)
    if not len(numbers):
        raise LandSiftError(_OUTSIDE)
    _check_size(len(numbers))
    finest = np.repeat([source.level for source in sources], [len(some) for some in chosen])
    levels = (tiles["level"][numbers] - finest).astype(np.int32)

    def surveyed() -> NDArray[np.void]:
        pairs = counted(
            zip(sources, chosen, strict=True), len(sources), "rasters surveyed", progress
        )
        inner = progress if len(sources) == 1 else silent
        return np.concatenate(
            [survey(s.view, tiles[some], inner) for s, some in pairs if len(some)]
        )

    seen = [(s.number, s.level, s.view.masks, _mask_stamps(s)) for s in sources]
    shares = cached_array(surveyed, index.contents.recipe, scene.grid.levels, scene.area, seen)
    order = np.argsort(-levels, kind="stable")
    found = TiledScene(
        index,
        numbers[order],
        levels[order],
        shares[order],
        _planned(index, scene, sources),
        all(source.view.masks for source in sources),
    )
    masked, missing = found.survey["masked"], found.survey["missing"]
    return found.keep((masked <= _MAX_MASKED) & (missing <= _MAX_MISSING))


def _select(index: Index, tiles: Tiles, own: Numbers, source: Source, scene: SceneInput) -> Numbers:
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


def _touching(index: Index, tiles: Tiles, source: Source, scene: SceneInput) -> NDArray[np.bool_]:
    area, cells = Grid.over(source.view.scene, scene.grid, scene.area).area, cells_of(index, tiles)
    right, bottom = cells["left"] + cells["width"], cells["top"] + cells["height"]
    boxes = shapely.box(cells["left"], cells["top"], right, bottom)
    shapely.prepare(area)
    return np.asarray(shapely.intersects(area, boxes) & ~shapely.touches(area, boxes))


def _planned(index: Index, scene: SceneInput, sources: Sequence[Source]) -> int:
    options = replace(scene.grid, overlap=index.contents.grid.overlap)
    grids = (
        Grid.over(s.view.scene, replace(options, tile_size=s.tile_size), scene.area)
        for s in sources
    )
    return sum(len(row.lefts) for grid in grids for row in grid.rows())
