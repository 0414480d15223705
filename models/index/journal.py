"""The embeddings of a build in progress, kept safe from a cancel or a crash.

SQLite makes each batch atomic, and its lock, which dies with the process, keeps a second job out.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.writing import writing_to
from ..vectors import Vectors
from .manifest import JOURNAL_NAME, data_folder
from .shard import TILE, Tiles

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS batches (
        position INTEGER PRIMARY KEY, recipe TEXT, count INTEGER, tiles BLOB, vectors BLOB
    );
"""
# Lets a job that is just ending release its lock, yet refuses a second build promptly.
_LOCK_SECONDS = 2


class Journal:
    def __init__(self, database: sqlite3.Connection, recipe: str) -> None:
        self._database, self._recipe = database, recipe
        database.executescript(_SCHEMA)
        database.execute("DELETE FROM batches WHERE recipe != ?", (recipe,))
        if not self.position:
            database.execute("PRAGMA user_version = 0")

    @property
    def is_approximate(self) -> bool:
        """Whether any batch, in this run or an earlier one, took the CPU's shortcuts."""
        return bool(self._database.execute("PRAGMA user_version").fetchone()[0])

    @property
    def position(self) -> int:
        """How many of the planned tiles, empty ones included, are dealt with."""
        return self._database.execute("SELECT MAX(position) FROM batches").fetchone()[0] or 0

    def append(self, position: int, tiles: Tiles, vectors: Vectors, is_approximate: bool) -> None:
        if is_approximate and not self.is_approximate:
            self._database.execute("PRAGMA user_version = 1")
        row = (position, self._recipe, len(tiles), tiles.tobytes(), vectors.astype("<f2").tobytes())
        self._database.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", row)

    def __len__(self) -> int:
        return self._database.execute("SELECT SUM(count) FROM batches").fetchone()[0] or 0

    def __iter__(self) -> Iterator[tuple[Tiles, NDArray[np.float16]]]:
        rows = self._database.execute("SELECT count, tiles, vectors FROM batches ORDER BY position")
        for count, tiles, vectors in rows:
            yield np.frombuffer(tiles, TILE), np.frombuffer(vectors, "<f2").reshape(count, -1)


@contextmanager
def open_journal(index: Path, recipe: str) -> Iterator[Journal]:
    """Continue the journal of this recipe, or start one. It stays only with work to resume."""
    path = data_folder(index) / JOURNAL_NAME
    with writing_to(index):
        path.parent.mkdir(parents=True, exist_ok=True)
    keep = True
    try:
        with closing(
            sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
        ) as database:
            journal = Journal(database, recipe)
            try:
                yield journal
            except LandSiftError:
                keep = journal.position > 0
                raise
            keep = False
    except sqlite3.DatabaseError as error:
        raise _translate_error(error, index, path) from error
    finally:
        if not keep:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()  # Only if no index stands in it.


def _translate_error(error: sqlite3.DatabaseError, index: Path, journal: Path) -> LandSiftError:
    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
        return LandSiftError(f'Another job is building "{index}"; wait for it, or cancel it.')
    if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return LandSiftError(f'The unfinished build "{journal}" is damaged; delete it and rerun.')
    return LandSiftError(
        f'"{index}" cannot be written ({error}); free some space or allow writing there, '
        "then run again to resume."
    )
