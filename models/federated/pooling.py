"""Combine the sites' statistics or class sums into one model's tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...progress import Progress, counted
from ..model_file import ModelFile, Tensors, read_model
from ..scenes.class_sums import START, ClassSums
from ..scenes.head import ABSENT
from ..scenes.statistics import Statistics
from ..scenes.whitening import Whitening
from .classes import ClassRows
from .rules import Matrix, Rule, squared_distances
from .screening import ClassMeans
from .sites import spread_rows

# Roughly what is left of a unit vector's squared length beside its class's mean, in the scene sets.
_SPREAD = 0.55
# Several times the 0.07 by which 8-bit rounding moves an embedding, and so at most the centre.
_MAX_CENTRE_GAP = 0.3


class StatisticsPool:
    """The scatters are large, so they are read each time that they are needed."""

    def __init__(self, paths: Sequence[Path], rows: ClassRows, progress: Progress) -> None:
        self._paths, self._rows, self._progress = paths, rows, progress
        self._classes = 1 + max(own.max() for own in rows)
        self._counts, means = zip(*((s.counts, s.means) for s in self._each()), strict=True)
        self.class_means = list(map(ClassMeans.exact, means, self._counts))

    def precisions(self) -> Matrix:
        return np.ones(len(self._paths))

    def weighted(self, weights: Matrix) -> Tensors:
        """Pool as if each example of a site were there `weights` times."""
        parts = (site.weighted(weight) for site, weight in zip(self._each(), weights, strict=True))
        return Statistics.pool(parts).classifier()

    def robust(self, rule: Rule) -> Tensors:
        """Apply `rule` to each class's means, and give all sites' scatters the same say."""
        scatter = sum(site.scatter / np.float32(site.counts.sum()) for site in self._each())
        counts = np.full(self._classes, len(self._paths) / self._classes)
        return Statistics(
            counts, _by_class(rule, self.class_means), np.asarray(scatter)
        ).classifier()

    def distances(self) -> Matrix:
        return _distances(self.class_means, self._counts)

    def _each(self) -> Iterator[Statistics]:
        pairs = zip(self._paths, self._rows, strict=True)
        for path, rows in counted(pairs, len(self._paths), "files", self._progress):
            own = Statistics.read(read_model(path))
            counts = np.bincount(rows, own.counts, self._classes).astype(float)
            yield Statistics(
                counts, spread_rows(own.means, rows, self._classes, own.counts), own.scatter
            )


class SumsPool:
    """At least one file holds class sums. Of statistics among them, the class means are used."""

    def __init__(self, paths: Sequence[Path], rows: ClassRows, progress: Progress) -> None:
        self._classes = 1 + max(own.max() for own in rows)
        files = zip(map(read_model, paths), rows, strict=True)
        self._first, self._first_rows = next(
            pair for pair in files if pair[0].header.kind == "sums"
        )
        self._parts = [
            self._read(read_model(path)).moved(own, self._classes)
            for path, own in counted(zip(paths, rows, strict=True), len(paths), "files", progress)
        ]
        self.class_means = [
            ClassMeans(means, noise.astype(float), _SPREAD / part.likely_sizes(), part.held)
            for part in self._parts
            for means, noise in [part.means()]
        ]

    def precisions(self) -> Matrix:
        return np.array([part.precision() for part in self._parts])

    def weighted(self, weights: Matrix) -> Tensors:
        return self._tensors(ClassSums.pool(self._parts, weights))

    def robust(self, rule: Rule) -> Tensors:
        """What the rule makes of noise alone tells how much noise is left."""
        total = ClassSums.pool(self._parts, np.ones(len(self._parts)))
        draw, sizes = np.random.default_rng(0).standard_normal, total.likely_sizes() * total.held
        noise = [
            ClassMeans(draw(s.means.shape, "f4") * np.sqrt(s.noise, dtype="f4")[:, None], *rest)
            for s in self.class_means
            for rest in [(s.noise, s.sampling, s.held)]
        ]
        variances = np.column_stack([_by_class(rule, noise).var(axis=1) * sizes**2, 0 * sizes])
        means = _by_class(rule, self.class_means)
        return self._tensors(ClassSums(means * sizes[:, None], sizes, variances))

    def distances(self) -> Matrix:
        return _distances(self.class_means, [p.likely_sizes() * p.held for p in self._parts])

    @cached_property
    def _whitening(self) -> Whitening:
        return Whitening.around(self._first.tensor("centre", None), self._first.header.encoder)

    def _read(self, file: ModelFile) -> ClassSums:
        centre = self._whitening.centre
        if file.header.kind == "statistics":
            Statistics.read(file)  # For its checks.
            found = ClassSums.of_model(file, self._whitening)
        else:
            gap = np.linalg.norm(file.tensor("centre", len(centre)) - centre)
            found = ClassSums.read(file) if gap < _MAX_CENTRE_GAP else None
        if found is None:
            raise LandSiftError(
                f'"{file.path}" cannot be put in the terms of "{self._first.path.name}"; '
                "have both made again with the training auto."
            )
        return found

    def _tensors(self, total: ClassSums) -> Tensors:
        """Add, once, the global model that all files of a later round carry."""
        file, rows, count = self._first, self._first_rows, self._classes
        if f"{START}sums" in file.tensors:
            parts = [total, ClassSums.read(file, START).moved(rows, count)]
            total = ClassSums.pool(parts, np.array([part.precision() for part in parts]))
        tensors = total.tensors() | {"centre": self._whitening.centre}
        if "weight" in file.tensors:
            bias = file.tensor("bias", len(rows))
            known = (bias > ABSENT).astype(float)
            tensors["weight"] = spread_rows(
                file.tensor("weight", len(rows), None), rows, count, known
            )
            is_known = np.bincount(rows, known, count) > 0
            tensors["bias"] = np.where(is_known, spread_rows(bias, rows, count, known), ABSENT)
        return tensors


def _by_class(rule: Rule, sites: Sequence[ClassMeans]) -> np.ndarray:
    """Return (classes, d): what `rule` makes of the means of the sites that hold each class."""
    found = np.zeros_like(sites[0].means)
    for number, row in enumerate(found):
        if held := [site.means[number] for site in sites if site.held[number]]:
            row[:] = rule(np.array(held))
    return found


def _distances(sites: Sequence[ClassMeans], counts: Sequence[Matrix]) -> Matrix:
    """Return the squared distances between the sites' mean features, class by class."""
    pairs = zip(sites, counts, strict=True)
    return squared_distances(np.array([(s.means.T * n / n.sum()).ravel() for s, n in pairs]))
