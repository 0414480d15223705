"""Slope from elevation."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def slope(
    elevation: NDArray[np.float32], width: NDArray[np.float64], height: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return degrees by Horn's formula, as `gdaldem slope` does, for all but the border pixels.

    `width` and `height` give the pixel size of each inner row, in the elevation's unit.
    """
    down = elevation[:-2] + 2 * elevation[1:-1] + elevation[2:]
    across = elevation[:, :-2] + 2 * elevation[:, 1:-1] + elevation[:, 2:]
    east = (down[:, 2:] - down[:, :-2]) / (8 * width[:, None]).astype(np.float32)
    south = (across[2:] - across[:-2]) / (8 * height[:, None]).astype(np.float32)
    return np.asarray(np.degrees(np.arctan(np.sqrt(east**2 + south**2))))
