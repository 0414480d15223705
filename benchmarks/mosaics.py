"""UC Merced's chips, shuffled into one image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from .common import data

COLUMNS = 30


def chip_files(part: slice) -> list[Path]:
    """Return this part of each class's hundred files, shuffled."""
    classes = [sorted(each.iterdir()) for each in sorted(data("scenes/ucmerced").glob("*/"))]
    return [
        *np.random.default_rng(0).permutation([file for some in classes for file in some[part]])
    ]


def write_mosaic(files: Sequence[Path], side: int, folder: Path) -> Path:
    mosaic = Image.new("RGB", (COLUMNS * side, len(files) // COLUMNS * side))
    for number, file in enumerate(files):
        place = (number % COLUMNS * side, number // COLUMNS * side)
        mosaic.paste(Image.open(file).resize((side, side)), place)
    mosaic.save(path := folder / "mosaic.tif")
    return path
