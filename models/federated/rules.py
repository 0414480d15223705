"""Ways to make one vector of the sites' vectors. Each may overwrite its (sites, n) input."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating[Any]]
Rule = Callable[[Rows], Rows]
Matrix = NDArray[np.float64]

# Times the median remoteness. Rules of thumb that only raise a warning, and drop no site.
_OUTLIER, _WILD = 3, 100


def weighted(shares: Matrix) -> Rule:
    return lambda rows: shares.astype(rows.dtype) @ rows


def robust(method: str, trim: float) -> Rule:
    """Return the median, or the mean without `trim` percent at each end (Yin et al. 2018)."""
    return partial(_middle, trim=50 if method == "median" else trim)


def krum(distances: Matrix, bad_sites: int) -> int:
    """Return the site nearest to its n - f - 2 nearest others (Blanchard et al. 2017)."""
    nearest = np.sort(distances)[:, 1 : 1 + max(1, len(distances) - bad_sites - 2)]
    return int(nearest.sum(axis=1).argmin())


def squared_distances(rows: Rows, scratch: Rows | None = None) -> Matrix:
    """Return them for all pairs. They are NaN or infinite if any value is."""
    # From a middling site, the others are small, and their products keep their precision.
    sizes = np.abs(rows[:, :: 1 + rows.shape[1] // 64]).max(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        offsets = np.subtract(rows, rows[np.argsort(sizes)[len(rows) // 2]], out=scratch)
        products = (offsets @ offsets.T).astype(float)
        return np.asarray(
            np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        ).clip(0)


def find_outliers(distances: Matrix, only_wild: bool = False) -> list[bool]:
    """Flag the sites that are far further from most others than is usual."""
    count = len(distances)
    remoteness = np.sqrt(np.sort(distances)[:, count // 2])
    limit = (_WILD if only_wild else _OUTLIER) * np.median(remoteness)
    return [count > 2 and bool(value > limit) for value in remoteness]


def _middle(rows: Rows, trim: float) -> Rows:
    count = len(rows)
    cut = min(int(trim / 100 * count), (count - 1) // 2)
    kept = _sorted(rows)[cut : count - cut]
    return np.asarray(sum(line / len(kept) for line in kept))


def _sorted(rows: Rows) -> list[Rows]:
    """Sort each column. For few rows, whole-row swaps beat NumPy's sort of each short column."""
    if len(rows) > 16:
        return list(np.sort(rows, axis=0))
    lines, spare = list(rows), np.empty_like(rows[0])
    for step in range(len(lines)):
        for n in range(step % 2, len(lines) - 1, 2):
            first, second = lines[n : n + 2]
            lines[n], spare = np.minimum(first, second, out=spare), first
            np.maximum(first, second, out=second)
    return lines
