"""Fit the one contrast stretch through which all tiles of a raster are seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..progress import Progress, silent
from .files import open_raster
from .pixels import Values, read_values
from .scene import Scene, Stretch

_PERCENTILES = (2, 98)
_WINDOW_PIXELS = 64
_WINDOWS_PER_SIDE = 12
_CHIPS_SAMPLED = 200
_PIXELS_SAMPLED = 500_000


def fit_stretches(scenes: Sequence[Scene], progress: Progress = silent) -> list[Scene]:
    """Give each scene that still needs one a stretch from its 2nd to its 98th percentile."""
    groups: dict[Hashable, list[Scene]] = defaultdict(list)
    for scene in scenes:
        if scene.kind != "colour" and not scene.stretch:
            groups[_group(scene)].append(scene)
    stretches = {}
    for done, (key, group) in enumerate(groups.items()):
        members = group[:: 1 + len(group) // _CHIPS_SAMPLED]
        samples = []
        for scene in members:
            progress(done / len(groups))
            pixels = _sample(scene)
            samples.append(pixels[:, :: 1 + pixels.shape[1] * len(members) // _PIXELS_SAMPLED])
        stretches[key] = percentile_stretch(np.hstack(samples))
    return [
        replace(scene, stretch=scene.stretch or stretches.get(_group(scene))) for scene in scenes
    ]


def _group(scene: Scene) -> Hashable:
    """Chips of one kind share a stretch: on its own, a chip of calm water would turn to noise."""
    return (scene.kind, scene.band_count, scene.bands) if scene.is_chip else scene.path


def _sample(scene: Scene) -> NDArray[np.float64]:
    """Return (bands, n) values, NaN where invalid, reading little however large the raster is."""
    with open_raster(scene.path) as dataset:
        pixels = np.hstack([_content(read_values(dataset, scene, w)) for w in spread_over(scene)])
        if pixels.shape[1] >= _WINDOW_PIXELS**2:
            return pixels
        # The data is a thin corridor that the windows missed.
        shrink = 1 + max(scene.width, scene.height) // 2048
        return _content(
            read_values(dataset, scene, Window(0, 0, scene.width, scene.height), shrink)
        )


def spread_over(scene: Scene) -> list[Window]:
    """Return small windows all over the scene."""
    rows, columns = _spread(scene.height), _spread(scene.width)
    return [Window.from_slices(row, column) for row in rows for column in columns]


def _spread(length: int) -> list[tuple[int, int]]:
    if length <= _WINDOW_PIXELS * _WINDOWS_PER_SIDE:
        return [(0, length)]
    starts = np.linspace(0, length - _WINDOW_PIXELS, _WINDOWS_PER_SIDE, dtype=int).tolist()
    return [(start, start + _WINDOW_PIXELS) for start in starts]


def _content(values: Values) -> NDArray[np.float64]:
    return np.where(values.valid, values.data.astype(float), np.nan)[:, values.content]


def percentile_stretch(pixels: NDArray[np.float64]) -> Stretch:
    limits = []
    for band in pixels:
        values = band[~np.isnan(band)] if not np.isnan(band).all() else np.zeros(1)
        low, high = np.percentile(values, _PERCENTILES)
        limits.append((low, high) if high > low else (values.min(), values.max()))
    lows, highs = np.transpose(limits).tolist()
    return Stretch(tuple(lows), tuple(highs))
