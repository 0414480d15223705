"""Results that are slow to compute and safe to lose, kept beside the downloaded encoders."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cache import Cache
from ..imagery.writing import write_atomically, writing_to

# Holds the largest map that a job may make, two million tiles, twice over.
_MAX_BYTES = 4 * 2**30


def cache_folder(key: object) -> Path:
    """Return the folder that belongs to `key`, whose `repr` must say all that went into it."""
    folder = _root() / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
    return folder


def lasting_folder(name: str) -> Path:
    """Return a folder beside the cache, which trimming leaves alone."""
    return _root().with_name(f"landsift-{name}")


def cached_file(key: Hashable, name: str, compute: Callable[[], bytes]) -> Path:
    if not (path := cache_folder(key) / name).exists():
        write_atomically(path, compute())
    return path


class ArrayCache(Cache[NDArray[Any]]):
    """A cache whose `get` also keeps values on disk, for the next process."""

    def get(self, key: Hashable, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        def load() -> NDArray[Any]:
            with suppress(OSError, ValueError, EOFError):
                return np.asarray(np.load(self._path(key)))
            self.store(key, array := compute())
            return array

        return super().get(key, load)

    def store(self, key: Hashable, array: NDArray[Any]) -> None:
        np.save(content := io.BytesIO(), array)
        write_atomically(self._path(key), content.getbuffer())

    def is_stored(self, key: Hashable) -> bool:
        return self._path(key).exists()

    def _path(self, key: Hashable) -> Path:
        return cache_folder(key) / "array.npy"


def trim_cache() -> None:
    """Delete what has gone unused for longest, down to the limit."""
    total = 0
    with suppress(FileNotFoundError):  # Another worker is trimming.
        for folder in sorted(_root().iterdir(), key=os.path.getmtime, reverse=True):
            if total > _MAX_BYTES:
                shutil.rmtree(folder, ignore_errors=True)
            else:
                total += sum(file.stat().st_size for file in folder.rglob("*"))


def _root() -> Path:
    if chosen := os.getenv("LANDSIFT_CACHE"):
        return Path(chosen, "landsift-results").absolute()  # Trimming deletes all in this folder.

    import huggingface_hub  # Only the search extra installs it.

    return Path(huggingface_hub.cached_assets_path("landsift", "cache", "results"))
