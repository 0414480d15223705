"""Write a vector output so that a failure leaves the file that was there."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsFeature, QgsVectorLayer

from ..errors import LandSiftError
from ..options.spreadsheets import inert
from .destinations import parts_of
from .host import tr


@contextmanager
def keeping_old(path: Path | None) -> Iterator[None]:
    """Opening a sink empties its file. So move that aside, and back if the new one fails."""
    if path is None:
        yield
        return
    # SQLite would take an old database's log for the new one's.
    files = [*parts_of(path), *(Path(f"{path}-{log}") for log in ("wal", "shm", "journal"))]
    try:
        aside = Path(tempfile.mkdtemp(prefix=".landsift-", dir=path.parent))
    except OSError as error:
        raise unwritten(path) from error
    untouched = [file for file in files if file.exists()]
    try:
        while untouched:
            try:
                untouched[0].rename(aside / untouched[0].name)
            except OSError as error:
                raise unwritten(path) from error
            del untouched[0]
        yield
    except BaseException:
        for file in set(files) - set(untouched):
            shutil.rmtree(file) if file.is_dir() else file.unlink(missing_ok=True)
        for file in aside.iterdir():
            file.rename(path.with_name(file.name))
        aside.rmdir()
        raise
    shutil.rmtree(aside, ignore_errors=True)


def check_written(path: Path, count: int) -> None:
    """Most formats are written as they are closed, when a full disk raises nothing."""
    if path.suffix.lower() == ".sql":  # GDAL does not read what it dumps.
        return
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    options.skipCrsValidation = True
    layer = QgsVectorLayer(str(path), "", "ogr", options)
    if count and not (layer.isValid() and sum(1 for _ in layer.getFeatures()) >= count):
        raise unwritten(path)


def as_text(features: Iterable[QgsFeature]) -> Iterator[QgsFeature]:
    for feature in features:
        feature.setAttributes([inert(value) for value in feature.attributes()])
        yield feature


def unwritten(path: object) -> LandSiftError:
    message = tr('"{}" cannot be written; free some space, and close it in other programs.')
    return LandSiftError(message.format(path))
