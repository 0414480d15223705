"""One image at the scale of its objects: both encoders' tokens, and its colours."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from PIL import Image
from rasterio.windows import Window
from threadpoolctl import ThreadpoolController

from ...imagery.picture import read_picture
from ...imagery.raster import Raster
from ...imagery.reader import VISUAL, RasterReader
from ...imagery.sources.describe import describe_image, remembered
from ...imagery.sources.selection import describe_for_encoder
from ...imagery.stretch import fit_stretches
from ...imagery.validity import Mask
from ...options.inputs import ImageInput
from ...progress import Progress
from ..cores import core_count, single_threaded_pool
from ..dense.features import DINO, DenseFeatures, picture_of
from ..sam.mask_decoder import DETAIL
from ..sam.masks import Masks, predict_masks
from ..sam.network import SAM, load_sam
from ..vectors import Vectors

_T = TypeVar("_T")

# While one task works in NumPy, the other keeps the encoders busy. A third costs much memory.
_MAX_TASKS = 2
# Pixels in degrees are this much narrower than high beyond 37 degrees of latitude.
_MOST_STRETCH = 1.25
# Brightness, red against green, and yellow against blue.
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [0.5, 0.5, -1]], np.float32).T


def open_picture(image: ImageInput) -> Raster:
    return remembered([image], image, partial(_square_picture, image))


def _square_picture(image: ImageInput) -> Raster:
    """Return what the encoders see, on square pixels: an object keeps its shape as it turns."""
    if len(image.files) == 1 and image.files[0].bands:
        [picture] = fit_stretches([describe_for_encoder(image.files[0], mask=image.mask)])
    else:
        picture = picture_of(describe_image(image))
    grid = picture.grid
    aspect = float(grid.aspect(grid.height / 2))
    if 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH:
        return picture
    width = max(round(grid.width / aspect), 1)
    transform = grid.transform @ Affine.scale(grid.width / width, 1)
    return picture.on(replace(grid, transform=transform, width=width))


@contextmanager
def encoder_pool(threads: int) -> Iterator[Executor]:
    with _libraries().limit(limits=1), single_threaded_pool(threads, _libraries()) as pool:
        yield pool


@cache
def _libraries() -> ThreadpoolController:
    """NumPy's threads would spin beside the encoders'. Finding them takes a third of a click."""
    return ThreadpoolController()


class ObjectScene(ExitStack):
    """Places are in patches of `patch` pixels. `key` changes with anything that changes them.

    With `in_memory`, its tokens are kept apart from the caches of the process and the disk.
    Any thread may ask.
    """

    def __init__(
        self,
        picture: Raster,
        patch: int,
        pool: Executor,
        progress: Progress,
        in_memory: bool = False,
    ) -> None:
        super().__init__()
        self.picture, self.patch, self.pool, self.progress = picture, patch, pool, progress
        dino, sam = (DINO.in_memory(), SAM.in_memory()) if in_memory else (DINO, SAM)
        self.dino = self.enter_context(DenseFeatures(picture, patch, progress, dino))
        self._sam = self.enter_context(DenseFeatures(picture, patch, progress, sam))
        self._reader = self.enter_context(RasterReader(picture, VISUAL))
        self._reading = threading.Lock()
        self.task_threads = min(core_count(), _MAX_TASKS)
        self._tasks = single_threaded_pool(self.task_threads, _libraries())
        self.push(self._stop_threads)
        self.key = (self.dino.key, SAM.recipe)
        self.cells = Window(0, 0, -(-picture.grid.width // patch), -(-picture.grid.height // patch))

    def start(self, task: Callable[[], _T]) -> Future[_T]:
        """Run a task that may wait for `pool`. Its context is ours, so a CPU fallback holds."""
        return self._tasks.submit(copy_context().run, task)

    def _stop_threads(self, failure: type[BaseException] | None, *_: object) -> None:
        """No thread may be reading when the files close. After a failure none starts a window."""
        if failure:
            self.pool.shutdown(cancel_futures=True)
        self._tasks.shutdown(cancel_futures=True)

    def tokens(self, cells: Window) -> Vectors:
        self.dino.prepare([cells], self.pool)
        return self.dino.read(cells)

    def prepare_masks(self, cells: Iterable[Window]) -> None:
        self._sam.prepare(cells, self.pool)

    def masks(self, prompts: NDArray[np.floating], side: int) -> Masks:
        return predict_masks(load_sam(self.progress), self._sam, prompts, side, self.pool)

    def pixels(self, window: Window, side: int) -> NDArray[np.uint8]:
        """Return a square of the image's pixels, resized to (side, side, 3)."""
        with self._reading:
            picture = read_picture(self._reader, window, max(window.width // (2 * side), 1))
        return picture.resampled(lambda image: image.resize((side, side), Image.Resampling.BICUBIC))

    def colours(self, cells: Window) -> tuple[Vectors, Mask]:
        """Return opponent colours on a mask's cells, and which of those show the ground."""
        window = Window(*(self.patch * side for side in cells.flatten()))
        shrink, size = (
            max(self.patch // (2 * DETAIL), 1),
            (DETAIL * cells.width, DETAIL * cells.height),
        )
        with self._reading:
            picture = read_picture(self._reader, window, shrink)
            seen = Image.fromarray(picture.valid & ~self._reader.obscured(window, shrink))
        colours = picture.resampled(lambda image: image.resize(size, Image.Resampling.BILINEAR))
        return colours @ _OPPONENTS, np.asarray(seen.resize(size, Image.Resampling.NEAREST))


def by_patch(values: NDArray[np.generic]) -> Vectors:
    """Average (rows, columns, ...) on a mask's cells over each patch."""
    rows, columns, *rest = values.shape
    split = values.reshape(rows // DETAIL, DETAIL, columns // DETAIL, DETAIL, *rest)
    return np.asarray(split.mean(axis=(1, 3), dtype=np.float32))


def scaled(shapes: Any, factor: float) -> Any:
    """Take a geometry, or an array of them, from pixels to patches or back."""
    return shapely.transform(shapes, lambda points: points * factor)
