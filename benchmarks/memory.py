"""Peak memory of an index build, on Banepa and on one file that holds it ten times."""

import itertools
import tempfile
from pathlib import Path

import rasterio
from rasterio.windows import Window

from .common import BANEPA, build_command, data, header, row, run_process


def main() -> None:
    header("image", "peak memory of QGIS and worker")
    with tempfile.TemporaryDirectory() as folder:
        for name, image in (("Banepa", data(BANEPA)), ("ten times", _repeated(Path(folder)))):
            _, memory, _ = run_process(build_command(image, Path(folder, f"{name}.landsift")))
            row(name, f"{memory:.2f} GB")


def _repeated(folder: Path, across: int = 5, down: int = 2) -> Path:
    """Write an untiled TIFF, the layout that tempts a reader to load it whole."""
    with rasterio.open(data(BANEPA)) as source:
        pixels, (height, width) = source.read(), source.shape
        place = {"crs": source.crs, "transform": source.transform}
    path = folder / "large.tif"
    with rasterio.open(
        path, "w", "GTiff", width * across, height * down, 3, dtype="uint8", **place
    ) as large:
        for line, column in itertools.product(range(down), range(across)):
            large.write(pixels, window=Window(column * width, line * height, width, height))
    return path
