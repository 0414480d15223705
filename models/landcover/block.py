"""The pixels of all inputs over one window, and the neighbourhood operations on them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...imagery.classes import NO_CLASS, Codes
from ...imagery.reader import Spectra

Mask = NDArray[np.bool_]
Planes = NDArray[np.float32]

CHUNK = 4000
"""Pixels whose intermediate values fit the processor's cache. With a power of two, rows collide."""


@dataclass(frozen=True)
class Block:
    """Inputs by name. `surfaces` (elevation, slope, lights) are NaN where they have no data."""

    maps: dict[str, Codes] = field(default_factory=dict)
    images: dict[str, Spectra] = field(default_factory=dict)
    surfaces: dict[str, Planes] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """Windows from all over a area, stacked into one block with margins between them.

    `even` marks pixels spread evenly. `inside` adds windows that were sought out for rare classes.
    """

    block: Block
    even: Mask
    inside: Mask


def smooth(planes: Planes, times: int = 1) -> Planes:
    """Blur the last two axes with weights 1, 2, 1, `times` over; that many border pixels are 0."""
    blurred, width = np.empty(planes.shape, np.float32), planes.shape[-1]
    border = times * (width + 1)
    for place in np.ndindex(planes.shape[:-2]):  # One plane at a time stays in the cache.
        # Flat, each sum is one long loop. Only the border mixes the ends of two rows.
        flat = planes[place].ravel()
        for step in (width,) * 2 * times + (1,) * 2 * times:
            flat = flat[:-step] + flat[step:]
        np.multiply(flat, 16**-times, out=blurred[place].ravel()[border:-border])
    blurred[..., :times, :] = blurred[..., -times:, :] = 0
    blurred[..., :times] = blurred[..., -times:] = 0
    return blurred


def kept(codes: Codes, mask: Mask) -> Codes:
    """Return `NO_CLASS`, all bits set, outside `mask`. `np.where` is slow on a speckled one."""
    return np.asarray(codes | (~mask * np.int8(NO_CLASS)))


def pick(mask: Mask, limit: int) -> NDArray[np.intp]:
    """Return the flat positions of at most `limit` marked pixels, the same ones every time."""
    places = np.flatnonzero(mask)
    if len(places) <= limit:
        return places
    return np.sort(np.random.default_rng(0).choice(places, limit, replace=False))


def at(planes: NDArray[Any], places: NDArray[np.intp] | slice = slice(None)) -> NDArray[Any]:
    """Return (bands, n) values at flat positions."""
    return planes.reshape(len(planes), -1)[:, places]
