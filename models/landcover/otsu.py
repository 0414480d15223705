"""Otsu's threshold, with the histogram that a report shows it on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Clipped at each end of a histogram, so that a few extreme pixels do not set the width of its bins.
TRIM_PERCENT = 0.1
# The default of scikit-image's `threshold_otsu`.
_BINS = 256


@dataclass(frozen=True)
class Histogram:
    """`counts` is (bins,) and `edges` (bins + 1,), as from `np.histogram`."""

    counts: NDArray[np.intp]
    edges: NDArray[np.float64]

    @classmethod
    def of(cls, values: NDArray[Any], trim: float = 0) -> Histogram:
        """Count (n,) values. The lowest and highest `trim` percent fall into the outer bins."""
        limits = np.percentile(values, (trim, 100 - trim))
        return cls(*np.histogram(values.astype(float).clip(*limits), bins=_BINS))

    def otsu(self) -> float:
        """Return Otsu's threshold: the bin centre that maximises the between-class variance."""
        from skimage.filters import threshold_otsu  # Slow to import, and most jobs need none.

        centres, filled = (self.edges[:-1] + self.edges[1:]) / 2, np.flatnonzero(self.counts)
        if len(filled) == 1:
            return float(centres[filled[0]])
        return float(threshold_otsu(hist=(self.counts, centres)))
