"""Find raster files, and open them with GDAL."""

from __future__ import annotations

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT

from ..cache import Cache
from ..errors import LandSiftError
from ..options.inputs import RasterInput
from .validity import is_measured

_IMAGE_SUFFIX = re.compile(r"\.(g?tif|tiff|jpe?g|jp2|png|bmp|webp|img)", re.IGNORECASE)
_IN_ARCHIVE = re.compile(
    r"(/vsi(?:zip|tar)/)(.+?\.(?:zip|kmz|tar|tgz|tar\.gz))(/.*)", re.IGNORECASE
)
_IN_FILE = re.compile(r'(\w{3,}:"?(?!//))(.+?\.\w+)("?:.*)')
_LOCAL_CONTAINERS = r"(GPKG|NETCDF|HDF5):|/vsi(zip|tar)/"
_REMOTE = re.compile(r"://|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs|hdfs)")
# GDAL's default cache is a share of the machine's memory, and fills up on a large raster.
_CACHE_BYTES = 256 * 2**20
# Listing more names than this takes longer than opening a GeoTIFF.
_CROWDED_FOLDER = 100

_listings: Cache[dict[str, list[str]]] = Cache(8)


def expand_folders(inputs: Iterable[RasterInput | str]) -> list[RasterInput]:
    """Replace each folder by the images in and below it, and keep each file once."""
    rasters: dict[str, RasterInput] = {}
    for given in inputs:
        raster = given if isinstance(given, RasterInput) else RasterInput(str(given))
        for path in _images_in(raster.path) if os.path.isdir(raster.path) else [raster.path]:
            rasters.setdefault(absolute(path), replace(raster, path=absolute(path)))
    return list(rasters.values())


def absolute(path: str, folder: str = "") -> str:
    """Make a path from `folder` absolute, also the one in a GDAL name such as "GPKG:file:table"."""
    if os.path.exists(joined := os.path.join(folder, path)):
        return os.path.abspath(joined)
    if inside := _parts_of(path):
        return f"{inside[1]}{os.path.abspath(os.path.join(folder, inside[2]))}{inside[3]}"
    return path


def container_of(path: str) -> str:
    """Return the file of a GDAL name such as "GPKG:file:table"; any other name as it is."""
    inside = _parts_of(path)
    return inside[2] if inside and re.match(_LOCAL_CONTAINERS, inside[1], re.IGNORECASE) else path


def _parts_of(path: str) -> re.Match[str] | None:
    return _IN_ARCHIVE.fullmatch(path) or _IN_FILE.fullmatch(path)


def is_image(path: str) -> bool:
    return bool(_IMAGE_SUFFIX.fullmatch(os.path.splitext(path)[1]))


def open_dataset(path: str, **options: str) -> DatasetReader:
    """Open a local raster that the caller keeps. Read it inside `reading`."""
    if _REMOTE.search(path):
        raise LandSiftError("The raster is online; save it as a local GeoTIFF and use that.")
    try:
        with (
            gdal_settings(**_sidecar_search(path)),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        ):
            dataset = rasterio.open(path, **options)
            if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
                # QGIS shows it warped, so that is where users point.
                return WarpedVRT(dataset, init_dest_nodata=dataset.nodata is not None)
            return dataset
    except RasterioError as error:
        if os.path.exists(path) or path.startswith("/vsi"):
            problem = "is not a raster that can be read; choose an image such as a GeoTIFF"
        else:
            problem = "does not exist; check the path"
        raise LandSiftError(f'"{path}" {problem}.') from error


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn a failure to read pixels into an error that names the raster."""
    try:
        with gdal_settings():
            yield
    except RasterioError as error:
        raise LandSiftError(
            f'The pixels of "{path}" cannot be read ({error.__cause__ or error}); '
            "restore or download the file again."
        ) from error


@contextmanager
def open_raster(path: str) -> Iterator[DatasetReader]:
    with reading(path), open_dataset(path) as dataset:
        yield dataset


def coarse_look(path: str, number: int, side: int) -> NDArray[Any]:
    """Return the valid values among at most `side` x `side` pixels, spread over one band."""
    with open_raster(path) as dataset:
        shape = (min(dataset.height, side), min(dataset.width, side))
        values = dataset.read(number, out_shape=shape, masked=True).compressed()
    return np.asarray(values[is_measured(values, ())])


def gdal_settings(**more: int) -> rasterio.Env:
    # GDAL's whole-image PNG reader returns a truncated file as if it were whole.
    return rasterio.Env(
        GDAL_CACHEMAX=_CACHE_BYTES,
        GDAL_PNG_WHOLE_IMAGE_OPTIM=False,
        CPL_VSIL_GZIP_WRITE_PROPERTIES=False,  # It would leave a file beside a .tar.gz.
        **more,
    )


def _sidecar_search(path: str) -> dict[str, int]:
    """Return the settings with which GDAL finds the sidecars of an image in a crowded folder.

    By itself it lists the folder again for each image, and gives up after 1,000 names. The list is
    needed only for a sidecar in another letter case, and then all of it is.
    """
    folder, name = os.path.split(os.path.abspath(path))
    if not (is_image(name) and os.path.isfile(path) and os.access(folder, os.R_OK)):
        return {}
    stems = _listings.get((folder, os.stat(folder).st_mtime_ns), lambda: _names_by_stem(folder))
    if len(stems) <= _CROWDED_FOLDER:
        return {}
    stem = name.partition(".")[0]
    sidecars = set(stems.get(stem.casefold(), ())) - {name}
    if all(each == stem + each[len(stem) :].lower() for each in sidecars):
        return {"GDAL_DISABLE_READDIR_ON_OPEN": True}
    return {"GDAL_READDIR_LIMIT_ON_OPEN": 0}


def _names_by_stem(folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in os.listdir(folder):
        names[name.partition(".")[0].casefold()].append(name)
    return names


def _images_in(folder: str) -> list[str]:
    images = sorted(
        str(path)
        for path in Path(folder).rglob("*")
        if is_image(path.name)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    )
    if not images:
        raise LandSiftError(
            f'The folder "{folder}" holds no images; choose one with GeoTIFF, JPEG or PNG files.'
        )
    return images
