"""Stream the sites' weights through a rule, so that memory grows with neither size nor count."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...progress import Progress
from .rules import Matrix, Rows, Rule, squared_distances
from .tensor_files import Spec, TensorFile, not_finite

# A piece of every site together stays in the processor's cache.
_VALUES_AT_ONCE = 2**19


def joint_specs(files: Sequence[TensorFile]) -> dict[str, Spec]:
    """Keep each tensor's type. Where the sites' types differ, take one that holds them all."""
    specs = {}
    for name, spec in files[0].specs.items():
        types = {file.specs[name].dtype for file in files}
        if len(types) > 1 and spec.is_float:
            types = {np.dtype(f"f{max(4, *(dtype.itemsize for dtype in types))}")}
        specs[name] = Spec(np.result_type(*types), spec.shape)
    # Widest first, which keeps every tensor aligned in the file.
    return dict(sorted(specs.items(), key=lambda item: -item[1].dtype.itemsize))


def stream(
    files: Sequence[TensorFile],
    specs: dict[str, Spec],
    rule: Rule | None,
    write: Callable[[NDArray[Any]], None],
    progress: Progress,
) -> Matrix:
    """Write what `rule` makes of the files, and return the squared distances between them.

    Integer buffers are rounded, and add nothing to the distances: they count steps or index.
    """
    count = len(files)
    total, done = sum(spec.size for spec in specs.values()), 0
    distances, step = np.zeros((count, count)), max(_VALUES_AT_ONCE // count, 2048)
    for name, spec in specs.items():
        precision = np.float32 if spec.is_float and spec.dtype.itemsize <= 4 else np.float64
        # Reused, as fresh memory costs more than the arithmetic.
        buffers: Rows = np.empty((2, count, min(step, spec.size)), precision)
        for start in range(0, spec.size, step):
            progress((done + start) / total)
            stop = min(start + step, spec.size)
            rows, scratch = buffers[..., : stop - start]
            for file, row in zip(files, rows, strict=True):
                row[:] = last = file.read(name, start, stop)
            if spec.is_float:
                distances += _checked_distances(rows, scratch, name, files)
            if rule and spec.is_float:
                write(rule(rows).astype(spec.dtype, copy=False))
            elif rule:
                # As an offset, since 64-bit floats cannot hold every 64-bit integer.
                offset = rule(rows - rows[-1]).round().astype(np.int64)
                write((last.astype(np.int64) + offset).astype(spec.dtype))
        done += spec.size
    return distances


def _checked_distances(rows: Rows, scratch: Rows, name: str, files: Sequence[TensorFile]) -> Matrix:
    if np.isfinite(distances := squared_distances(rows, scratch)).all():
        return distances
    for file, row in zip(files, rows, strict=True):
        if not np.isfinite(row).all():
            raise not_finite(file, name)
    return squared_distances(rows.astype(np.float64).clip(-1e100, 1e100))
