"""Where outputs may go. Both QGIS and the worker write some, and ask before they start."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import LandSiftError


def file_key(path: str | Path) -> object:
    """Return what is equal for all names of one file, whatever their links or letter case."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        status = None
    if status and status.st_ino:  # Some network drives number no file.
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.abspath(path))


def check_destinations(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be written, or would overwrite an input or each other."""
    taken = set(map(file_key, inputs))
    for path in outputs:
        if file_key(path) in taken:
            raise LandSiftError(f'"{path}" is an input or another output; choose another name.')
        taken.add(file_key(path))
        folder = next((above for above in path.absolute().parents if os.path.exists(above)), path)
        is_in_the_way = os.path.isdir(path) and path.suffix.lower() != ".gdb"
        if is_in_the_way or not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise LandSiftError(
                f'"{path}" cannot be written; name a file in a folder that you may write to.'
            )
