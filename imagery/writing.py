"""Write files that appear whole or not at all."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import LandSiftError

watchers: list[Callable[[Path], None]] = []
"""Told of each temporary file before it exists, to remove it if this process is killed."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise LandSiftError(
            f'"{path}" cannot be written ({error.strerror}); '
            "choose a folder that you may write to and that has free space, "
            "and close the file in other programs."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` on success, so a failure leaves the old file."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    for watcher in watchers:
        watcher(temporary)
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with writing_to(path):
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as temporary, writing_to(path), temporary.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
