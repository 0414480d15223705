"""All inputs of a job on one grid: a sample to estimate from, and then one pass over the whole."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window
from threadpoolctl import threadpool_limits

from ...errors import LandSiftError
from ...imagery.classes import ClassReader, MapReader
from ...imagery.coverage import reading_notes
from ...imagery.datasets import gdal_settings
from ...imagery.pixel_grid import grown
from ...imagery.raster import Raster, overlap
from ...imagery.reader import BILINEAR, RasterReader, Spectra
from ...imagery.shapes import Polygons
from ...imagery.sources.maps import describe_map, describe_surface
from ...imagery.terrain import slope
from ...imagery.validity import USUAL_FILL
from ...options.inputs import RasterInput
from ...options.landcover import MAX_CLASSES, MAX_PIXELS
from ...progress import Countdown, Progress
from ..cores import core_count, single_threaded_pool
from .block import Block, Planes, Sample
from .census import Census, lots_in

Layers = dict[str, NDArray[Any]]
_Reader = Callable[[Raster], ClassReader]

# The sample: 0.9 million pixels in evenly spread windows, which is a second's reading.
_WINDOW, _EVEN_WINDOWS = 96, 100
# A class that those would give fewer pixels is rare, and gets windows of its own.
_RARE_PIXELS = 5000
# At least the margin that change detection needs.
_SAMPLE_HALO = 8
# Reading, on a thread for each image, cannot feed more.
_MAX_THREADS = 4
# Windows of the sample that may be under way. More would only delay a cancel.
_READ_AHEAD = 4


class StudyArea(ExitStack):
    """The grid is that of `grid`, the first map or the first image, where they all overlap.

    An image is read moved down and right by the pixels in `shifts`.
    """

    def __init__(
        self,
        progress: Progress,
        maps: Mapping[str, RasterInput | Raster | None],
        images: Mapping[str, Raster | None],
        surfaces: Mapping[str, RasterInput | None] | None = None,
        readers: Mapping[str, _Reader] | None = None,
        grid: RasterInput | None = None,
    ) -> None:
        super().__init__()
        self._progress = progress
        self.shifts: dict[str, tuple[int, int]] = {}
        self._polygons: dict[str, Polygons] = {}
        self._readers = {"map": MapReader, **(readers or {})}
        self.maps = {
            name: describe_map(given) if isinstance(given, RasterInput) else given
            for name, given in maps.items()
            if given
        }
        self._given_surfaces = surfaces
        self._surface_rasters = {n: describe_surface(f) for n, f in (surfaces or {}).items() if f}
        self.images = {name: image for name, image in images.items() if image}
        target = [describe_surface(grid)] if grid else []
        first, *others = [*target, *self.maps.values(), *self.images.values()]
        self.grid = overlap(first, *others)
        if self.grid.width * self.grid.height > MAX_PIXELS:
            raise LandSiftError(
                f'"{first.name}" has {self.grid.width:,} x {self.grid.height:,} pixels in '
                f"the overlap, past the limit of {MAX_PIXELS:,}; clip it, or go by regions."
            )
        masks = [mask for image in self.images.values() for mask in image.masks]
        for other in [*self._surface_rasters.values(), *(Raster.of([mask]) for mask in masks)]:
            overlap(first.on(self.grid), other)  # They may cover a part, but not nothing.
        rasters = (*self.maps.values(), *self.images.values(), *self._surface_rasters.values())
        for note in dict.fromkeys(n for each in rasters for n in reading_notes(each.on(self.grid))):
            progress(0, note)

    def __enter__(self) -> StudyArea:
        try:
            self._open()
        except BaseException:
            self.close()  # `with` does not exit what it failed to enter.
            raise
        return self

    def _open(self) -> None:
        grid = self.grid
        self.enter_context(gdal_settings())
        # Blocks run side by side; one thread each also makes results independent of the machine.
        self.enter_context(threadpool_limits(1))
        self._maps = {
            name: self.enter_context(self._readers.get(name, ClassReader)(raster.on(grid)))
            for name, raster in self.maps.items()
        }
        self._images = {
            name: self.enter_context(RasterReader(raster.on(grid)))
            for name, raster in self.images.items()
        }
        self._surfaces = {
            name: self.enter_context(RasterReader(raster.on(grid), BILINEAR))
            for name, raster in self._surface_rasters.items()
        }
        # Decompressing is half the work, so each image has a thread. They end before files close.
        self._threads = {name: self.enter_context(ThreadPoolExecutor(1)) for name in self._images}

    def only(self, name: str) -> StudyArea:
        """Return the area, still to be entered, that the maps have with this image alone."""
        quiet, images = without_notes(self._progress), {name: self.images[name]}
        area = StudyArea(quiet, self.maps, images, self._given_surfaces, self._readers)
        area.shifts = self.shifts
        return area

    def add_polygons(self, name: str, polygons: Polygons) -> None:
        """From now on, blocks have these as the map `name`."""
        self._polygons[name] = polygons

    @property
    def pixel_counts(self) -> dict[int, int]:
        """The first map's pixels by code."""
        return dict(sorted(self._census.counts.items()))

    def read(self, window: Window) -> Block:
        return self._start_reading(window)()

    def _start_reading(self, window: Window) -> Callable[[], Block]:
        """Set the images' threads to work, and return a function that waits for the block."""
        images = {}
        for name, reader in self._images.items():
            (down, right), (left, top, *size) = self.shifts.get(name, (0, 0)), window.flatten()
            moved = Window(left - right, top - down, *size)
            images[name] = self._threads[name].submit(reader.read, moved)
        surfaces = {}
        for name, file in self._surfaces.items():
            wider = _surface(file, grown(window, 1))
            surfaces[name] = wider[1:-1, 1:-1]
            if name == "elevation":
                rows = np.arange(window.row_off, window.row_off + window.height)
                surfaces["slope"] = slope(wider, *self.grid.pixel_size(rows + 0.5))
        sources = self._maps | self._polygons
        maps = {name: source.read_codes(window) for name, source in sources.items()}
        return lambda: Block(maps, {k: v.result() for k, v in images.items()}, surfaces, window)

    def read_stack(self, windows: Sequence[Window]) -> Block:
        """Read windows of one width into one block, each below the one before."""
        blocks: list[Block] = []
        ahead: deque[Callable[[], Block]] = deque()
        for done, window in enumerate(windows, 1):
            self._progress(len(blocks) / len(windows))
            ahead.append(self._start_reading(window))
            while len(ahead) > (_READ_AHEAD if done < len(windows) else 0):
                blocks.append(ahead.popleft()())
        return _stacked(blocks)

    def spread(self, count: int, side: int) -> list[Window]:
        """Return evenly spread windows, or all of an area that is no larger than they are."""
        is_small = self.grid.width * self.grid.height <= count * side**2
        return [self.grid.window] if is_small else self.grid.even_windows(count, side)

    def sample(self, rare_classes: bool = True) -> Sample:
        """Read a small area completely, and of a large one about a million pixels."""
        even = self.spread(_EVEN_WINDOWS, _WINDOW)
        sought = self._census.rare_windows(_WINDOW) if rare_classes and self._maps else []
        windows = [grown(window, _SAMPLE_HALO) for window in (*even, *(w for _, w in sought))]
        block = self.read_stack(windows)
        inner = np.pad(np.ones((even[0].height, even[0].width), bool), _SAMPLE_HALO)
        is_even = np.vstack([inner] * len(even) + [np.zeros_like(inner)] * len(sought))
        inside = np.stack([inner] * len(windows))
        for number, (code, _) in enumerate(sought, len(even)):
            inside[number] &= next(iter(block.maps.values())).reshape(inside.shape)[number] == code
        lots = np.vstack([lots_in(self.grid, window) for window in windows])
        sample = Sample(block, is_even, inside.reshape(is_even.shape), lots)
        for name, spectra in sample.block.images.items():
            if not spectra.valid.any():
                raise LandSiftError(
                    f'"{self.images[name].name}" has no clear pixel where the inputs overlap; '
                    "check its nodata value and cloud mask."
                )
        return sample

    def stream(
        self, compute: Callable[[Block], Layers], halo: int, windows: Sequence[Window] = ()
    ) -> Iterator[tuple[Window, Layers]]:
        """Yield `compute` for `windows`, or else every block. It sees `halo` more on each side."""
        windows, threads = windows or list(self.grid.blocks()), min(core_count(), _MAX_THREADS)
        countdown, inner = (
            Countdown(self._progress, len(windows), "blocks"),
            slice(halo, -halo or None),
        )
        pending: deque[tuple[Window, Future[Layers]]] = deque()
        with single_threaded_pool(threads) as pool:
            for done, window in enumerate(windows, 1):
                reading = self._start_reading(grown(window, halo))
                pending.append((window, pool.submit(lambda wait: compute(wait()), reading)))
                while len(pending) > (2 * threads if done < len(windows) else 0):
                    finished, layers = pending.popleft()
                    yield finished, {k: v[..., inner, inner] for k, v in layers.result().items()}
                countdown.reach(done)

    @cached_property
    def _census(self) -> Census:
        name, reader = next(iter(self._maps.items()))
        share = _EVEN_WINDOWS * _WINDOW**2 / (self.grid.width * self.grid.height)
        census = Census(self.grid, rare=_RARE_PIXELS / share if share < 1 else 0)
        windows = list(self.grid.blocks())
        reader.dropped.clear()
        for done, window in enumerate(windows):
            self._progress(done / len(windows))
            census.add(window, reader.read_codes(window))
            if len(census.counts) > MAX_CLASSES:
                raise LandSiftError(
                    f'"{self.maps[name].path}" has over {MAX_CLASSES} different values; '
                    "choose a map of classes, not an image."
                )
        for reason, count in reader.dropped.items():
            self._progress(
                0, f"{reader.raster.name}: {count:,} pixels {reason}, and count as no data"
            )
        if 0 in census.counts:
            self._progress(0, f"{reader.raster.name}: 0 is read as a class, not as no data")
        if not census.counts:
            raise LandSiftError(
                f'"{self.maps[name].path}" has no class where the inputs overlap; '
                "check its nodata value."
            )
        return census


def without_notes(progress: Progress) -> Progress:
    """For a second area on the same inputs, whose notes would repeat those of the first."""
    return lambda fraction, note="": progress(fraction)


def _surface(reader: RasterReader, window: Window) -> Planes:
    [values], [valid] = reader.read_stored(window)
    return np.where(valid & (values > USUAL_FILL), values, np.nan).astype(np.float32)


def _stacked(blocks: list[Block]) -> Block:
    first = blocks[0]
    images = {
        name: Spectra(
            np.concatenate([block.images[name].values for block in blocks], axis=1),
            np.vstack([block.images[name].valid for block in blocks]),
        )
        for name in first.images
    }
    maps = {name: np.vstack([block.maps[name] for block in blocks]) for name in first.maps}
    surfaces = {name: np.vstack([b.surfaces[name] for b in blocks]) for name in first.surfaces}
    return Block(maps, images, surfaces)
