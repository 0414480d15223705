"""Class means and their shared scatter: all that linear discriminant analysis needs.

They pool exactly across sites, as ridge statistics do in Fed3R (Fanì et al. 2024).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import stpttr, strttp

from ...errors import LandSiftError
from ..model_file import ModelFile, Tensors, damaged
from ..vectors import Vectors
from .head import ABSENT, Head
from .random_features import random_fourier_features

# Of the mean variance, added to the covariance. It was chosen on UC Merced, with the kernel.
_SHRINKAGE = 0.1
# The random features of this many examples take 23 MB.
_CHUNK = 2048
# The score by which a class's mean beats its closest rival. It makes confidences tell.
_USUAL_LEAD = 10


@dataclass(frozen=True)
class Statistics:
    """Statistics of random features x.

    Attributes:
        counts: (classes,) examples.
        means: (classes, features).
        scatter: (features, features), the sum of (x - class mean)(x - class mean)ᵀ. Only its upper
            triangle is filled.
    """

    counts: NDArray[np.float64]
    means: Vectors
    scatter: Vectors

    @classmethod
    def of(
        cls, embeddings: Vectors, labels: NDArray[np.intp], classes: int, frequencies: int
    ) -> Statistics:
        def of_chunk(rows: slice) -> Statistics:
            features = random_fourier_features(embeddings[rows], frequencies)
            members = np.eye(classes, dtype=np.float32)[labels[rows]]
            counts = members.sum(axis=0)
            means = members.T @ features / counts.clip(1)[:, None]
            return cls(counts.astype(float), means, ssyrk(1, (features - members @ means).T))

        return cls.pool(of_chunk(np.s_[at : at + _CHUNK]) for at in range(0, len(labels), _CHUNK))

    @classmethod
    def pool(cls, parts: Iterable[Statistics]) -> Statistics:
        """Return the statistics of all their examples together (Chan, Golub & LeVeque 1979)."""
        remaining = iter(parts)
        total = next(remaining)
        for part in remaining:
            counts, gaps = total.counts + part.counts, part.means - total.means
            shares = part.counts / counts.clip(1e-30)
            between = (gaps * np.sqrt(total.counts * shares)[:, None]).astype(np.float32)
            scatter = ssyrk(1, between.T, 1, total.scatter + part.scatter, overwrite_c=True)
            total = cls(counts, (total.means + shares[:, None] * gaps).astype(np.float32), scatter)
        return total

    @classmethod
    def read(cls, file: ModelFile) -> Statistics:
        counts, width = np.array(file.header.counts, float), 2 * file.header.frequencies
        means = file.tensor("means", len(counts), width)
        packed = file.tensor("scatter", width * (width + 1) // 2)
        scatter = stpttr(width, packed)[0] if width else packed
        # Features have unit length, which bounds all of these.
        if not (
            width
            and counts.all()
            and np.linalg.norm(means, axis=1).max() <= 1.01
            and max(np.trace(scatter), np.abs(packed).max()) <= 1.01 * counts.sum()
        ):
            raise damaged(file.path, "no examples can give these statistics")
        return cls(counts, means, scatter)

    def tensors(self) -> Tensors:
        return {"means": self.means, "scatter": strttp(self.scatter)[0]}

    def classifier(self) -> Tensors:
        """Return the head, and the class means by which tiles are unknown."""
        return self.solve().tensors() | {"means": self.means}

    def weighted(self, weight: float) -> Statistics:
        return Statistics(weight * self.counts, self.means, np.float32(weight) * self.scatter)

    def solve(self) -> Head:
        """Classes count alike, since how many examples people collect says little of the ground."""
        covariance = self.scatter / np.float32(self.counts.sum())
        covariance[np.diag_indices_from(covariance)] += (
            _SHRINKAGE * max(np.trace(covariance), 0.01) / len(covariance)
        )
        centre = self.means[self.counts > 0].mean(axis=0)
        offsets = self.means - centre
        try:
            weight = cho_solve(cho_factor(covariance, overwrite_a=True), offsets.T).T
        except LinAlgError as error:
            raise LandSiftError(
                "No examples can give these statistics; have the sites make their files again."
            ) from error
        bias = -(weight * offsets).sum(axis=1) / 2
        scores = offsets @ weight.T + bias
        leads = scores.diagonal() - np.sort(scores)[:, -2:][:, 0]
        scale = np.float32(_USUAL_LEAD / max(np.median(leads), _USUAL_LEAD))
        bias = np.where(self.counts > 0, scale * (bias - weight @ centre), ABSENT)
        return Head(scale * weight, bias.astype(np.float32))
