"""A threshold on an index that holds whether its class is common, rare or absent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..landcover.block import Planes

# Under this share a class is rare: the other's tail then reaches past the middle between them.
_RARE = 0.05
# Fewer values than this say nothing about where a class lies.
_ENOUGH = 20


@dataclass(frozen=True)
class Limits:
    """What physics says of an index that is high for its class.

    Attributes:
        lenient, strict: The threshold never leaves this range.
        likely: Values beyond this are taken as a sample of the class.
    """

    lenient: float
    likely: float
    strict: float

    def threshold(self, values: Planes) -> float:
        """Cut midway between the two medians, or for a rare class in the histogram's valley.

        Otsu's method would split any scene in two. Here a scene without the class has no valley,
        which drives the threshold to `strict`.
        """
        inside = values > self.likely
        if inside.sum() < _ENOUGH:
            return self.strict
        middle = self.likely
        for _ in range(10):
            if (values <= middle).sum() < _ENOUGH or (values > middle).sum() < _ENOUGH:
                break
            low, high = np.median(values[values <= middle]), np.median(values[values > middle])
            middle = float(np.clip((low + high) / 2, self.lenient, self.strict))
        rarity = np.clip(2 - 2 * inside.mean() / _RARE, 0, 1)
        return float(middle + rarity * (self._valley(values) - middle))

    def _valley(self, values: Planes) -> float:
        span = self.strict - self.lenient
        counts, edges = np.histogram(values, 60, (self.lenient - span, self.strict + span))
        density = gaussian_filter1d(counts.astype(float), 2)[20:41]
        # Among equally empty bins, the middle one is furthest from both classes.
        return float(np.median(edges[20:41][density <= density.min() + 0.5]))
