"""The one way to remember a result that depends on files, or on more than a function's arguments.

A key must hold all that went into its value. A raster enters as its `file_version`.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar
from weakref import WeakSet

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


class Cache(Generic[_V]):
    """Keeps the `size` most recently used values. Any thread may ask."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._values: OrderedDict[Hashable, _V] = OrderedDict()
        _caches.add(self)

    def get(self, key: Hashable, compute: Callable[[], _V]) -> _V:
        return self.get_each([key], lambda _: [compute()])[0]

    def get_each(self, keys: Sequence[_K], compute: Callable[[list[_K]], Iterable[_V]]) -> list[_V]:
        """Return a value per key. `compute` gets the missing keys together, to work in batches."""
        with self._lock:
            found = {key: self._values[key] for key in keys if key in self._values}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            found.update(zip(missing, compute(missing)))
        with self._lock:
            for key, value in found.items():
                self._values[key] = value
                self._values.move_to_end(key)
            while len(self._values) > self._size:
                self._values.popitem(last=False)
        return [found[key] for key in keys]

    def clear(self) -> None:
        with self._lock:
            self._values.clear()


_caches: WeakSet[Cache[Any]] = WeakSet()


def clear_caches() -> None:
    """Forget all that is in memory, and so let go of the files that it keeps open."""
    for cache in list(_caches):
        cache.clear()
