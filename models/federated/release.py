"""What a private file tells of a site's examples: noisy class sums, and perhaps a tile size.

Neighbouring sets of examples differ by one labelled feature or image. It adds at most a unit vector
to all that is released, and that length is divided between the sums, the sizes and the tile size.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ...imagery.tile_grid import TileScale
from ...options.federated import DELTA
from ..scenes.class_sums import USEFUL_DEVIATION, ClassSums
from ..scenes.placing import LabelledWindow
from ..vectors import Vectors
from .ground import Footprints
from .privacy import Noise, noise_scale, system_noise

# These parts of the unit length add 3 % and 2 % to the noise on the sums. At epsilon 8 a size is
# then known within about 2.5 examples, and 22 images of one size nearly always tell it.
_SIZE_PART, _SCALE_PART = 0.25, 0.2
# The chance that a tile size which only one image has is told. It is taken out of delta.
_SCALE_DELTA = DELTA / 10
# Results are rounded to this step, as the last bits of floating-point noise can betray what it
# was added to (Mironov 2012). It is under a hundredth of the noise at the largest epsilon.
_STEP = 2**-10


def release_sums(
    directions: Vectors,
    labels: NDArray[np.intp],
    classes: int,
    ground: Footprints,
    epsilon: float,
    noise: Noise = system_noise,
) -> tuple[ClassSums, NDArray[np.float64]]:
    """Return the noisy sums of (tiles, d) unit vectors, and the true sizes for the site's own log.

    Only a simulation may pass another `noise`.
    """
    width = directions.shape[1]
    parts = np.append(np.full(width, np.sqrt(1 - _SIZE_PART**2)), _SIZE_PART)
    values = np.column_stack([directions, np.ones(len(labels))])
    weights = ground.weights((parts * values).astype(np.float32), labels)
    exact = np.zeros((classes, width + 1))
    np.add.at(exact, labels, weights[:, None] * values)
    deviations = _deviation(epsilon) / np.sqrt(1 - _SCALE_PART**2) / parts
    noisy = _STEP * ((exact + deviations * noise(exact.shape)) / _STEP).round()
    variances = np.tile(deviations[-2:] ** 2, (classes, 1))
    return ClassSums(noisy[:, :-1], noisy[:, -1], variances), exact[:, -1]


def release_scale(
    windows: Sequence[LabelledWindow], ground: Footprints, epsilon: float
) -> TileScale | None:
    """Return the commonest size of a folder's images, if its noisy count is safely above one."""
    places = zip(windows, ground.spots[:, 0].tolist(), strict=True)
    distinct = {(TileScale.of(each.raster.grid, each.window[3]), spot) for each, spot in places}
    counts, deviation = Counter(scale for scale, _ in distinct), _deviation(epsilon) / _SCALE_PART
    noisy = np.array([*counts.values()]) + deviation * system_noise((len(counts),))
    return [*counts][noisy.argmax()] if noisy.max() > 1 - deviation * ndtri(_SCALE_DELTA) else None


def useful_size(*epsilons: float) -> int:
    """Return how many examples a class needs in all, when files of these budgets hold it."""
    deviation = np.sqrt(sum(_deviation(epsilon) ** 2 for epsilon in epsilons))
    return int(np.ceil(deviation / USEFUL_DEVIATION))


def _deviation(epsilon: float) -> float:
    return noise_scale(epsilon, DELTA - _SCALE_DELTA)
