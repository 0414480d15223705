"""Fit the one contrast stretch through which all tiles of a raster are seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress, silent
from .pixel_grid import SAMPLE_SIDE
from .raster import Raster, Stretch
from .reader import VISUAL, RasterReader
from .validity import is_blank

Samples = NDArray[np.float64]
"""(bands, n) stored values, NaN where the ground is not seen."""

_PERCENTILES = (2, 98)  # QGIS's default, so that the encoder sees what the user does.
# These bound the time and the memory, however many chips there are.
_CHIPS_SAMPLED, _PIXELS_SAMPLED = 200, 500_000
# Leaves ten pixels beyond each percentile.
_MIN_PIXELS = 500


def fit_stretches(rasters: Sequence[Raster], progress: Progress = silent) -> list[Raster]:
    """Stretch each raster that still needs it from the 2nd to the 98th percentile of its ground."""
    groups: dict[Hashable, list[Raster]] = defaultdict(list)
    for raster in rasters:
        if not raster.is_picture and not raster.stretch:
            groups[_group(raster)].append(raster)
    stretches = {}
    for done, (key, group) in enumerate(groups.items()):
        members, samples = group[:: 1 + len(group) // _CHIPS_SAMPLED], []
        for raster in members:
            progress(done / len(groups))
            pixels = _ground(raster)
            samples.append(pixels[:, :: 1 + pixels.shape[1] * len(members) // _PIXELS_SAMPLED])
        stretches[key] = percentile_stretch(np.hstack(samples))
    return [r if r.stretch else replace(r, stretch=stretches.get(_group(r))) for r in rasters]


def match_stretch(raster: Raster, model: Raster) -> Raster:
    """Stretch `raster` so that unchanged ground looks as in `model`, which has the same grid.

    Equal limits would not do where gain or offset differ, as between Sentinel-2 baselines; nor
    would each date's own percentiles, which a flood or a cloud moves.
    """
    both_pictures = raster.is_picture and model.is_picture
    if raster.stretch or both_pictures or len(raster.bands) != len(model.bands):
        return fit_stretches([raster])[0]
    own, wanted = _sample(raster), _sample(model)
    common = np.isfinite(own).all(axis=0) & np.isfinite(wanted).all(axis=0)
    if common.sum() < _MIN_PIXELS:
        return fit_stretches([raster])[0]
    gain, offset = _robust_line(wanted[:, common], own[:, common])
    limits = [model.stretch.low, model.stretch.high] if model.stretch else [[0], [255]]
    low, high = (gain * np.array(limits) + offset).round(6).tolist()
    return replace(raster, stretch=Stretch(tuple(low), tuple(high)))


def percentile_stretch(pixels: Samples) -> Stretch:
    limits = []
    for band in pixels:
        values = band[~np.isnan(band)] if not np.isnan(band).all() else np.zeros(1)
        low, high = np.percentile(values, _PERCENTILES)
        limits.append((low, high) if high > low else (values.min(), values.max()))
    lows, highs = np.transpose(limits).tolist()
    return Stretch(tuple(lows), tuple(highs))


def _group(raster: Raster) -> Hashable:
    """Chips of one kind share a stretch: on its own, a chip of calm water would turn to noise."""
    return (raster.kind, raster.band_count, raster.numbers) if raster.grid.is_chip else raster.path


def _ground(raster: Raster) -> Samples:
    """Leave clouds out, unless little else is left: stretched by them, ground is near black."""
    pixels = _seen(_sample(raster))
    if pixels.shape[1] < SAMPLE_SIDE**2 and not raster.grid.is_chip:
        # The data is a thin corridor that the windows missed.
        pixels = _seen(_sample(raster, 1 + max(raster.grid.width, raster.grid.height) // 2048))
    if raster.masks and pixels.shape[1] < _MIN_PIXELS:
        return _ground(replace(raster, masks=()))
    return pixels


def _seen(pixels: Samples) -> Samples:
    return pixels[:, ~np.isnan(pixels).all(axis=0)]


def _sample(raster: Raster, shrink: int | None = None) -> Samples:
    """Read small windows all over the raster, or with `shrink` all of it coarsely."""
    parts = []
    with RasterReader(raster, VISUAL) as reader:
        for window in [raster.grid.window] if shrink else raster.grid.sample_windows():
            values, valid = reader.read_stored(window, shrink or 1)
            valid &= ~is_blank(values) & ~reader.obscured(window, shrink or 1)
            parts.append(np.where(valid, values.astype(float), np.nan).reshape(len(values), -1))
    return np.hstack(parts)


def _robust_line(x: Samples, y: Samples) -> tuple[NDArray[np.float64], ...]:
    """Return each band's gain and offset from x to y, over the half of the pixels that fit best."""
    kept = np.ones(x.shape[1], bool)
    for _ in range(10):
        spread = y[:, kept].std(axis=1) + 1e-12
        gain = spread / (x[:, kept].std(axis=1) + 1e-12)
        offset = np.median(y[:, kept] - gain[:, None] * x[:, kept], axis=1)
        misfit = np.abs((y.T - gain * x.T - offset) / spread).sum(axis=1)
        kept = misfit <= np.median(misfit)
    return gain, offset
