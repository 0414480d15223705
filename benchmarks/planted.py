"""A semi-synthetic test on Raleigh: real images, with known changes and label errors planted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio

from ..api import ImageInput, RasterInput
from ..devtools.samples import RALEIGH_LEGEND
from ..imagery.sensors import ROLES
from .common import data


@dataclass(frozen=True)
class Planted:
    """The inputs of an update, and the arrays to judge it by. 0 is no class."""

    old_map: RasterInput
    before: ImageInput
    after: ImageInput
    legend: str
    truth: np.ndarray
    old: np.ndarray
    changed: np.ndarray
    wrong: np.ndarray


def earlier_image() -> ImageInput:
    return ImageInput.of(*sorted(data("landcover/raleigh").glob("lsat7_2000_*.tif")), roles=ROLES)


def plant(folder: Path, seed: int, changes: float = 0.08, errors: float = 0.08) -> Planted:
    """Take the 1996 map as true. Move patches of 2002 onto other classes, and mislabel others."""
    random = np.random.default_rng(seed)
    with rasterio.open(data("landcover/raleigh/landclass96.tif")) as source:
        truth, profile = source.read(1, masked=True).filled(0), source.profile | {"nodata": 0}
    with rasterio.open(data("landcover/raleigh/lsat7_2002.tif")) as source:
        original = source.read((1, 2, 3, 4, 5, 6))
    labels, old, after = truth.copy(), truth.copy(), original.copy()
    changed, wrong = np.zeros((2, *truth.shape), bool)
    codes, counts = np.unique(labels[labels > 0], return_counts=True)

    sides = range(4, 13)
    pure = {side: _pure_corners(labels, side) for side in sides}
    while changed.mean() < changes or wrong.mean() < errors:
        side = random.choice(sides)
        corners, classes = pure[side]
        row, column = corners[number := random.integers(len(corners))]
        place = np.s_[row : row + side, column : column + side]
        # Rare classes come up more often than their share, but do not flood the map.
        other = random.choice(codes, p=counts**0.5 / (counts**0.5).sum())
        if other == classes[number] or other not in classes or (changed | wrong)[place].any():
            continue
        if changed.mean() < changes:
            top, left = random.choice(corners[classes == other])
            after[:, *place] = original[:, top : top + side, left : left + side]
            truth[place], changed[place] = other, True
        else:
            old[place], wrong[place] = other, True

    for name, values in (("old.tif", old[None]), ("after.tif", after)):
        with rasterio.open(folder / name, "w", **profile | {"count": len(values)}) as target:
            target.write(values)
    (legend := folder / "legend.csv").write_text(RALEIGH_LEGEND)
    images = earlier_image(), ImageInput.of(folder / "after.tif")
    old_map = RasterInput(str(folder / "old.tif"))
    return Planted(old_map, *images, str(legend), truth, old, changed, wrong)


def _pure_corners(labels: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the top-left corners of all squares that lie inside one class, and that class."""
    squares = np.lib.stride_tricks.sliding_window_view(labels, (side, side))
    lowest, highest = squares.min(axis=(2, 3)), squares.max(axis=(2, 3))
    is_pure = (lowest == highest) & (lowest > 0)
    return np.argwhere(is_pure), lowest[is_pure]
