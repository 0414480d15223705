"""Find the sites whose labels contradict the others', from the class means that all have sent.

Only the differences between a site's classes are compared, so other sensors or seasons, which
shift all classes alike, raise no alarm. Nor does a site's size give it a larger vote.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vectors

Floats = NDArray[np.float64]
Classes = NDArray[np.intp]

# Agreement is 1 between sites that see the same ground, 0 after labels are shuffled and -1 for two
# classes swapped. Between UC Merced, resisc12 and EuroSAT it is 0.36 to 0.51 on their five common
# classes, and at least 0.19 on any two of them.
_SHUFFLED, _OTHER_SENSOR, _SWAPPED = 0.12, 0.5, -0.3
# A witness need only lean against a site. The proof is the comparison with all others together.
_LEANING = 0.4
# Chance passes these many standard errors once in 4,000 tries, and once in 70. The second is as
# many as still find a shuffled site that has 7 examples of 21 classes, at epsilon 8.
_ERRORS, _OTHER_SENSOR_ERRORS = 3.5, 2.2
# More for a swap, as every pair of classes is a try: at 3.5, 3 % of honest runs raised an alarm.
_SWAP_ERRORS = 4.25
# With fewer shared classes, honest sites can be at 0: "damaged" by fire and by flood, say.
_MANY_CLASSES = 4
# Classes whose differences are below this share of the others' are mixtures of all classes.
_BLURRED = 0.25
# The number of directions in which a class's examples are taken to vary. Low is cautious.
_DIRECTIONS = 20
# Added to noise variances, so that an exact site has at most twice the say of one of 5 examples.
_EQUALISER = 0.02
# All pairs of up to this many sites are compared: 435 comparisons.
_MAX_PAIRED = 30


@dataclass(frozen=True)
class ClassMeans:
    """One site's means, (classes, d), in the order of all sites' classes.

    Attributes:
        noise: (classes,) the variance of privacy noise on each number.
        sampling: (classes,) the expected squared distance of a mean from that of many examples.
    """

    means: Vectors
    noise: Floats
    sampling: Floats
    held: NDArray[np.bool_]

    @classmethod
    def exact(cls, means: Vectors, counts: Floats) -> ClassMeans:
        """Take means of unit vectors, whose length tells how far those spread."""
        sampling = (1 - (means**2).sum(axis=1)).clip(0) / (counts - 1).clip(1)
        return cls(means, np.zeros(len(counts)), sampling, counts > 0)

    def terms(self) -> Floats:
        """Return (classes, d + 4) numbers that add up over sites; see `from_terms`."""
        say = self.held / (self.noise + _EQUALISER)
        errors = (say**2 * self.noise, say**2 * self.sampling)
        return np.column_stack([say[:, None] * self.means, say, *errors, self.held])

    @classmethod
    def from_terms(cls, terms: Floats) -> ClassMeans:
        say, noise, sampling, sites = terms[:, -4:].T
        say = np.where(sites > 0.5, say, 1)
        means = (terms[:, :-4] / say[:, None]).astype(np.float32)
        return cls(means, noise.clip(0) / say**2, sampling.clip(0) / say**2, sites > 0.5)


@dataclass(frozen=True)
class Verdict:
    """`wrong` maps a site to its disputed classes; `disputes` does so for undecided pairs."""

    wrong: dict[int, Classes]
    disputes: dict[tuple[int, int], Classes]


def screen(sites: Sequence[ClassMeans]) -> Verdict:
    """Take out the most contradicted site, again and again while a majority stands against it."""
    remaining, wrong = dict(enumerate(sites)), dict[int, Classes]()
    total = np.asarray(sum(site.terms() for site in sites))
    while len(remaining) > 2 and 2 * (len(wrong) + 1) < len(sites):
        found = {
            number: _contradiction(site, ClassMeans.from_terms(total - site.terms()))
            for number, site in remaining.items()
        }
        worst = max(found, key=lambda number: found[number][0])
        others, classes = [s for n, s in remaining.items() if n != worst], found[worst][1]
        if not len(classes) or not _is_outvoted(sites[worst], others, classes):
            break
        wrong[worst] = classes
        total -= remaining.pop(worst).terms()
    pairs = combinations(remaining, 2) if len(remaining) <= _MAX_PAIRED else ()
    disputes = {(a, b): _contradiction(sites[a], sites[b])[1] for a, b in pairs}
    return Verdict(wrong, {pair: classes for pair, classes in disputes.items() if len(classes)})


def _is_outvoted(site: ClassMeans, others: Sequence[ClassMeans], classes: Classes) -> bool:
    shared = [(other, classes[other.held[classes]]) for other in others]
    witnesses = [(other, some) for other, some in shared if len(some) > 1]
    against = [o for o, some in witnesses if _Agreement.of(site, o, some).ratio < _LEANING]
    if len(against) == 2 and len(_contradiction(*against)[1]):
        return False
    return len(against) >= 2 and 2 * len(against) > len(witnesses)


def _contradiction(one: ClassMeans, other: ClassMeans) -> tuple[float, Classes]:
    """Return how strongly two contradict each other, and on which classes, if they surely do."""
    shared = np.flatnonzero(one.held & other.held)
    if len(shared) < 2:
        return 0, shared[:0]
    found = _Agreement.of(one, other, shared)
    is_telling = len(shared) >= _MANY_CLASSES or found.ratio < _SWAPPED or found.is_blurred
    if found.is_nil and is_telling:
        return 1 + found.shortfall(_OTHER_SENSOR), shared
    swapped = shared[_swapped(one, other, shared)]
    return len(swapped) / len(shared), swapped


@dataclass(frozen=True)
class _Agreement:
    """The product of two sites' class differences, over the larger of their squares.

    The variances are those of the product and of that square, in units of the square.
    """

    ratio: float
    product_variance: float
    square_variance: float
    is_blurred: bool

    def shortfall(self, agreement: float) -> float:
        """Return by how many standard errors the ratio lies below `agreement`."""
        variance = self.product_variance + agreement**2 * self.square_variance
        return float((agreement - self.ratio) / np.sqrt(variance + 1e-18))

    @property
    def is_nil(self) -> bool:
        is_sure = (
            self.shortfall(1) > _ERRORS and self.shortfall(_OTHER_SENSOR) > _OTHER_SENSOR_ERRORS
        )
        return is_sure and bool(self.ratio < _SHUFFLED + np.sqrt(self.product_variance))

    @classmethod
    def of(cls, one: ClassMeans, other: ClassMeans, classes: Classes) -> _Agreement:
        width, pair = one.means.shape[1], (one, other)
        noise, sampling = ([getattr(s, n)[classes] for s in pair] for n in ("noise", "sampling"))
        weights = 1 / ((noise[0] + _EQUALISER) * (noise[1] + _EQUALISER))
        weights /= weights.sum()
        offsets = [site.means[classes] - weights @ site.means[classes] for site in pair]
        squares, bounds = [], []
        for own, n, s in zip(offsets, noise, sampling, strict=True):
            square = weights @ ((own**2).sum(axis=1) - (1 - weights) * (width * n + s))
            variance = 2 * weights**2 @ _product_variance(width, max(square, 0), (n, n), (s, s))
            squares.append(square)
            bounds.append((square - np.sqrt(variance), square, variance))
        _, square, square_variance = max(bounds)
        if square <= 0:
            return cls(1, 0, 0, False)
        product = weights @ (offsets[0] * offsets[1]).sum(axis=1)
        variance = weights**2 @ _product_variance(width, square, noise, sampling)
        variances = (variance / square**2, square_variance / square**2)
        return cls(product / square, *variances, min(squares) < _BLURRED * square)


def _swapped(one: ClassMeans, other: ClassMeans, classes: Classes) -> NDArray[np.bool_]:
    """Mark the classes whose difference from some other class points opposite ways at the two."""

    def differences(first: Vectors, second: Vectors) -> Floats:
        products = first @ second.T
        own = products.diagonal()
        return np.asarray(np.add.outer(own, own) - products - products.T, float)

    width, means = one.means.shape[1], [site.means[classes] for site in (one, other)]
    noise, sampling = (
        [np.add.outer(*[getattr(site, name)[classes]] * 2) for site in (one, other)]
        for name in ("noise", "sampling")
    )
    parts = zip(means, noise, sampling, strict=True)
    square = np.maximum(*(differences(m, m) - width * n - s for m, n, s in parts)).clip(0)
    error = np.sqrt(_product_variance(width, square, noise, sampling))
    limits = np.minimum(_SWAPPED * square, -_SWAP_ERRORS * error) - 1e-6
    return np.asarray((differences(*means) < limits).any(axis=1))


def _product_variance(
    width: int, square: float | Floats, noise: Sequence[Floats], sampling: Sequence[Floats]
) -> Floats:
    """Return the variance of the product of two estimates of a vector of this squared length."""
    first, second = (n + s / _DIRECTIONS for n, s in zip(noise, sampling, strict=True))
    mixed = (
        noise[0] * sampling[1] + noise[1] * sampling[0] + sampling[0] * sampling[1] / _DIRECTIONS
    )
    return np.asarray(square * (first + second) + width * noise[0] * noise[1] + mixed)
