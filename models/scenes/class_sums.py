"""Each class's sum of whitened embeddings, with the privacy noise that lies on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..model_file import ModelFile, Tensors, damaged
from ..vectors import Vectors
from .random_features import embeddings_behind
from .whitening import Whitening

START = "start_"
"""The prefix of the global model's sums, which a file of a later round carries along."""
USEFUL_DEVIATION = 0.1
"""With this much noise on each number of the means, UC Merced loses about ten points."""

# An example's variance in the leading directions, about 0.005, made four times as large so that
# a site without noise does not drown sites that see other ground.
_EXAMPLE_VARIANCE = 0.02
# The part of a class's spread that whitening leaves, on the four scene sets of the benchmarks.
_SPREAD_LEFT = 0.65

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ClassSums:
    """Sums of `Whitening.directions`. All three are zero for a class that is not held.

    Attributes:
        sums: (classes, d).
        sizes: (classes,) the number of examples, which noise can make negative.
        noise: (classes, 2) the variance of the noise on each number of a sum, and on a size.
    """

    sums: Floats
    sizes: Floats
    noise: Floats

    @classmethod
    def read(cls, file: ModelFile, prefix: str = "") -> ClassSums:
        count, width = len(file.header.classes), len(file.tensor("centre", None))
        shapes = {"sums": (count, width), "sizes": (count,), "noise": (count, 2)}
        found = cls(*(file.tensor(prefix + n, *shape).astype(float) for n, shape in shapes.items()))
        # Unit vectors sum to no more than their number; eight deviations allow for the noise.
        slack = 8 * np.sqrt(found.noise.clip(0) @ (width, 1))
        longest = 1.01 * found.sizes + slack
        if (found.noise < 0).any() or (np.linalg.norm(found.sums, axis=1) > longest).any():
            raise damaged(file.path, "no examples can give these sums")
        return found

    @classmethod
    def of_model(cls, file: ModelFile, whitening: Whitening) -> ClassSums | None:
        """Return all that a model knows of where its classes lie, whatever its kind."""
        if file.header.kind == "sums":
            prefixes = ("", START) if f"{START}sums" in file.tensors else ("",)
            parts = [cls.read(file, prefix) for prefix in prefixes]
            return cls.pool(parts, np.array([part.precision() for part in parts]))
        if (centroids := centroids_of(file, len(whitening.centre))) is None:
            return None
        # Embeddings have unit length, so a centroid's length tells how far its class spreads.
        offsets, squares = whitening.damp(centroids - whitening.centre), (centroids**2).sum(axis=1)
        radii = np.sqrt((offsets**2).sum(axis=1) + _SPREAD_LEFT * (1 - squares).clip(1e-6))
        sizes = np.where(squares > 0, np.maximum(file.header.counts, 1), 0).astype(float)
        return cls(offsets * (sizes / radii)[:, None], sizes, np.zeros((len(sizes), 2)))

    @classmethod
    def pool(cls, parts: Sequence[ClassSums], weights: Floats) -> ClassSums:
        """Add parts whose classes are in one order, with (parts,) relative weights per example."""
        sizes = np.array([max(part.sizes.sum(), 1) for part in parts])
        pairs = list(zip(weights * sizes.sum() / (weights @ sizes), parts, strict=True))
        return cls(
            np.sum([weight * part.sums for weight, part in pairs], axis=0),
            np.sum([weight * part.sizes for weight, part in pairs], axis=0),
            np.sum([weight**2 * part.noise for weight, part in pairs], axis=0),
        )

    @property
    def held(self) -> NDArray[np.bool_]:
        return np.asarray((self.sizes != 0) | (self.noise[:, 0] > 0))

    def tensors(self, prefix: str = "") -> Tensors:
        return {prefix + name: part.astype(np.float32) for name, part in vars(self).items()}

    def moved(self, rows: NDArray[np.intp], count: int) -> ClassSums:
        """Put the classes into `rows` of `count`. Classes that share a row are added."""
        members = np.eye(count)[rows].T
        return ClassSums(members @ self.sums, members @ self.sizes, members @ self.noise)

    def precision(self) -> float:
        """Return the inverse variance per example, by which parts are best weighted."""
        held = max(self.held.sum(), 1)
        size, noise = max(self.sizes.sum() / held, 1), self.noise[:, 0].sum() / held
        return float(1 / (noise / size + _EXAMPLE_VARIANCE))

    def likely_sizes(self) -> Floats:
        """Shrink noisy sizes to their mean, as far as noise explains their spread (James-Stein)."""
        held, noise = self.held, self.noise[:, 1]
        if not held.any():
            return np.ones(len(held))
        mean, spread = self.sizes[held].mean(), max(self.sizes[held].var() - noise[held].mean(), 0)
        sizes = mean + (self.sizes - mean) * (spread + 1e-9) / (spread + noise + 1e-9)
        # A long sum needs many examples. Three deviations are taken off its squared length.
        width = self.sums.shape[1]
        squares = (self.sums**2).sum(axis=1) - (width + 3 * np.sqrt(2 * width)) * self.noise[:, 0]
        return np.asarray(np.maximum(sizes, np.sqrt(squares.clip(1))))

    def means(self) -> tuple[Vectors, Vectors]:
        """Return the (classes, d) means, and the (classes,) noise variance of each number."""
        sizes = self.likely_sizes()
        means, variances = self.sums / sizes[:, None], self.noise[:, 0] / sizes**2
        return means.astype(np.float32), variances.astype(np.float32)


def centroids_of(file: ModelFile, dimensions: int) -> Vectors | None:
    """Return each class's mean embedding, (classes, d), zero where a model does not know it."""
    count, frequencies = len(file.header.classes), file.header.frequencies
    if "centroids" in file.tensors:
        return file.tensor("centroids", count, dimensions)
    if "means" in file.tensors and frequencies >= dimensions:
        return embeddings_behind(file.tensor("means", count, 2 * frequencies), dimensions)
    return None
