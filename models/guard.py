"""The one check that no output destroys an input, which every tool and every job passes."""

from __future__ import annotations

import inspect
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from ..cache import Cache
from ..errors import LandSiftError
from ..imagery.datasets import absolute, container_of
from ..imagery.fingerprint import dataset_files
from ..imagery.sources.containers import files_in, is_raster
from ..imagery.sources.describe import describe_image
from ..imagery.sources.products import is_metadata, read_product
from ..imagery.xml_tree import elements, vrt_members
from ..options.briefing import BriefingOptions, VectorClasses, VectorInput
from ..options.destinations import Location, check_writable, file_key
from ..options.inputs import ImageInput, LabelledRegions, Region
from ..options.search import INDEX_SUFFIX
from ..progress import Progress, silent
from .index.manifest import data_folder
from .index.store import open_index

_P = ParamSpec("_P")
_T = TypeVar("_T")
# Their texts are shapes, names and prose, which GDAL must not be asked to open.
_WITHOUT_FILES = (Region, LabelledRegions, VectorInput, VectorClasses, BriefingOptions)
# A preview is guarded at each click, and a mosaic has hundreds of members.
_vrts: Cache[dict[str, bool]] = Cache(4)


def writes(*outputs: str) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """Guard a job's parameters named `outputs` against every file in its other arguments."""

    def decorate(job: Callable[_P, _T]) -> Callable[_P, _T]:
        signature = inspect.signature(job)

        @wraps(job)
        def guarded(*arguments: _P.args, **named: _P.kwargs) -> _T:
            given = signature.bind(*arguments, **named).arguments
            written = [*_locations([given.pop(name, None) for name in outputs])]
            _check(written, _locations([*given.values()]))
            return job(*arguments, **named)

        return guarded

    return decorate


def check_outputs(
    outputs: Sequence[Location], inputs: Sequence[Location], progress: Progress = silent
) -> None:
    """Refuse outputs that cannot be written, or would replace each other or a part of an input."""
    _check(outputs, inputs)


def _check(outputs: Sequence[Location], inputs: Iterable[Location]) -> None:
    for number, output in enumerate(outputs):
        if not output.on_server:
            check_writable(Path(output.path))
        for other in outputs[:number]:
            tables = {output.table.lower(), other.table.lower()}
            if file_key(output.path) == file_key(other.path) and ("" in tables or len(tables) == 1):
                raise LandSiftError(f'"{output.path}" is another output too; choose another name.')
    existing = [(file_key(o.path), o) for o in outputs if o.on_server or os.path.exists(o.path)]
    seen: set[str] = set()
    for source in inputs if existing else ():
        parts = [source.path] if source.table else _files(source.path, seen)
        for key in map(file_key, set(parts)):
            for output in (each for own, each in existing if own == key):
                if not output.table:
                    raise LandSiftError(f'"{output.path}" is an input; choose another name.')
                if output.table.lower() in _tables(output.path, source.table):
                    raise LandSiftError(
                        f'The table "{output.table}" is an input; choose another name.'
                    )


def _locations(value: object) -> Iterator[Location]:
    """Yield every text in an argument, as any of them may name a file."""
    if isinstance(value, ImageInput):  # Band files bring their product's cloud mask along.
        yield from map(Location, describe_image(value).paths)
    if isinstance(value, str | os.PathLike):
        yield Location(os.fspath(value))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _locations(item)
    elif is_dataclass(value) and not isinstance(value, _WITHOUT_FILES):
        yield from _locations([getattr(value, field.name) for field in fields(value)])


def _files(name: str, seen: set[str]) -> Iterator[str]:
    """Yield the files that an input consists of. One that cannot be read is its job's to refuse."""
    if name in seen:
        return
    seen.add(name)
    yield container_of(name)
    if name.lower().endswith(INDEX_SUFFIX):
        with suppress(LandSiftError):
            index = open_index(name, check_imagery=False)
            yield from map(str, data_folder(index.path).iterdir())
            yield index.contents.encoder.checkpoint or name
            for source in index.sources:
                yield from source.paths
                yield from _behind_vrt(source.scene.path, seen)
        return
    with suppress(LandSiftError):
        if os.path.isdir(name):
            yield from (file for file in files_in(name) if is_raster(file) or is_metadata(file))
        elif is_metadata(name):
            yield from map(container_of, read_product(absolute(name)).paths)
        else:
            yield from dataset_files(name)
    yield from _behind_vrt(name, seen)


def _behind_vrt(name: str, seen: set[str]) -> Iterator[str]:
    """GDAL's list lacks the members that are no plain files, and those of a vector VRT."""
    with suppress(OSError, ValueError):
        if name.lower().endswith(".vrt"):
            text, folder = Path(name).read_text("utf-8", "replace"), os.path.dirname(name)
            key = (text, folder, os.getcwd())
            for member, is_indirect in _vrts.get(key, lambda: _members(text, folder)).items():
                yield from _files(member, seen) if is_indirect else [member]


def _members(text: str, folder: str) -> dict[str, bool]:
    """A member may be named from the VRT's folder or from the current one."""
    names = vrt_members(elements(text))
    return {name: _is_indirect(name) for name in names | {absolute(n, folder) for n in names}}


def _is_indirect(name: str) -> bool:
    return name.lower().endswith(".vrt") or os.path.isdir(name) or container_of(name) != name


def _tables(path: str, named: str) -> set[str]:
    """Return an input's tables in lower case. One that names none is a GeoPackage's imagery."""
    if named:
        return {named.lower()}
    query = "SELECT lower(table_name) FROM gpkg_contents WHERE data_type != 'features'"
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        return {name for (name,) in database.execute(query)}
    return set()
