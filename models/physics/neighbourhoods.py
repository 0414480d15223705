"""Means over the neighbourhood of each pixel, which leave out the pixels that were not seen."""

from __future__ import annotations

import numpy as np

from ..landcover.block import Mask, Planes


def blur(planes: Planes, valid: Mask, width: int) -> Planes:
    """Blur (..., rows, columns) twice with a box of odd `width`. See `box_mean` for the border."""
    if width <= 1:
        return planes
    if valid.all():
        return box_mean(planes, width, 2)
    seen = valid.astype(np.float32)
    total = box_mean(planes * seen, width, 2)
    total *= 1 / np.maximum(box_mean(seen, width, 2), np.float32(1e-6))
    return total


def box_mean(planes: Planes, width: int, times: int = 1) -> Planes:
    """Return the mean of a square around each pixel. Within its reach the border means nothing."""
    means, row = np.zeros(planes.shape, np.float32), planes.shape[-1]
    border = times * (width // 2) * (row + 1)
    for index in np.ndindex(planes.shape[:-2]):  # One plane at a time stays in the cache.
        # Flat, each sum is one long loop: seven times as fast as SciPy's filter.
        flat = planes[index].ravel()
        for step in (row, 1) * times:
            flat = _run_sums(flat, width, step)
        np.multiply(flat, width ** (-2 * times), out=means[index].ravel()[border:][: len(flat)])
    return means


def _run_sums(flat: Planes, count: int, step: int) -> Planes:
    """Add up each run of `count` values that lie `step` apart, by doubling the runs."""
    if count == 1:
        return flat
    half, shift = _run_sums(flat, count // 2, step), count // 2 * step
    sums = half[:-shift] + half[shift:]
    if count % 2:
        sums = sums[:-step]
        sums += flat[2 * shift :]
    return sums


def guided_filter(planes: Planes, guide: Planes, width: int, flatness: float) -> Planes:
    """Move the edges of (n, rows, columns) to those of `guide` (He, Sun and Tang 2010).

    Where the guide's variance is under `flatness`, this is a plain blur.
    """
    mean, means = box_mean(guide, width), box_mean(planes, width)
    variance = box_mean(guide * guide, width) - mean * mean
    gain = box_mean(planes * guide, width) - means * mean
    gain /= np.maximum(variance, 0) + flatness
    means -= gain * mean
    return np.asarray(box_mean(gain, width) * guide + box_mean(means, width))
