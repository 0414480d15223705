"""Look into folders, ZIP and TAR archives, and files with several variables."""

from __future__ import annotations

import os
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...cache import Cache
from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..datasets import absolute, container_of, is_image, open_raster
from ..fingerprint import file_version

_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.gz)", re.IGNORECASE)
_WITH_VARIABLES = (".nc", ".nc4")
_PREVIEWS = (".png", ".jpg", ".jpeg")
# Listing a compressed TAR reads all of it.
_listings: Cache[list[str]] = Cache(8)


def has_files(path: str) -> bool:
    return os.path.isdir(path) or bool(_ARCHIVE.fullmatch(path) and os.path.isfile(path))


def is_container(path: str) -> bool:
    return has_files(path) or path.lower().endswith(_WITH_VARIABLES)


def is_raster(name: str) -> bool:
    return is_image(name) or name.lower().endswith(_WITH_VARIABLES)


def files_in(path: str, deep: bool = True) -> list[str]:
    """List a folder, an archive or a folder of an archive, by names that GDAL opens."""
    if os.path.isdir(path):
        found = Path(os.path.abspath(path)).glob("**/*" if deep else "*")
        names, root = [str(file) for file in found if file.is_file()], os.path.abspath(path)
    else:
        archive = absolute(container_of(f"{path}/") if path.startswith("/vsi") else path)
        top = f"/vsi{'zip' if _is_zip(archive) else 'tar'}/{archive}"
        members = _listings.get(file_version(archive), lambda: _list(archive))
        root = path if path.startswith("/vsi") else top
        names = [name for member in members if (name := f"{top}/{member}").startswith(f"{root}/")]
    return sorted(n for n in names if not re.search(r"[/\\](\.|__MACOSX)", n[len(root) :]))


def read_text(name: str) -> str:
    archive = container_of(name)
    with _naming(archive):
        if archive == name:
            return Path(name).read_text("utf-8", errors="replace")
        member = name.partition(archive)[2].lstrip("/")
        if _is_zip(archive):
            with zipfile.ZipFile(archive) as opened:
                return opened.read(member).decode(errors="replace")
        with tarfile.open(archive) as tar:
            found = (
                tar.extractfile(each) for each in tar if posixpath.normpath(each.name) == member
            )
            return next(filter(None, found)).read().decode(errors="replace")


def rasters_in(file: RasterInput) -> list[RasterInput]:
    """Return the images of a folder or an archive, a NetCDF file's variables, or else the file."""
    names = [file.path]
    if has_files(file.path):
        names = [*filter(is_raster, files_in(file.path))]
        names = [name for name in names if not name.lower().endswith(_PREVIEWS)] or names
        if not names:
            raise LandSiftError(
                f'"{file.path}" holds no raster; choose one with GeoTIFF, JP2 or NetCDF files.'
            )
    return [replace(file, path=part) for name in names for part in _variables(name)]


def _variables(path: str) -> list[str]:
    """Leave out the small arrays that only describe the axes."""
    if not path.lower().endswith(_WITH_VARIABLES):
        return [path]
    with open_raster(path) as dataset:
        tags = dataset.tags(ns="SUBDATASETS")
    sizes = {}
    for key, name in tags.items():
        if key.endswith("_NAME") and (shape := re.search(r"(\d+)x(\d+)]", tags[f"{key[:-4]}DESC"])):
            sizes[name] = int(shape[1]) * int(shape[2])
    return [name for name, size in sizes.items() if size == max(sizes.values())] or [path]


def _is_zip(archive: str) -> bool:
    return archive.lower().endswith((".zip", ".kmz"))


def _list(archive: str) -> list[str]:
    with _naming(archive):
        if _is_zip(archive):
            with zipfile.ZipFile(archive) as opened:
                return [each.filename for each in opened.infolist() if not each.is_dir()]
        with tarfile.open(archive) as tar:
            return [posixpath.normpath(each.name) for each in tar if each.isfile()]


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        KeyError,
        StopIteration,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        cause = getattr(error, "strerror", None) or error
        raise LandSiftError(f'"{path}" cannot be read ({cause}); download it again.') from error
