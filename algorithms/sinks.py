"""Write a vector output or a PDF so that a failure leaves the file that was there."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from qgis.core import QgsFeature, QgsFeatureSink, QgsFeedback, QgsVectorLayer

from ..errors import Cancelled, LandSiftError
from ..options.destinations import make_scratch_folder
from ..options.spreadsheets import escape_formula
from .host import tr

# Features written between two checks for a cancel. Over 700 objects at once would wake Python's
# garbage collector, whose full pass stalls QGIS.
_FEATURES_AT_ONCE = 250
_SIDECARS = {".shp": (".shx", ".dbf", ".prj", ".cpg", ".qix"), ".tab": (".dat", ".id", ".map")}


def parts_of(path: Path) -> list[Path]:
    """Return the files that make up a data set."""
    return [path, *(path.with_suffix(suffix) for suffix in _SIDECARS.get(path.suffix.lower(), ()))]


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a file of the same name to write, which takes the place of `path` on success."""
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        folder = make_scratch_folder(path.parent)
    except OSError as error:
        raise write_error(path) from error
    try:
        yield folder / path.name
        with _restore_on_failure(path):
            for file in folder.iterdir():
                file.replace(path.with_name(file.name))
    except OSError as error:
        raise write_error(path) from error
    except LandSiftError as error:
        error.args = (str(error).replace(str(folder), str(path.parent)),)
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _restore_on_failure(path: Path) -> Iterator[None]:
    """Move the files of the data set at `path` aside, and restore them if the block raises."""
    # SQLite would take an old database's log for the new one's.
    files = [*parts_of(path), *(Path(f"{path}-{log}") for log in ("wal", "shm", "journal"))]
    backup = make_scratch_folder(path.parent)
    untouched = [file for file in files if file.exists()]
    try:
        while untouched:
            untouched[0].rename(backup / untouched[0].name)
            del untouched[0]
        yield
    except BaseException:
        for file in set(files) - set(untouched):
            if file.is_dir():  # A file geodatabase.
                shutil.rmtree(file)
            else:
                file.unlink(missing_ok=True)
        for file in backup.iterdir():
            file.rename(path.with_name(file.name))
        backup.rmdir()
        raise
    shutil.rmtree(backup, ignore_errors=True)


def write_sink(
    open_sink: Callable[[], tuple[QgsFeatureSink, str]],
    features: Iterable[QgsFeature],
    path: Path | None,
    feedback: QgsFeedback,
) -> str:
    """Write a sink and return its name. `path` is its file, if a failure can be undone there."""
    suffix, count = path.suffix.lower() if path else "", 0
    remaining = _escape_formulas(features) if suffix == ".csv" else iter(features)
    sink, destination = open_sink()
    try:
        while batch := list(islice(remaining, _FEATURES_AT_ONCE)):
            if path and feedback.isCanceled():
                raise Cancelled
            if not sink.addFeatures(batch, QgsFeatureSink.Flag.FastInsert):
                raise write_error(path or destination)
            count += len(batch)
    finally:
        del sink  # Closes the file.
    # GDAL does not read the SQL that it dumps.
    if path and path.exists() and suffix != ".sql" and not _has_all_features(destination, count):
        raise write_error(path)
    return str(destination)


def _has_all_features(source: str, count: int) -> bool:
    """Reopen a layer and count its features: a disk that fills on closing raises no error."""
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    options.skipCrsValidation = True
    layer = QgsVectorLayer(source, "", "ogr", options)
    return not count or (layer.isValid() and sum(1 for _ in layer.getFeatures()) >= count)


def _escape_formulas(features: Iterable[QgsFeature]) -> Iterator[QgsFeature]:
    for feature in features:
        feature.setAttributes([escape_formula(value) for value in feature.attributes()])
        yield feature


def write_error(path: object) -> LandSiftError:
    message = tr('"{}" cannot be written; free some space, and close it in other programs.')
    return LandSiftError(message.format(path))
