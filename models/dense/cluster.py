"""Have a Dask cluster fill the disk's cache, from which a job then goes on as it does locally."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray
from rasterio.windows import Window

from ...imagery.datasets import container_of
from ...imagery.fingerprint import Fingerprint
from ...imagery.raster import Raster
from ...progress import Countdown, Progress, silent
from ..disk_cache import ArrayCache, trim_cache
from .features import DINO, DINO_WINDOWS, DenseFeatures

_T = TypeVar("_T")

# Two seconds of work, which dwarfs Dask's cost per task and the opening of the raster.
_WINDOWS_PER_TASK = 16


def encode_on_cluster(
    address: str, dense: DenseFeatures, cells: Sequence[Window], progress: Progress
) -> None:
    """Cache the windows of DINO that `dense.read` needs for these patches."""
    dense.callback(trim_cache)
    keys = {corner: dense.key_of(*corner) for corner in dense.corners_under(cells)}
    work = partial(_encode, dense.picture, dense.patch)
    fill_cache(
        address, DINO_WINDOWS, keys, work, dense.picture, _WINDOWS_PER_TASK, "windows", progress
    )


def fill_cache(
    address: str,
    cache: ArrayCache,
    keys: Mapping[_T, Hashable],
    work: Callable[[list[_T]], list[NDArray[Any]]],
    picture: Raster,
    per_task: int,
    unit: str,
    progress: Progress,
) -> None:
    """Store an array under each item's key, unless one is there. So a job resumes.

    Workers call `work`, which reads `picture`, with `per_task` items at a time.
    """
    missing = []
    for item, key in keys.items():
        progress(0)
        if not cache.is_stored(key):
            missing.append(item)
    if not missing:
        progress(0, f'The cluster is not needed: "{picture.name}" is encoded already')
        return

    from ..cluster import Task, cluster_executor

    files = _file_checks(picture)

    def task_of(items: list[_T]) -> Task[list[NDArray[Any]]]:
        return Task(partial(work, items), files)

    with cluster_executor(address, per_task, task_of, progress) as executor:
        share = f"{len(missing):,} of {len(keys):,} {unit}"
        progress(0, f'Encoding {share} of "{picture.name}" on the {executor.runs_on}')
        countdown, done = Countdown(progress, len(missing), unit), 0
        tasks = (missing[start : start + per_task] for start in range(0, len(missing), per_task))
        for finished in executor.results(tasks):
            for item, array in zip(*finished, strict=True) if finished else ():
                cache.store(keys[item], array)
                done += 1
            countdown.reach(done)


def _file_checks(picture: Raster) -> dict[str, Callable[[], bool]]:
    """Of a mosaic of files the first stands for all, as thousands would outweigh a task."""
    paths = {container_of(band.path) for band in (*picture.bands, *picture.masks)}
    return {
        path: partial(_is_same, path, Fingerprint.of(path, os.path.dirname(path)))
        for path in filter(os.path.isfile, paths)
    }


def _is_same(path: str, fingerprint: Fingerprint) -> bool:
    return os.path.isfile(path) and fingerprint.matches(os.path.dirname(path))


def _encode(picture: Raster, patch: int, corners: list[tuple[int, int]]) -> list[NDArray[Any]]:
    with DenseFeatures(picture, patch, silent, DINO.in_memory()) as dense:
        return [dense.window(*corner) for corner in corners]
