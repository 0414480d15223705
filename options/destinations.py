"""Files and tables that a job reads or writes, as both QGIS and the worker name them."""

from __future__ import annotations

import errno
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import LandSiftError


@dataclass(frozen=True)
class Location:
    """A file, a folder or a name that GDAL opens; or one `table` of a database.

    For a table `on_server`, `path` only tells one database from another.
    """

    path: str
    table: str = ""
    on_server: bool = False


def file_key(path: str | Path) -> object:
    """Return what is equal for all names of one file, whatever their links or letter case."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        status = None
    if status and status.st_ino:  # Some network drives number no file.
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.abspath(path))


def make_scratch_folder(parent: Path) -> Path:
    """Return a new hidden folder. On Windows, `tempfile` retries endlessly in a protected one."""
    (folder := parent / f".landsift-{uuid.uuid4().hex[:12]}").mkdir()
    return folder


def is_writable(folder: Path) -> bool:
    """Ask, then try: `os.access` on Windows ignores permissions. A full disk is another fault."""
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        return False
    try:
        scratch = make_scratch_folder(folder)
    except OSError as error:
        return error.errno == errno.ENOSPC
    with suppress(OSError):
        scratch.rmdir()
    return True


def check_writable(path: Path) -> None:
    folder = next((above for above in path.absolute().parents if os.path.exists(above)), path)
    is_in_the_way = os.path.isdir(path) and path.suffix.lower() != ".gdb"
    if is_in_the_way or not is_writable(folder):
        raise LandSiftError(
            f'"{path}" cannot be written; name a file in a folder that you may write to.'
        )
