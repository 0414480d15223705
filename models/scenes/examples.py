"""Turn labelled points, polygons and folders of images into chips and embeddings."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.chips import Chip, cut_window
from ...imagery.coverage import measure_coverage
from ...imagery.datasets import expand_folders
from ...imagery.fingerprint import file_version
from ...imagery.raster import Raster
from ...imagery.reader import VISUAL, RasterReader
from ...imagery.sources.selection import describe_for_encoder
from ...imagery.stretch import fit_stretches
from ...imagery.tile_grid import TileScale, tile_around
from ...options.inputs import LabelledRegions, RasterInput, Region
from ...options.scenes import Examples, SceneInput
from ...progress import Countdown, Progress
from ..disk_cache import ArrayCache
from ..encoders.identity import EncoderIdentity
from ..encoders.loading import load_encoder
from ..index.placement import Placement
from ..index.shard import TILE
from ..vectors import Vectors
from .names import merge_names
from .rasters import TiledRaster, find_rasters

_MAX_EXAMPLES = 200_000
# One careless polygon must not outweigh all other examples, or take minutes to encode.
_TILES_PER_POLYGON = 100
# An example is chosen by eye, so it may hold more cloud than a tile that is mapped.
_MAX_MASKED, _MAX_MISSING = 0.25, 0.5
# So few are encoded sooner than a bulk encoder loads or a file is written.
_FEW = 16
# Each example for the dock's next click (3 kB apiece), and large sets for the next process.
_embeddings: Cache[Vectors] = Cache(20_000)
_collections = ArrayCache(1)


@dataclass(frozen=True)
class LabelledWindow:
    """One example: a window of a raster. `title` names it in messages."""

    raster: Raster
    window: tuple[int, int, int, int]
    name: str
    title: str


@dataclass(frozen=True)
class Labelled:
    """`labels` are positions in `names`, which may hold classes without examples."""

    names: list[str]
    labels: NDArray[np.intp]
    vectors: Vectors

    def subset(self, positions: NDArray[np.intp]) -> Labelled:
        return Labelled(self.names, self.labels[positions], self.vectors[positions])

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.labels, minlength=len(self.names))


def find_examples(
    examples: Examples, scene: SceneInput | None, encoder: EncoderIdentity, progress: Progress
) -> list[LabelledWindow]:
    return examples_on(examples, find_rasters(scene, encoder) if scene else [], encoder, progress)


def examples_on(
    examples: Examples, sources: Sequence[TiledRaster], encoder: EncoderIdentity, progress: Progress
) -> list[LabelledWindow]:
    """List the examples. Places become tiles of the scene's own size."""
    folder, roles = examples.folder, encoder.family.bands
    windows = list(_folder_windows(folder, sources, roles, progress)) if folder else []
    if examples.places and examples.places.regions:
        if not sources:
            raise LandSiftError("Points and polygons need imagery; choose the raster they are on.")
        places = list(islice(_place_windows(examples.places, sources), _MAX_EXAMPLES + 1))
        _check_count(len(places))
        windows += _clear(places, sources, progress)
    _check_count(len(windows))
    return windows


def embed_examples(
    windows: Sequence[LabelledWindow],
    identity: EncoderIdentity,
    full_precision: bool,
    progress: Progress,
    more_names: Sequence[str] = (),
) -> Labelled:
    """Encode the examples that this process has not met yet."""
    names, numbers = merge_names([*(example.name for example in windows), *more_names])
    versions = {path: file_version(path) for path in {each.raster.path for each in windows}}
    keys = [
        (identity, full_precision, w.raster, versions[w.raster.path], w.window) for w in windows
    ]
    by_key = dict(zip(keys, windows, strict=True))

    def embed(new: Sequence[Any]) -> Vectors:
        encode = partial(_encode, [by_key[key] for key in new], identity, full_precision, progress)
        return _collections.get(tuple(new), encode) if len(new) > _FEW else encode()

    stacked = np.array(_embeddings.get_each(keys, embed), np.float32)
    return Labelled(names, np.array(numbers[: len(windows)], np.intp), stacked)


def scale_of(windows: Sequence[LabelledWindow]) -> TileScale | None:
    """Return the usual size of the examples."""
    if not windows:
        return None
    middle = sorted(windows, key=lambda example: example.window[3])[len(windows) // 2]
    return TileScale.of(middle.raster.grid, middle.window[3])


def read_chips(windows: Sequence[LabelledWindow], size: int) -> Iterator[Chip]:
    for raster, group in groupby(windows, lambda example: example.raster):
        with RasterReader(raster, VISUAL) as reader:
            for example in group:
                if (chip := cut_window(reader, Window(*example.window), size)) is None:
                    raise LandSiftError(f"{example.title} covers no data; move or remove it.")
                yield chip


def _encode(
    windows: Sequence[LabelledWindow],
    identity: EncoderIdentity,
    full_precision: bool,
    progress: Progress,
) -> Vectors:
    encoder = load_encoder(
        identity, progress, bulk=len(windows) > _FEW, full_precision=full_precision
    )
    countdown, chips = (
        Countdown(progress, len(windows), "examples"),
        read_chips(windows, encoder.size),
    )
    vectors: list[Vectors] = []
    with ThreadPoolExecutor(encoder.streams) as pool:
        while some := list(islice(chips, 2 * encoder.batch * encoder.streams)):
            countdown.reach(len(vectors))
            batches = np.array_split(np.stack(some), -(-len(some) // encoder.batch))
            vectors += [row for batch in pool.map(encoder.embed, batches) for row in batch]
    return np.array(vectors)


def _check_count(count: int) -> None:
    if count > _MAX_EXAMPLES:
        raise LandSiftError(f"There are over {_MAX_EXAMPLES:,} examples; choose fewer.")


def _folder_windows(
    folder: str, sources: Sequence[TiledRaster], roles: Sequence[str], progress: Progress
) -> Iterator[LabelledWindow]:
    if not os.path.isdir(folder):
        raise LandSiftError(f'"{folder}" is not a folder; choose one with a subfolder per class.')
    root = Path(os.path.abspath(folder))
    # Images beside the class folders are previews and the like; macOS adds shadows to a ZIP.
    paths = [Path(raster.path).relative_to(root) for raster in expand_folders([folder])]
    paths = [path for path in paths if len(path.parts) > 1 and "__MACOSX" not in path.parts]
    if not paths:
        raise LandSiftError(
            f'"{folder}" has no subfolders with images; put each class in a folder of its name.'
        )
    _check_count(len(paths))
    rasters, models = [], [source.raster for source in sources[:1]]
    for done, path in enumerate(paths):
        progress(done / len(paths))
        rasters.append(describe_for_encoder(RasterInput(str(root / path)), roles, None, models))
    for path, raster in zip(paths, fit_stretches(rasters, progress), strict=True):
        window = (0, 0, raster.grid.width, raster.grid.height)
        yield LabelledWindow(raster, window, path.parts[0], f'"{raster.path}"')


def _place_windows(
    places: LabelledRegions, sources: Sequence[TiledRaster]
) -> Iterator[LabelledWindow]:
    placement = Placement([source.raster.grid for source in sources])
    for number, (region, name) in enumerate(zip(places.regions, places.labels, strict=True), 1):
        title = f'Example {number if region.id is None else region.id} ("{name}")'
        if not name.strip():
            raise LandSiftError(f"{title} has no class; name it or remove it.")
        placed = replace(region, crs=region.crs or placement.crs)
        for source in (sources[under] for under in placement.under(placed)):
            if boxes := _boxes(placed, source):
                yield from (
                    LabelledWindow(source.raster, _window(box), name, title) for box in boxes
                )
                break
        else:
            raise LandSiftError(
                f"{title} lies outside the imagery; move or remove it, and check its CRS."
            )


def _clear(
    windows: list[LabelledWindow], sources: Sequence[TiledRaster], progress: Progress
) -> list[LabelledWindow]:
    """Leave out examples under a cloud mask, or under the gaps that Prepare image puts for one."""
    hidden: set[LabelledWindow] = set()
    by_path = defaultdict(list)
    for example in windows:
        by_path[example.raster.path].append(example)
    for raster in (source.raster for source in sources):
        own = by_path[raster.path]
        if own and (raster.masks or raster.kind.startswith("float")):
            shares = measure_coverage(
                raster, np.array([(0, 0, *example.window) for example in own], TILE), progress
            )
            hidden.update(
                compress(own, (shares["masked"] > _MAX_MASKED) | (shares["missing"] > _MAX_MISSING))
            )
    clear = [example for example in windows if example not in hidden]
    if lost := {example.name for example in hidden} - {example.name for example in clear}:
        raise LandSiftError(
            f'Every example of "{min(lost)}" is under cloud or lacks data; mark it on clear ground.'
        )
    if hidden:
        progress(
            0,
            f"{len(windows) - len(clear)} examples are under cloud or lack data, and are left out",
        )
    return clear


def _boxes(region: Region, source: TiledRaster) -> list[shapely.Polygon]:
    """Return a tile around each point or small polygon, and tiles that fill a large one."""
    grid, size = source.raster.grid, source.tile_size
    inside = grid.place(region) & grid.outline
    boxes = []
    for part in shapely.get_parts(inside) if not inside.is_empty else ():
        middle = part.centroid if part.contains(part.centroid) else part.representative_point()
        boxes += _filling(part, size * float(grid.aspect(middle.y)), size) or [
            tile_around(middle, grid, size)
        ]
    return [box & grid.outline for box in boxes]


def _filling(shape: shapely.Geometry, width: float, height: float) -> list[shapely.Polygon]:
    starts = []
    for low, high, size in zip(shape.bounds[:2], shape.bounds[2:], (width, height), strict=True):
        count = int((high - low) / size + 0.2)
        starts.append(
            ((low + high - count * size) / 2 + size * np.arange(count))[:: 1 + count // 99]
        )
    left, top = (axis.ravel() for axis in np.meshgrid(*starts))
    boxes = shapely.box(left, top, left + width, top + height)
    boxes = boxes[shapely.area(shapely.intersection(boxes, shape)) >= 0.75 * width * height]
    return list(boxes[:: 1 + max(len(boxes) - 1, 0) // _TILES_PER_POLYGON])


def _window(box: shapely.Polygon) -> tuple[int, int, int, int]:
    left, top, right, bottom = (round(edge) for edge in box.bounds)
    return left, top, max(right - left, 1), max(bottom - top, 1)
