"""Files and tables that a job reads or writes, as both QGIS and the worker name them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import LandSiftError


@dataclass(frozen=True)
class Location:
    """A file, a folder or a name that GDAL opens; or one `table` of a database file."""

    path: str
    table: str = ""


def file_key(path: str | Path) -> object:
    """Return what is equal for all names of one file, whatever their links or letter case."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        status = None
    if status and status.st_ino:  # Some network drives number no file.
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.abspath(path))


def check_writable(path: Path) -> None:
    folder = next((above for above in path.absolute().parents if os.path.exists(above)), path)
    is_in_the_way = os.path.isdir(path) and path.suffix.lower() != ".gdb"
    if is_in_the_way or not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise LandSiftError(
            f'"{path}" cannot be written; name a file in a folder that you may write to.'
        )
