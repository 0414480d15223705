"""Tell whether files still hold what they held, also after being copied or moved."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass

from rasterio.enums import MaskFlags

from ..cache import Cache
from ..options.grid import RASTERS
from .datasets import absolute, container_of, open_raster
from .xml_tree import elements

# Stored digests depend on both. Hashing this much takes about a second.
_SOURCE_BUDGET, _PIECES = 256 * 2**20, 64
# QGIS writes statistics and pyramids into these as users look at a raster.
_SIDECARS = (".aux.xml", ".ovr", ".aux", ".rrd")
_VRT_VALUES = ("SourceBand", "ScaleOffset", "ScaleRatio", "Exponent", "LUT")

# An entry is a few hundred bytes, so that a copied archive is read only once per worker.
_file_lists: Cache[list[str]] = Cache(RASTERS.high)
_digests: Cache[str] = Cache(RASTERS.high)
_pixel_digests: Cache[str | None] = Cache(RASTERS.high)


@dataclass(frozen=True)
class Fingerprint:
    """`name` is relative to the folder that holds the raster."""

    name: str
    size: int
    modified_ns: int
    digest: str

    @classmethod
    def of(cls, path: str, folder: str) -> Fingerprint:
        status = os.stat(path)
        return cls(relative(path, folder), status.st_size, status.st_mtime_ns, _digest(path))

    def is_untouched(self, folder: str) -> bool:
        return _status(os.path.join(folder, self.name))[:2] == (self.size, self.modified_ns)

    def matches(self, folder: str) -> bool:
        path = os.path.normpath(os.path.join(folder, self.name))
        if not stat.S_ISREG((status := os.stat(path)).st_mode):  # A device or a pipe has no end.
            return False
        now = status.st_size, status.st_mtime_ns
        # A stored index may hold only the first half of a VRT's digest.
        return now == (self.size, self.modified_ns) or _digest(path).startswith(self.digest)


def relative(path: str, folder: str) -> str:
    """Return `path` as seen from `folder` on any system; from another drive, as it is."""
    if not os.path.isdir(folder) or os.path.splitdrive(path)[0] != os.path.splitdrive(folder)[0]:
        return path
    return os.path.relpath(path, folder).replace(os.sep, "/")


def dataset_files(path: str) -> list[str]:
    """List the files that GDAL says a raster consists of, through VRTs of VRTs."""
    with open_raster(path) as dataset:
        names = getattr(dataset, "src_dataset", dataset).files
    files = [os.path.abspath(name) for name in map(container_of, names) if os.path.isfile(name)]
    nested = [member for name in files[1:] if _is_vrt(name) for member in dataset_files(name)]
    return list(dict.fromkeys(files + nested))


def pixel_files(path: str) -> list[str]:
    return [name for name in dataset_files(path) if not name.lower().endswith(_SIDECARS)]


def file_version(path: str) -> tuple[str, int]:
    """Return a cache key that changes when a raster is rewritten, or any member of a VRT."""
    path, own = absolute(path), _status(container_of(path))
    members = _file_lists.get((path, own), lambda: pixel_files(path)) if _is_vrt(path) else []
    return path, hash((own, *map(_status, members)))


def _status(path: str) -> tuple[int, ...]:
    status = os.stat(path) if os.path.exists(path) else None
    return (status.st_size, status.st_mtime_ns, status.st_ino) if status else ()


def pixel_digest(path: str) -> str | None:
    """Hash the pixels of a file that can gain pyramids or layers without them changing.

    Returns None for other formats, and for a raster too large to read just for this.
    """
    key = (path, status := _status(container_of(path)), _status(f"{path}.msk"))
    return _pixel_digests.get(key, lambda: _pixel_digest(path)) if status else None


def _pixel_digest(path: str) -> str | None:
    with open_raster(path) as dataset:
        samples = dataset.count * dataset.width * dataset.height
        if dataset.driver not in ("GTiff", "GPKG") or samples > 2 * _SOURCE_BUDGET:
            return None
        palette = dataset.colormap(1) if dataset.colorinterp[0].name == "palette" else None
        place = (dataset.shape, dataset.transform.to_gdal(), dataset.crs and dataset.crs.to_wkt())
        digest = hashlib.sha256(repr((place, dataset.nodata, palette)).encode())
        for top in range(0, dataset.height, 256):
            rows = (top, min(top + 256, dataset.height))
            digest.update(dataset.read(window=(rows, (0, dataset.width))))
            if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
                digest.update(dataset.read_masks(1, window=(rows, (0, dataset.width))))
    return digest.hexdigest()[:32]


def sampled_digest(path: str | os.PathLike[str], budget: int) -> str:
    """Hash a file: whole up to `budget` bytes, and in evenly spread pieces past that."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        if size <= budget:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
        digest, piece = hashlib.sha256(str(size).encode()), budget // _PIECES
        for number in range(_PIECES):
            file.seek((size - piece) * number // (_PIECES - 1))
            digest.update(file.read(piece))
    return digest.hexdigest()[:32]


def _digest(path: str) -> str:
    return _digests.get(
        (path, _status(path)),
        lambda: _vrt_digest(path) if _is_vrt(path) else sampled_digest(path, _SOURCE_BUDGET),
    )


def _vrt_digest(path: str) -> str:
    """QGIS rewrites a VRT to store statistics, so its layout counts and its text does not."""
    with open_raster(path) as dataset:
        place = [f"{number:.12g}" for number in dataset.transform.to_gdal()]
        members = [os.path.basename(name) for name in dataset.files if not name.endswith(_SIDECARS)]
        values = [_vrt_values(dataset.tags(n, ns="vrt_sources").values()) for n in dataset.indexes]
        layout = (dataset.shape, dataset.count, place, members)
    return "".join(hashlib.sha256(repr(of).encode()).hexdigest()[:32] for of in (layout, values))


def _vrt_values(sources: Iterable[str]) -> list[str]:
    found = (element for source in sources for element in elements(source))
    return sorted({f"<{each.tag}>{each.text}" for each in found if each.tag in _VRT_VALUES})


def _is_vrt(path: str) -> bool:
    return path.lower().endswith(".vrt")
