"""Bring LandSift's own classifiers to one list of classes, so that they can be averaged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .classes import ClassRows
from .screening import ClassMeans
from .sites import OPTIONAL, PER_CLASS, Site, spread_rows
from .tensor_files import Spec, TensorFile, not_finite

_MEANS = ("centroids", "means")


def class_means(sites: Sequence[Site], rows: ClassRows, name: str) -> list[ClassMeans]:
    """Return every site's tensor `name` in the joint order, or nothing if any site lacks it."""
    count, found = 1 + max(own.max() for own in rows), []
    shapes = {s.file.specs[name].shape[1:] if name in s.file.specs else () for s in sites}
    if len(shapes) > 1 or len(shapes.pop()) != 1:
        return []
    for site, own in zip(sites, rows, strict=True):
        counts, values = (
            np.array(site.header.counts if site.header else ()),
            _whole(site.file, name),
        )
        means = spread_rows(values.astype(np.float32), own, count, counts + 1e-3)
        found.append(ClassMeans.exact(means, np.bincount(own, counts, count).astype(float)))
    return found


def aligned(sites: Sequence[Site], rows: ClassRows) -> tuple[list[TensorFile], list[str]]:
    """Return the files with all classes, and the names of the tensors that cannot be kept.

    The classes that a site lacks are zero, as they started. Class means are pooled here, class by
    class, and the result is put into every file, so that any rule leaves it as it is.
    """
    count, pooled = 1 + int(max(own.max() for own in rows)), {}
    for name in _MEANS:
        if each := class_means(sites, rows, name):
            # A class that a site only copied from the global model counts where no site holds it.
            weights = np.array([(s.held + 1e-6) * s.means.any(axis=1) for s in each])[..., None]
            total = (weights * [site.means for site in each]).sum(axis=0)
            pooled[name] = (total / weights.sum(axis=0).clip(1e-30)).astype(np.float32)
    lost = [n for n in OPTIONAL if n not in pooled and any(n in s.file.specs for s in sites)]
    files = map(partial(_with_rows, count=count, pooled=pooled), [s.file for s in sites], rows)
    return list(files), lost


def _with_rows(
    file: TensorFile, rows: NDArray[np.intp], count: int, pooled: dict[str, NDArray[Any]]
) -> TensorFile:
    specs = {
        name: Spec(spec.dtype, (count, *spec.shape[1:])) if name in PER_CLASS else spec
        for name, spec in file.specs.items()
        if name in pooled or name not in OPTIONAL
    }

    @lru_cache(maxsize=1)
    def spread(name: str) -> NDArray[Any]:
        values = pooled[name] if name in pooled else spread_rows(_whole(file, name), rows, count)
        return values.ravel()

    def read(name: str, start: int, stop: int) -> NDArray[Any]:
        return spread(name)[start:stop] if name in PER_CLASS else file.read(name, start, stop)

    return replace(file, specs=specs, read=read)


def _whole(file: TensorFile, name: str) -> NDArray[Any]:
    values = file.read(name, 0, file.specs[name].size).reshape(file.specs[name].shape)
    if not np.isfinite(values).all():
        raise not_finite(file, name)
    return values
