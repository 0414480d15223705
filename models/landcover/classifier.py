"""Learn classes from the spectra of samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.classes import NO_CLASS, Codes
from ...imagery.reader import Spectra
from .block import CHUNK, Planes, Sample, mask_labels, pixels_at
from .network import Network
from .subclasses import bhattacharyya, covariance_ridge

_Predict = Callable[[Planes], Planes]

# A class of a raster with fewer is not learnt, since a handful of pixels does not show its spread.
_MIN_SAMPLES = 10
# The same cap for all classes keeps a common one from drowning a rare one.
_SAMPLES_PER_CLASS = 3000
# The user's marks are repeated to half of that, but a lone pixel only so often.
_MARKS_PER_CLASS, _REPEATS = _SAMPLES_PER_CLASS // 2, 50
# The floor of a class's odds against the best, so that in smoothing one extreme pixel cannot
# outvote its neighbours.
_MIN_ODDS = 1e-5
# Of two classes that fit alike, the commoner is the better guess. At 0 classes count as balanced,
# and at 1 by their full frequency, which costs the rare ones.
_PRIOR_WEIGHT = 0.5
# Half of scikit-learn's default, since the time per pixel grows with the number of trees.
_TREES = 50
# No leaf can then memorise a single wrong label.
_MIN_LEAF_SAMPLES = 5


@dataclass(frozen=True)
class Examples:
    """(bands, n) `pixels` with their (n,) `labels` and random `lots`.

    They stand for `counts` pixels of each code.
    """

    pixels: Planes
    labels: Codes
    lots: NDArray[np.uint32]
    counts: Counter[int]

    @classmethod
    def under(cls, samples: Codes, sample: Sample) -> Examples:
        """Draw from the sample's image "after" where the (rows, columns) `samples` have a class."""
        spectra = sample.block.images["after"]
        usable = mask_labels(samples, sample.inside & spectra.valid)
        counts = np.bincount(usable[usable != NO_CLASS])
        codes = np.flatnonzero(counts >= _MIN_SAMPLES).tolist()
        drawn = [sample.draw(usable == code, _SAMPLES_PER_CLASS) for code in codes]
        positions = np.concatenate([np.zeros(0, np.intp), *drawn])
        return cls(
            pixels_at(spectra.values, positions),
            usable.take(positions),
            sample.lots.take(positions),
            Counter({code: int(counts[code]) for code in codes}),
        )

    @classmethod
    def of_marks(cls, parts: Iterable[tuple[Planes, Codes]]) -> Examples:
        """Draw evenly from any number of (pixels, labels). Few are repeated, to have a say."""
        rng = np.random.default_rng(0)
        held: list[NDArray[Any]] = []
        for pixels, labels in parts:
            new: list[NDArray[Any]] = [pixels, labels, rng.random(len(labels))]
            held = [np.hstack(pair) for pair in zip(held, new, strict=True)] if held else new
            order = np.lexsort((held[2], held[1]))
            ranks = np.arange(len(order)) - np.searchsorted(held[1][order], held[1][order])
            held = [array[..., order[ranks < _SAMPLES_PER_CLASS]] for array in held]
        pixels, labels, _ = held
        repeats = np.clip(_MARKS_PER_CLASS // np.bincount(labels)[labels], 1, _REPEATS)
        lots = rng.integers(2**32, size=repeats.sum(), dtype=np.uint32)
        return cls(pixels.repeat(repeats, axis=1), labels.repeat(repeats), lots, Counter())

    def thinned(self, limits: Mapping[int, int]) -> Examples:
        """Keep at most so many pixels of each of these codes, by their lots."""
        is_kept = np.ones(len(self.labels), bool)
        for code, limit in limits.items():
            own = np.flatnonzero(self.labels == code)
            is_kept[own[np.argsort(self.lots[own])[limit:]]] = False
        return Examples(
            self.pixels[:, is_kept], self.labels[is_kept], self.lots[is_kept], self.counts
        )

    def distances(self) -> NDArray[np.float64]:
        """Return the (classes, classes) Bhattacharyya distances, in the order of the codes."""
        ridge = covariance_ridge(self.pixels)
        classes = (self.pixels[:, self.labels == code] for code in np.unique(self.labels))
        gaussians = [(x.mean(axis=1, dtype=float), np.cov(x, bias=True) + ridge) for x in classes]
        means, covariances = map(np.array, zip(*gaussians, strict=True))
        return np.array([bhattacharyya(each, (means, covariances)) for each in gaussians])

    def __add__(self, other: Examples) -> Examples:
        return Examples(
            np.hstack([self.pixels, other.pixels]),
            np.hstack([self.labels, other.labels]),
            np.hstack([self.lots, other.lots]),
            self.counts + other.counts,
        )


@dataclass(frozen=True)
class Classifier:
    """A classifier of single pixels.

    `predict` turns (bands, n) values into (classes, n) log scores, ordered as `codes`. `log_prior`
    is (classes, 1), and favours the classes that were subsampled for training.
    """

    codes: Codes
    predict: _Predict
    log_prior: Planes

    @classmethod
    def fit(cls, examples: Examples, kind: str) -> Classifier:
        codes, labels = np.unique(examples.labels, return_inverse=True)
        if len(codes) < 2:
            raise LandSiftError(
                "Fewer than two classes have enough samples on clear, unchanged ground; "
                "choose a larger area, or check that the samples and the images fit together."
            )
        predict = (
            Network.fit(examples.pixels, labels, examples.lots)
            if kind == "network"
            else _forest(examples.pixels, labels)
        )
        factors = np.maximum([[examples.counts[code] / _SAMPLES_PER_CLASS] for code in codes], 1)
        return cls(codes, predict, np.log(factors**_PRIOR_WEIGHT, dtype=np.float32))

    def log_odds_of(self, pixels: Planes) -> Planes:
        """Return the (classes, n) log odds of (bands, n) pixels against their best class."""
        scores, floor = self.predict(pixels), np.log(_MIN_ODDS, dtype=np.float32)
        for start in range(0, scores.shape[1], CHUNK):
            chunk = scores[:, start : start + CHUNK]
            chunk += self.log_prior
            chunk -= chunk.max(axis=0)
            chunk.clip(floor, 0, out=chunk)
        return scores

    def log_odds(self, spectra: Spectra) -> Planes:
        """Return them as (classes, rows, columns) for an image, and 0 where it has no data."""
        scores = self.log_odds_of(pixels_at(spectra.values))
        scores[:, np.flatnonzero(~spectra.valid)] = 0
        return scores.reshape(-1, *spectra.valid.shape)


def _forest(pixels: Planes, labels: NDArray[np.intp]) -> _Predict:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(_TREES, min_samples_leaf=_MIN_LEAF_SAMPLES, random_state=0)
    forest.fit(pixels.T, labels)
    return lambda values: np.log(
        forest.predict_proba(values.T).T + 1e-6, dtype=np.float32, order="C"
    )
