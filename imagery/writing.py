"""Write files that appear whole or not at all."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.io import MemoryFile

from ..errors import LandSiftError


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise LandSiftError(
            f'"{path}" cannot be written ({error.strerror}); '
            "choose a folder that you may write to and that has free space."
        ) from error


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """Write under a temporary name and rename, so that a failure leaves the old file as it was."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_float_raster(
    path: Path, values: NDArray[np.float32], transform: Affine, crs: str | None, name: str
) -> None:
    """Write one band, with NaN for no data, as a tiled and compressed GeoTIFF."""
    height, width = values.shape
    layout = {"driver": "GTiff", "tiled": True, "compress": "deflate", "predictor": 3}
    band = {"count": 1, "dtype": "float32", "nodata": np.nan}
    with MemoryFile() as memory:
        with memory.open(
            width=width, height=height, transform=transform, crs=crs, **layout, **band
        ) as dataset:
            dataset.write(values, 1)
            dataset.set_band_description(1, name)
        write_whole(path, memory.read())
    # Statistics and pyramids of a replaced file would be shown as this one's.
    for suffix in (".aux.xml", ".ovr"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
