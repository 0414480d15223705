"""The dense feature map of a raster, computed only where it is asked for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.windows import Window

from ...cache import Cache
from ...imagery.fingerprint import file_version
from ...imagery.picture import read_picture
from ...imagery.raster import Raster
from ...imagery.reader import VISUAL, RasterReader
from ...imagery.stretch import fit_stretches
from ...options.encoder import RGB
from ...progress import Progress, silent
from ..disk_cache import ArrayCache, trim_cache
from ..vectors import Vectors
from .dino import IDENTITY, PATCH, SIDE, WIDTH, Network, load_dino

# Neighbouring windows share this many patches, over which one fades into the other.
_OVERLAP = 4
# DINO's are 300 kB each: three rows of them across a mosaic of 20,000 pixels.
_WINDOWS_IN_MEMORY = 160


@dataclass(frozen=True)
class PatchEncoder:
    """A network that gives `width` values for each `patch` pixels, in windows of `side` patches.

    `recipe` is part of the keys of `windows`. Change it with anything that changes the tokens.
    """

    load: Callable[[Progress], Network]
    patch: int
    side: int
    width: int
    recipe: Hashable
    windows: Cache[NDArray[Any]]

    @property
    def stride(self) -> int:
        return self.side - _OVERLAP

    @cached_property
    def weights(self) -> Vectors:
        """(side, side, 1). Where windows overlap, their weights add up to 1."""
        rising = np.arange(1, self.side + 1)
        fade = np.minimum(rising, rising[::-1]).clip(max=_OVERLAP + 1)
        return np.asarray(np.outer(fade, fade)[..., None] / (_OVERLAP + 1) ** 2, np.float32)

    def in_memory(self) -> PatchEncoder:
        """Return it with a cache of its own, for one of the tasks that a cluster's worker runs."""
        return replace(self, windows=Cache(_WINDOWS_IN_MEMORY))


_RECIPE = ("dense-1", IDENTITY.revision, SIDE, _OVERLAP)
DINO_WINDOWS = ArrayCache(_WINDOWS_IN_MEMORY)
DINO = PatchEncoder(load_dino, PATCH, SIDE, WIDTH, _RECIPE, DINO_WINDOWS)
STRIDE = DINO.stride
_means: Cache[Vectors] = Cache(160)


def picture_of(raster: Raster) -> Raster:
    """Return the bands of an image that an encoder should see: true colour, or its first."""
    by_role = dict(zip(raster.roles, raster.bands, strict=True))
    if set(RGB) <= set(by_role):
        bands = tuple(by_role[role] for role in RGB)
    elif len(raster.bands) < len(RGB):
        bands = raster.bands[:1]
    else:  # Roles run from short waves to long, and false colour shows the longest as red.
        bands = raster.bands[2::-1] if by_role.keys() != {""} else raster.bands[:3]
    is_photo = len(bands) == len(RGB) and all(band.dtype == "uint8" for band in bands)
    return fit_stretches([replace(raster, bands=bands, is_picture=is_photo)])[0]


class DenseFeatures(ExitStack):
    """A token for each square of `patch` pixels, counted from the raster's corner.

    The encoder sees windows on a fixed lattice, so a token is the same whichever request it is part
    of. Each window is encoded once and kept. Any thread may ask.

    Example:
        >>> with DenseFeatures(picture_of(describe_image(image)), patch=14) as dense:
        ...     tokens = dense.read(dense.cells_under(Window(0, 0, 512, 512)))
    """

    def __init__(
        self, picture: Raster, patch: int, progress: Progress = silent, encoder: PatchEncoder = DINO
    ) -> None:
        super().__init__()
        self.picture, self.patch, self._progress = picture, patch, progress
        self.encoder = encoder
        # The thread that loads the network must know, as this one does, if the GPU has failed.
        self._context = copy_context()
        self.key = (encoder.recipe, picture, tuple(map(file_version, picture.paths)), patch)
        self._reader = self.enter_context(RasterReader(picture, VISUAL))
        self._turn, self._locks = threading.Lock(), [threading.Lock() for _ in range(64)]
        self._cells = [-(-side // patch) for side in (picture.grid.height, picture.grid.width)]

    def cells_under(self, window: Window) -> Window:
        """Return the patches that a window of pixels needs for interpolation."""
        left, top = (start // self.patch - 1 for start in (window.col_off, window.row_off))
        right = (window.col_off + window.width) // self.patch + 2
        bottom = (window.row_off + window.height) // self.patch + 2
        return Window(left, top, right - left, bottom - top)

    def read(self, cells: Window) -> Vectors:
        """Return (rows, columns, width) for these patches. Beyond the raster, edges repeat."""
        rows = np.arange(cells.row_off, cells.row_off + cells.height).clip(0, self._cells[0] - 1)
        columns = np.arange(cells.col_off, cells.col_off + cells.width).clip(0, self._cells[1] - 1)
        top, left, bottom, right = rows[0], columns[0], rows[-1] + 1, columns[-1] + 1
        side, fade = self.encoder.side, self.encoder.weights
        total = np.zeros((bottom - top, right - left, self.encoder.width), np.float32)
        weight = np.zeros((*total.shape[:2], 1), np.float32)
        # Backwards, or this thread would begin by waiting for the windows of the one before it.
        for y, x in product(self._starts(top, bottom, 0)[::-1], self._starts(left, right, 1)[::-1]):
            part = np.s_[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            place = np.s_[max(y - top, 0) : y - top + side, max(x - left, 0) : x - left + side]
            total[place] += self.window(y, x)[part] * fade[part]
            weight[place] += fade[part]
        return np.asarray((total / weight)[np.ix_(rows - top, columns - left)])

    def at(self, places: NDArray[np.float64]) -> tuple[Vectors, Vectors]:
        """Return (n, width) for (n, 2) rows and columns close together, and the mean token around.

        If one window holds them all it alone is encoded, where `read` would blend up to four.
        """
        exact = (places / self.patch - 0.5).clip(0, np.subtract(self._cells, 1))
        first, last = exact.min(axis=0).astype(int), exact.max(axis=0).astype(int) + 1
        side, stride = self.encoder.side, self.encoder.stride
        corner = np.round((first + last + 1 - side) / 2 / stride).astype(int) * stride
        corner = corner.clip(0, [self._starts(0, n, a)[-1] for a, n in enumerate(self._cells)])
        tokens = self.window(*(start := corner.tolist()))
        mean = _means.get((self.key, *start), lambda: tokens.mean(axis=(0, 1), dtype=np.float32))
        if (first < corner).any() or (last >= corner + side).any():
            corner, (height, width) = first, last + 1 - first
            tokens = self.read(Window(first[1], first[0], width, height))
        return bilinear(tokens, exact - corner), mean

    def prepare(self, cells: Iterable[Window], pool: Executor, progress: Progress = silent) -> None:
        """Encode side by side the windows that `read` needs for these patches."""
        corners = self.corners_under(cells)
        for done, _ in enumerate(pool.map(lambda corner: self.window(*corner), corners), 1):
            progress(done / len(corners))

    def corners_under(self, cells: Iterable[Window]) -> list[tuple[int, int]]:
        """Return the first row and column of each window that holds some of these patches."""
        corners: set[tuple[int, int]] = set()
        for (top, bottom), (left, right) in (window.toranges() for window in cells):
            corners.update(product(self._starts(top, bottom, 0), self._starts(left, right, 1)))
        return sorted(corners)

    def key_of(self, row: int, column: int) -> Hashable:
        return self.key, row, column

    def window(self, row: int, column: int) -> NDArray[Any]:
        """Return (side, side, width) for the window that begins at this patch."""
        # Two threads that want one window must not both encode it.
        with self._locks[hash((row, column)) % len(self._locks)]:
            encode = partial(self._encode, row, column)
            return self.encoder.windows.get(self.key_of(row, column), encode)

    def _starts(self, start: int, stop: int, axis: int) -> range:
        """Return the first patch of each window that holds some of these."""
        side, stride = self.encoder.side, self.encoder.stride
        last = max(-(-(self._cells[axis] - side) // stride), 0)
        first = max((start - side) // stride + 1, 0)
        return range(first * stride, min((stop - 1) // stride, last) * stride + 1, stride)

    def _encode(self, row: int, column: int) -> NDArray[np.float16]:
        grid, patch = self.picture.grid, self.patch
        side, seen = self.encoder.side, self.encoder.patch
        left, top = column * patch, row * patch
        size = min(side * patch, grid.width - left), min(side * patch, grid.height - top)
        with self._turn:
            network = self._network
            picture = read_picture(self._reader, Window(left, top, *size), max(patch // seen, 1))
        if not picture.content.any():
            return np.zeros((side, side, self.encoder.width), np.float16)
        width, height = (max(round(length * seen / patch), 1) for length in size)
        pixels = picture.resampled(lambda i: i.resize((width, height), Image.Resampling.BICUBIC))
        gaps = ((0, side * seen - height), (0, side * seen - width), (0, 0))
        return np.asarray(network(np.pad(pixels, gaps, "symmetric")[None])[0], np.float16)

    @cached_property
    def _network(self) -> Network:
        if isinstance(self.encoder.windows, ArrayCache):
            self.callback(trim_cache)
        return self._context.run(self.encoder.load, self._progress)


def interpolate(values: Vectors, rows: NDArray[Any], columns: NDArray[Any]) -> Vectors:
    """Resample (planes, rows, columns) bilinearly to a lattice, given in cells from the corner."""
    down, across = _linear(rows, values.shape[1]), _linear(columns, values.shape[2])
    return np.asarray(down @ values @ across.T)


def bilinear(values: NDArray[Any], places: NDArray[np.float64]) -> Vectors:
    """Return (n, features) from (rows, columns, features), at (n, 2) fractional positions."""
    corners = places.astype(np.intp).clip(0, np.subtract(values.shape[:2], 2))
    (top, left), (down, right) = corners.T, (places - corners).astype(np.float32).T[..., None]
    upper = values[top, left] * (1 - right) + values[top, left + 1] * right
    lower = values[top + 1, left] * (1 - right) + values[top + 1, left + 1] * right
    return np.asarray(upper * (1 - down) + lower * down, np.float32)


def _linear(places: NDArray[Any], count: int) -> Vectors:
    distances = (places - 0.5).clip(0, count - 1)[:, None] - np.arange(count)
    return np.asarray((1 - np.abs(distances)).clip(0), np.float32)
