"""Otsu's threshold, with the histogram that a report shows it on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Histogram:
    counts: NDArray[np.intp]
    edges: NDArray[np.float64]

    @classmethod
    def of(cls, values: NDArray[Any], trim: float = 0) -> Histogram:
        """`trim` percent at each end fall into the outer bins, so that outliers set no scale."""
        limits = np.percentile(values, (trim, 100 - trim))
        return cls(*np.histogram(values.astype(float).clip(*limits), bins=256))

    def otsu(self) -> float:
        """Return the centre of the last bin of the lower part, in the split of most variance."""
        from skimage.filters import threshold_otsu  # Slow to import, and most jobs need none.

        centres, filled = (self.edges[:-1] + self.edges[1:]) / 2, np.flatnonzero(self.counts)
        if len(filled) == 1:
            return float(centres[filled[0]])
        return float(threshold_otsu(hist=(self.counts, centres)))
