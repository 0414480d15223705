"""Turn labelled points, polygons and folders of images into chips and embeddings."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress, groupby, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.chips import Chip, cut_window
from ...imagery.coverage import measure_coverage
from ...imagery.datasets import expand_folders
from ...imagery.fingerprint import file_version
from ...imagery.reader import VISUAL, RasterReader
from ...imagery.sources.selection import describe_for_encoder
from ...imagery.stretch import fit_stretches
from ...imagery.tile_grid import TileScale
from ...options.inputs import RasterInput
from ...options.scenes import Examples, SceneInput
from ...progress import Countdown, Progress, counted
from ..disk_cache import ArrayCache
from ..encoders.identity import EncoderIdentity
from ..encoders.loading import load_encoder
from ..index.shard import TILE
from ..vectors import Vectors
from .names import merge_names
from .placing import LabelledWindow as LabelledWindow
from .placing import place_windows
from .rasters import TiledRaster, find_rasters

# Their embeddings take 600 MB.
_MAX_EXAMPLES = 200_000
# An example is chosen by eye, so it may hold more cloud than a tile that is mapped.
_MAX_MASKED, _MAX_MISSING = 0.25, 0.5
# So few are encoded sooner than a bulk encoder loads or a file is written.
_FEW = 16
# Each example for the dock's next click (3 kB apiece), and large sets for the next process.
_embeddings: Cache[Vectors] = Cache(20_000)
_collections = ArrayCache(1)

_Mode = Literal["batched", "alone", "turned"]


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
    examples: Examples,
    sources: Sequence[TiledRaster],
    encoder: EncoderIdentity,
    progress: Progress,
    independent: bool = False,
) -> list[LabelledWindow]:
    """List the examples. Places become tiles of the scene's own size.

    With `independent`, no image of a folder has a say in how the others are stretched.
    """
    folder, roles = examples.folder, encoder.family.bands
    windows = list(_folder_windows(folder, sources, roles, independent, progress)) if folder else []
    if examples.places and examples.places.regions:
        if not sources:
            raise LandSiftError("Points and polygons need imagery; choose the raster they are on.")
        places = list(islice(place_windows(examples.places, sources), _MAX_EXAMPLES + 1))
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
    independent: bool = False,
) -> Labelled:
    """Encode the examples that this process has not met yet.

    In 8-bit precision a batch shares its rounding steps, so that each example moves the others'
    embeddings. With `independent`, each is encoded alone.
    """
    names, numbers = merge_names([*(example.name for example in windows), *more_names])
    mode: _Mode = "alone" if independent else "batched"
    vectors = _embed(windows, identity, full_precision, mode, progress)
    return Labelled(names, np.array(numbers[: len(windows)], np.intp), vectors)


def embed_turned(
    windows: Sequence[LabelledWindow],
    identity: EncoderIdentity,
    full_precision: bool,
    progress: Progress,
) -> Vectors:
    """Return (n, d): the sum of each window's embeddings in three other orientations."""
    return _embed(windows, identity, full_precision, "turned", progress)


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


def _embed(
    windows: Sequence[LabelledWindow],
    identity: EncoderIdentity,
    full_precision: bool,
    mode: _Mode,
    progress: Progress,
) -> Vectors:
    versions = {path: file_version(path) for path in {each.raster.path for each in windows}}
    settings = (identity, full_precision, mode)
    keys = [(*settings, w.raster, versions[w.raster.path], w.window) for w in windows]
    by_key = dict(zip(keys, windows, strict=True))

    def embed(new: Sequence[Any]) -> Vectors:
        encode = partial(_encode, [by_key[key] for key in new], *settings, progress)
        return _collections.get(tuple(new), encode) if len(new) > _FEW else encode()

    return np.array(_embeddings.get_each(keys, embed), np.float32)


def _encode(
    windows: Sequence[LabelledWindow],
    identity: EncoderIdentity,
    full_precision: bool,
    mode: _Mode,
    progress: Progress,
) -> Vectors:
    bulk = len(windows) > _FEW
    encoder = load_encoder(identity, progress, bulk=bulk, full_precision=full_precision)

    def embed(batch: NDArray[Any]) -> Vectors:
        if mode != "turned":
            return encoder.embed(batch)
        views = [np.rot90(batch[0]), batch[0, ::-1], np.rot90(batch[0], 3)[:, ::-1]]
        return np.asarray(encoder.embed(np.stack(views)).sum(axis=0, keepdims=True))

    countdown = Countdown(progress, len(windows), "tiles" if mode == "turned" else "examples")
    chips, size = read_chips(windows, encoder.size), encoder.batch if mode == "batched" else 1
    vectors: list[Vectors] = []
    with ThreadPoolExecutor(encoder.streams) as pool:
        while some := list(islice(chips, 2 * encoder.batch * encoder.streams)):
            countdown.reach(len(vectors))
            batches = np.array_split(np.stack(some), -(-len(some) // size))
            vectors += [row for batch in pool.map(embed, batches) for row in batch]
    return np.array(vectors)


def _check_count(count: int) -> None:
    if count > _MAX_EXAMPLES:
        raise LandSiftError(f"There are over {_MAX_EXAMPLES:,} examples; choose fewer.")


def _folder_windows(
    folder: str,
    sources: Sequence[TiledRaster],
    roles: Sequence[str],
    independent: bool,
    progress: Progress,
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
    if independent and any(not (raster.is_picture or raster.stretch) for raster in rasters):
        note = "For privacy each image is stretched alone; give the image that they were cut from"
        progress(1, f"{note}, to use its stretch")
        rasters = [fit_stretches([r])[0] for r in counted(rasters, len(paths), "images", progress)]
    for path, raster in zip(paths, fit_stretches(rasters, progress), strict=True):
        window = (0, 0, raster.grid.width, raster.grid.height)
        yield LabelledWindow(raster, window, path.parts[0], f'"{raster.path}"')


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
