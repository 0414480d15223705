"""Step 5: give each pixel its class, keeping the old one unless there is evidence against it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...imagery.classes import MAX_CODE, NO_CLASS, Codes
from ...imagery.reader import Spectra
from ...options.landcover import ClassifyOptions
from ...options.results import MapClass
from .block import Mask, Planes, kept, smooth
from .calibration import Calibration
from .classifier import Classifier

KEPT, CHANGED, CORRECTED, UNOBSERVED = range(4)
STATUSES = (
    MapClass(KEPT, "Kept", "#e6e6e6"),
    MapClass(CHANGED, "Changed", "#d7191c"),
    MapClass(CORRECTED, "Corrected", "#2c7bb6"),
    MapClass(UNOBSERVED, "Unobserved", "#808080"),
)

_SMOOTHING = 2


@dataclass(frozen=True)
class Labels:
    """`confidence` computes the probability of the class given; NaN where it cannot be judged."""

    codes: Codes
    status: Codes
    confidence: Callable[[], Planes]


@dataclass(frozen=True)
class Relabeller:
    """Without `calibration` there is no old map to defend, and every pixel is classified."""

    classifier: Classifier
    options: ClassifyOptions
    calibration: Calibration | None = None

    @property
    def halo(self) -> int:
        return _SMOOTHING + self.options.mapping_unit + 2

    def calibrated(self, spectra: Spectra, old: Codes, unchanged: Mask) -> Relabeller:
        labels = kept(self._numbers(old), unchanged & spectra.valid)
        return replace(self, calibration=Calibration.fit(self._evidence(spectra), labels))

    def apply(
        self, spectra: Spectra, samples: Codes, old: Codes | None, change: Codes | None
    ) -> Labels:
        evidence, calibration = self._evidence(spectra), self.calibration
        if calibration:
            evidence *= calibration.sharpness
        # Of two classes that fit alike, the commoner is the better guess.
        best = _argmax(evidence, self.classifier.abundance / np.float32(2))
        change = np.full(best.shape, NO_CLASS) if change is None else change
        if old is None or calibration is None or self.options.reclassify_all:
            best, doubted = self._without_specks(best, spectra.valid), spectra.valid
            old = kept(self.classifier.codes[best], doubted) if old is None else old
        else:
            own = self._numbers(old)
            doubted = spectra.valid & (best != own) & (own != NO_CLASS)
            doubted &= (samples == NO_CLASS) | (change != 0)
            places = np.flatnonzero(doubted)
            former, rival = own.take(places), best.take(places)
            lead = _take(evidence, rival, places) - _take(evidence, former, places)
            is_change = calibration.is_change(lead) & (change.take(places) == 1)
            doubted.ravel()[places] = is_change | calibration.is_error(lead, former, rival)
            doubted &= ~_specks(best, doubted, self.options.mapping_unit)
        new, relabelled = old.copy(), doubted & (old != NO_CLASS)
        new[relabelled] = self.classifier.codes[best[relabelled]]
        status, differs = np.full(new.shape, KEPT, np.int32), new != old
        status[differs] = np.where(change[differs] == 0, CORRECTED, CHANGED)
        status[~spectra.valid] = UNOBSERVED
        status[old == NO_CLASS] = NO_CLASS
        return Labels(new, status, partial(self._confidence, evidence, new, spectra.valid))

    def _confidence(self, evidence: Planes, codes: Codes, valid: Mask) -> Planes:
        likelihoods, numbers = np.exp(evidence), self._numbers(codes)
        given = _take(likelihoods, numbers, np.arange(codes.size).reshape(codes.shape))
        # More digits would only bloat the file.
        confidence: Planes = np.round(given / likelihoods.sum(axis=0) * 128) / 128
        confidence[~valid | (numbers == NO_CLASS)] = np.nan
        return confidence

    def _evidence(self, spectra: Spectra) -> Planes:
        return smooth(self.classifier.evidence(spectra), _SMOOTHING)

    def _numbers(self, labels: Codes) -> Codes:
        """Return each label's place among the classifier's, or `NO_CLASS` if it was not learnt."""
        numbers = np.full(MAX_CODE + 2, NO_CLASS, np.int32)
        numbers[self.classifier.codes] = np.arange(len(self.classifier.codes))
        return numbers.take(labels)

    def _without_specks(self, best: Codes, valid: Mask) -> Codes:
        """Give patches under the mapping unit the class of the nearest pixel of a larger one."""
        unit = self.options.mapping_unit
        specks = _specks(best, valid, unit)
        solid = valid & ~specks
        if not specks.any() or not solid.any():
            return best
        distances, (rows, columns) = ndimage.distance_transform_edt(~solid, return_indices=True)
        return np.where(specks & (distances <= 2), best[rows, columns], best)


def _argmax(planes: Planes, bonuses: Planes) -> Codes:
    """Go plane by plane, which is several times faster than NumPy's argmax along this axis."""
    highest, best = planes[0] + bonuses[0], np.zeros(planes.shape[1:], np.uint8)
    for number in range(1, len(planes)):
        plane = planes[number] + bonuses[number]
        np.maximum(best, (plane >= highest) * np.uint8(number), out=best)
        np.maximum(highest, plane, out=highest)
    return best.astype(np.int32)


def _take(planes: Planes, numbers: Codes, places: NDArray[np.intp]) -> Planes:
    """Take the pixels at these flat positions, each from the plane of its number."""
    return planes.take(numbers * np.intp(planes[0].size) + places)


def _specks(labels: Codes, among: Mask, unit: int) -> Mask:
    """Find the marked pixels in patches of one label, joined by sides, of fewer than `unit`."""
    from skimage.measure import label  # Slow to import, and most jobs need none.

    specks, places = np.zeros(labels.shape, bool), np.flatnonzero(among)
    if unit > 1 and len(places):
        patches = label(kept(labels, among), NO_CLASS, connectivity=1).ravel()[places]
        specks.ravel()[places] = np.bincount(patches)[patches] < unit
    return specks
