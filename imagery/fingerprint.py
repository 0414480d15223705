"""Tell whether files still hold what they held, also after being copied or moved."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from dataclasses import dataclass
from functools import lru_cache

from rasterio.enums import MaskFlags

from .files import container_of, open_raster

_PIECES = 64
_SOURCE_BUDGET = 256 * 2**20
# QGIS writes statistics and pyramids into these as users look at a raster.
_SIDECARS = (".aux.xml", ".ovr", ".aux", ".rrd")
_VRT_VALUES = re.compile(r"<(?:SourceBand|ScaleOffset|ScaleRatio|Exponent|LUT)>[^<]*")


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
        size, modified_ns = status.st_size, status.st_mtime_ns
        return cls(relative(path, folder), size, modified_ns, _digest(path, size, modified_ns))

    def is_untouched(self, folder: str) -> bool:
        return _status(os.path.join(folder, self.name))[:2] == (self.size, self.modified_ns)

    def matches(self, folder: str) -> bool:
        path = os.path.normpath(os.path.join(folder, self.name))
        if not stat.S_ISREG((status := os.stat(path)).st_mode):  # A device or a pipe has no end.
            return False
        now = status.st_size, status.st_mtime_ns
        # A stored index may hold only the first half of a VRT's digest.
        return now == (self.size, self.modified_ns) or _digest(path, *now).startswith(self.digest)


def relative(path: str, folder: str) -> str:
    """Return `path` as seen from `folder` on any system; from another drive, as it is."""
    if not os.path.isdir(folder) or os.path.splitdrive(path)[0] != os.path.splitdrive(folder)[0]:
        return path
    return os.path.relpath(path, folder).replace(os.sep, "/")


def pixel_files(path: str) -> list[str]:
    """List the files that a raster's pixels come from, through VRTs of VRTs."""
    with open_raster(path) as dataset:
        names = getattr(dataset, "src_dataset", dataset).files
    files = [os.path.abspath(name) for name in map(container_of, names) if os.path.isfile(name)]
    nested = [member for name in files[1:] if _is_vrt(name) for member in pixel_files(name)]
    return [name for name in dict.fromkeys(files + nested) if not name.lower().endswith(_SIDECARS)]


def stamp(path: str) -> int:
    """Return a number that changes when a raster is rewritten, or any member of a VRT."""
    own = _status(container_of(path))
    return hash((own, *map(_status, _members(path, own)))) if _is_vrt(path) else hash(own)


def _status(path: str) -> tuple[int, ...]:
    status = os.stat(path) if os.path.isfile(path) else None
    return (status.st_size, status.st_mtime_ns, status.st_ino) if status else ()


@lru_cache(maxsize=16)
def _members(vrt: str, status: object) -> list[str]:
    return pixel_files(vrt)


def pixel_digest(path: str) -> str | None:
    """Hash the pixels of a file that can gain pyramids or layers without them changing.

    Returns None for other formats, and for a raster too large to read just for this.
    """
    status = _status(path)
    return _pixel_digest(path, status, _status(f"{path}.msk")) if status else None


@lru_cache(maxsize=2**16)
def _pixel_digest(path: str, *statuses: object) -> str | None:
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


@lru_cache(maxsize=2**16)
def _digest(path: str, size: int, modified_ns: int) -> str:
    """Size and time only key the cache, so that a copied file is read once per worker."""
    if not _is_vrt(path):
        return sampled_digest(path, _SOURCE_BUDGET)
    # QGIS rewrites a VRT to store statistics, so its layout counts and its text does not.
    with open_raster(path) as dataset:
        place = [f"{number:.12g}" for number in dataset.transform.to_gdal()]
        members = [os.path.basename(name) for name in dataset.files if not name.endswith(_SIDECARS)]
        sources = ("".join(dataset.tags(n, ns="vrt_sources").values()) for n in dataset.indexes)
        values = [sorted(set(_VRT_VALUES.findall(text))) for text in sources]
        layout = (dataset.shape, dataset.count, place, members)
    return "".join(hashlib.sha256(repr(of).encode()).hexdigest()[:32] for of in (layout, values))


def _is_vrt(path: str) -> bool:
    return path.lower().endswith(".vrt")
