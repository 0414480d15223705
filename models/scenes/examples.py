"""Turn labelled points, polygons and folders of images into patches and embeddings."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, groupby, islice
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ...errors import LandSiftError
from ...imagery.files import expand_folders, open_raster
from ...imagery.fingerprint import stamp
from ...imagery.grid import tile_around
from ...imagery.patches import Patch, cut_window
from ...imagery.scale import TileScale
from ...imagery.scene import Scene
from ...imagery.stretch import fit_stretches
from ...imagery.survey import survey
from ...imagery.view import describe_view
from ...options.inputs import LabelledRegions, RasterInput, Region
from ...options.scenes import Examples
from ...progress import Countdown, Progress
from ..cache import cached_array
from ..encoders.identity import EncoderIdentity
from ..encoders.loading import load_encoder
from ..index.placement import Placement
from ..index.shard import TILE
from ..vectors import Vectors
from .names import merge_names
from .sources import Source

_MAX_EXAMPLES = 200_000
_TILES_PER_POLYGON = 100
_MAX_MASKED = 0.25
_FEW = 16
_REMEMBERED = 20_000


@dataclass(frozen=True)
class Cut:
    """One example: a window of a raster. `title` names it in messages."""

    scene: Scene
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


def find_cuts(examples: Examples, sources: Sequence[Source], progress: Progress) -> list[Cut]:
    """List the examples. Places become tiles of the scene's own size."""
    cuts = list(_folder_cuts(examples.folder, sources, progress)) if examples.folder else []
    if examples.places and examples.places.regions:
        if not sources:
            raise LandSiftError("Points and polygons need imagery; choose the raster they are on.")
        places = list(islice(_place_cuts(examples.places, sources), _MAX_EXAMPLES + 1))
        _check_count(len(places))
        cuts += _clear(places, sources, progress)
    _check_count(len(cuts))
    return cuts


def embed_cuts(
    cuts: Sequence[Cut],
    identity: EncoderIdentity,
    full_precision: bool,
    progress: Progress,
    more_names: Sequence[str] = (),
) -> Labelled:
    """Encode the examples that this process has not met yet."""
    names, numbers = merge_names([*(cut.name for cut in cuts), *more_names])
    stamps = {path: stamp(path) for path in {cut.scene.path for cut in cuts}}
    keys = [(identity, full_precision, c.scene, stamps[c.scene.path], c.window) for c in cuts]
    if len(_memory) > _REMEMBERED:
        _memory.clear()
    if new := {key: cut for key, cut in zip(keys, cuts, strict=True) if key not in _memory}:
        encode = partial(_encode, list(new.values()), identity, full_precision, progress)
        # On disk too, for the next round of a federation or the next run of qgis_process.
        vectors = cached_array(encode, *new) if len(new) > _FEW else encode()
        _memory.update(zip(new, vectors, strict=True))
    stacked = np.array([_memory[key] for key in keys], np.float32)
    return Labelled(names, np.array(numbers[: len(cuts)], np.intp), stacked)


def scale_of(cuts: Sequence[Cut]) -> TileScale | None:
    """Return the usual size of the examples."""
    if not cuts:
        return None
    middle = sorted(cuts, key=lambda cut: cut.window[3])[len(cuts) // 2]
    return TileScale.of(middle.scene, middle.window[3])


def read_patches(cuts: Sequence[Cut], size: int) -> Iterator[Patch]:
    for scene, group in groupby(cuts, lambda cut: cut.scene):
        with open_raster(scene.path) as dataset:
            for cut in group:
                if (patch := cut_window(dataset, scene, Window(*cut.window), size)) is None:
                    raise LandSiftError(f"{cut.title} covers no data; move or remove it.")
                yield patch


_memory: dict[object, Vectors] = {}


def _encode(
    cuts: Sequence[Cut], identity: EncoderIdentity, full_precision: bool, progress: Progress
) -> Vectors:
    encoder = load_encoder(identity, progress, bulk=len(cuts) > _FEW, full_precision=full_precision)
    countdown, patches = (
        Countdown(progress, len(cuts), "examples"),
        read_patches(cuts, encoder.size),
    )
    vectors: list[Vectors] = []
    with ThreadPoolExecutor(encoder.streams) as pool:
        while some := list(islice(patches, 2 * encoder.batch * encoder.streams)):
            countdown.reach(len(vectors))
            batches = np.array_split(np.stack(some), -(-len(some) // encoder.batch))
            vectors += [row for batch in pool.map(encoder.embed, batches) for row in batch]
    return np.array(vectors)


def _check_count(count: int) -> None:
    if count > _MAX_EXAMPLES:
        raise LandSiftError(f"There are over {_MAX_EXAMPLES:,} examples; choose fewer.")


def _folder_cuts(folder: str, sources: Sequence[Source], progress: Progress) -> Iterator[Cut]:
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
    scenes = []
    for done, path in enumerate(paths):
        progress(done / len(paths))
        scene = describe_view(RasterInput(str(root / path))).scene
        scenes.append(scene.seen_like(sources[0].view.scene) if sources else scene)
    for path, scene in zip(paths, fit_stretches(scenes, progress), strict=True):
        yield Cut(scene, (0, 0, scene.width, scene.height), path.parts[0], f'"{scene.path}"')


def _place_cuts(places: LabelledRegions, sources: Sequence[Source]) -> Iterator[Cut]:
    placement = Placement([source.view.scene for source in sources])
    for number, (region, name) in enumerate(zip(places.regions, places.labels, strict=True), 1):
        title = f'Example {number if region.id is None else region.id} ("{name}")'
        if not name.strip():
            raise LandSiftError(f"{title} has no class; name it or remove it.")
        placed = replace(region, crs=region.crs or placement.crs)
        for source in (sources[under] for under in placement.under(placed)):
            if boxes := _boxes(placed, source):
                yield from (Cut(source.view.scene, _window(box), name, title) for box in boxes)
                break
        else:
            raise LandSiftError(
                f"{title} lies outside the imagery; move or remove it, and check its CRS."
            )


def _clear(cuts: list[Cut], sources: Sequence[Source], progress: Progress) -> list[Cut]:
    """Leave out examples under a cloud mask, or under the gaps that Prepare image puts for one."""
    hidden: set[Cut] = set()
    by_path = defaultdict(list)
    for cut in cuts:
        by_path[cut.scene.path].append(cut)
    for view in (source.view for source in sources):
        own = by_path[view.scene.path]
        if own and (view.masks or view.scene.kind.startswith("float")):
            shares = survey(view, np.array([(0, 0, *cut.window) for cut in own], TILE), progress)
            hidden.update(
                compress(own, (shares["masked"] > _MAX_MASKED) | (shares["missing"] > 0.5))
            )
    clear = [cut for cut in cuts if cut not in hidden]
    if lost := {cut.name for cut in hidden} - {cut.name for cut in clear}:
        raise LandSiftError(
            f'Every example of "{min(lost)}" is under cloud or lacks data; mark it on clear ground.'
        )
    if hidden:
        progress(
            0, f"{len(cuts) - len(clear)} examples are under cloud or lack data, and are left out"
        )
    return clear


def _boxes(region: Region, source: Source) -> list[shapely.Polygon]:
    """Return a tile around each point or small polygon, and tiles that fill a large one."""
    scene, size = source.view.scene, source.tile_size
    inside = scene.frame.place(region) & scene.outline
    boxes = []
    for part in shapely.get_parts(inside) if not inside.is_empty else ():
        middle = part.centroid if part.contains(part.centroid) else part.representative_point()
        boxes += _filling(part, size * float(scene.aspect(middle.y)), size) or [
            tile_around(middle, scene, size)
        ]
    return [box & scene.outline for box in boxes]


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
