"""Means over the neighbourhood of each pixel, which leave out the pixels that were not seen."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import uniform_filter

from ..landcover.block import Mask, Planes


def blur(planes: Planes, valid: Mask, width: int) -> Planes:
    """Blur (..., rows, columns) twice with a box of odd `width`. It reaches `width` - 1 pixels."""
    if width <= 1:
        return planes
    if valid.all():
        return box_mean(box_mean(planes, width), width)
    seen = valid.astype(np.float32)
    total, weight = (box_mean(box_mean(each, width), width) for each in (planes * seen, seen))
    return np.asarray(total / np.maximum(weight, 1e-6))


def box_mean(planes: Planes, width: int) -> Planes:
    return np.asarray(uniform_filter(planes, width, mode="nearest", axes=(-2, -1)))


def guided_filter(planes: Planes, guide: Planes, width: int, flatness: float) -> Planes:
    """Move the edges of (n, rows, columns) to those of `guide` (He, Sun and Tang 2010).

    Where the guide's variance is under `flatness`, this is a plain blur.
    """
    mean, means = box_mean(guide, width), box_mean(planes, width)
    variance = box_mean(guide * guide, width) - mean * mean
    gain = box_mean(planes * guide, width) - means * mean
    gain /= variance + flatness
    means -= gain * mean
    return np.asarray(box_mean(gain, width) * guide + box_mean(means, width))
