"""Step 2: split classes by the shape of their spectra, and drop the small or confusable parts."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...imagery.classes import NO_CLASS, Codes
from ...imagery.reader import Spectra
from ...options.landcover import FilterOptions
from .block import Mask, Planes, at, kept

Matrix = NDArray[np.float64]

# Six bands make 15 pairs. More bands split every class into dust.
_SHAPE_BANDS = 6
_SHAPES = 2**15
_MIN_PIXELS = 12
KEPT, LARGEST, SMALL, CONFUSED = "kept", "kept: largest", "dropped: small", "dropped: confused"


@dataclass(frozen=True)
class Subclass:
    """`nearest` is the other class with the closest subclass, at the J-M `distance`."""

    code: int
    shape: int
    pixels: int
    fate: str
    nearest: int | None = None
    distance: float | None = None


@dataclass(frozen=True)
class SubclassFilter:
    subclasses: list[Subclass]

    @classmethod
    def fit(
        cls, codes: Codes, spectra: Spectra, inside: Mask, options: FilterOptions
    ) -> SubclassFilter:
        used = np.flatnonzero(inside & spectra.valid & (codes != NO_CLASS))
        pixels = at(spectra.values, used)
        keys = codes.ravel()[used].astype(np.int64) * _SHAPES + shapes(pixels)
        order = np.argsort(keys, kind="stable")
        found, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        floor = np.diag(1e-4 * pixels.var(axis=1, dtype=float) + 1e-18) if len(keys) else 0
        subclasses: list[Subclass] = []
        normals = {}
        for key, start, count in zip(found.tolist(), starts, counts.tolist(), strict=True):
            code, shape = divmod(key, _SHAPES)
            own = found // _SHAPES == code
            smallest = max(_MIN_PIXELS, counts[own].sum() * options.smallest_subclass / 100)
            is_largest = key == found[own][counts[own].argmax()]
            fate = LARGEST if is_largest else SMALL if count < smallest else KEPT
            if fate != SMALL:
                members = pixels[:, order[start : start + count]].astype(float)
                # The floor keeps the covariance of saturated or very few pixels invertible.
                normals[len(subclasses)] = members.mean(axis=1), np.cov(members, bias=True) + floor
            subclasses.append(Subclass(code, shape, count, fate))
        return cls(_judged(subclasses, normals, options.jm_threshold))

    def apply(self, codes: Codes, spectra: Spectra) -> Codes:
        """Keep the labels of kept subclasses, and of classes that the sample did not meet."""
        listed = sorted({subclass.code for subclass in self.subclasses})
        rows = np.full(max(int(codes.max()), *listed, 0) + 2, len(listed) * _SHAPES, np.int32)
        rows[listed] = np.arange(len(listed)) * _SHAPES
        keeps = np.zeros((len(listed) + 1) * _SHAPES, bool)
        keeps[-_SHAPES:] = True
        keeps[[rows[s.code] + s.shape for s in self.subclasses if s.fate in (KEPT, LARGEST)]] = True
        return kept(codes, keeps.take(rows.take(codes) + shapes(spectra.values)) & spectra.valid)


def shapes(values: Planes) -> NDArray[np.uint16]:
    """Give each pixel a bit for every pair of bands: whether the later one is brighter."""
    chosen = np.linspace(0, len(values) - 1, min(len(values), _SHAPE_BANDS)).round().astype(int)
    bits = np.zeros(values.shape[1:], np.uint16)
    for earlier, later in itertools.combinations(chosen, 2):
        bits += bits
        bits += values[later] > values[earlier]
    return bits


def jeffries_matusita(first: tuple[Matrix, Matrix], second: tuple[Matrix, Matrix]) -> Matrix:
    """Return 2 (1 - exp(-B)), from 0 to 2, for the Bhattacharyya distance B of two normals.

    Each is a mean and a covariance, or a stack of them. Unit normals 2 apart have B = 0.5, and
    so 0.787.
    """
    gap, mean_covariance = first[0] - second[0], (first[1] + second[1]) / 2
    logs = [np.linalg.slogdet(matrix)[1] for matrix in (mean_covariance, first[1], second[1])]
    separation = (gap * np.linalg.solve(mean_covariance, gap[..., None])[..., 0]).sum(axis=-1) / 8
    return np.asarray(2 * (1 - np.exp(-separation - (logs[0] - (logs[1] + logs[2]) / 2) / 2)))


def _judged(
    subclasses: list[Subclass], normals: dict[int, tuple[Matrix, Matrix]], threshold: float
) -> list[Subclass]:
    """A largest subclass is never dropped, so no class is lost, but it can oust another's."""
    codes, judged = np.array([subclasses[number].code for number in normals]), list(subclasses)
    if len(set(codes)) < 2:
        return judged
    means, covariances = map(np.array, zip(*normals.values(), strict=True))
    for number, normal in normals.items():
        own = subclasses[number]
        rivals = codes != own.code
        distances = jeffries_matusita(normal, (means[rivals], covariances[rivals]))
        distance, nearest = float(distances.min()), int(codes[rivals][distances.argmin()])
        fate = CONFUSED if own.fate == KEPT and distance < threshold else own.fate
        judged[number] = replace(own, fate=fate, nearest=nearest, distance=distance)
    return judged
