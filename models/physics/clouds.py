"""Cloud that no mask declares. Imagery from after a disaster seldom comes with one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...imagery.raster import Raster
from ...imagery.reader import Spectra
from ...options.encoder import RGB
from ..landcover.block import Mask, Planes, dilate
from .indices import white_level
from .neighbourhoods import blur, box_mean

# Thick cloud is at least this bright in every colour: in a photo, and as reflectance.
_BRIGHT_BYTE, _BRIGHT_REFLECTANCE = 170, 0.3
# For digital numbers of unknown scale: this many times the scene's median.
_BRIGHT_RATIO = 2.5
# Its brightness varies by less than this share within so many pixels. Ash and rubble vary by 0.1.
_SMOOTH, _RIPPLE_WIDTH = 0.03, 5
# A white roof is as bright and smooth, but it ends at its walls. So cloud must also cover this
# share of the ground around a feature.
_AROUND = 0.3
# Without a feature to go by, it must fill a square of this side in metres, which few roofs do.
_WIDER_THAN_ROOFS = 300
# In metres. On finer pixels that square would outgrow a block.
_FINEST_PIXEL = 8
# The share of that square that must have the spectrum of droplets, saturated pixels aside.
_DROPLETS = 0.25
# Landsat 4 to 7 saturate on cloud, and their products then give a reflectance of 1.6 or 2.
_SATURATED = 1.5
# Cloud thins towards its rim, which still hides the ground at this share of its brightness.
_RIM = 2 / 3
_SPECTRUM = ("blue", "red", "nir", "swir1", "swir2")


@dataclass(frozen=True)
class CloudRule:
    """What cloud looks like in one image.

    Attributes:
        level: Its least brightness in the bands `visible`. Infinity if the image cannot tell.
        spectrum: The places of the bands `_SPECTRUM`, if it has them all, as reflectance.
    """

    visible: list[int]
    level: float
    spectrum: list[int]

    @classmethod
    def of(cls, raster: Raster, values: Planes) -> CloudRule:
        """`values` are (bands, n) samples."""
        if not (visible := _visible(raster)):
            return cls([0], np.inf, [])
        if raster.bands[0].dtype == "uint8":
            return cls(visible, _BRIGHT_BYTE, [])
        if {*_SPECTRUM} <= {*raster.roles} and (white := white_level(values)) in (1, 10_000):
            return cls(visible, _BRIGHT_REFLECTANCE * white, [*map(raster.roles.index, _SPECTRUM)])
        median = float(np.median(values[visible].min(axis=0)))
        return cls(visible, _BRIGHT_REFLECTANCE if median < 1.5 else _BRIGHT_RATIO * median, [])

    def suspects(self, image: Spectra) -> Mask:
        """Return (rows, columns): bright and smooth, as cloud is, but also snow and concrete."""
        darkest = self._darkest(image)
        if not (bright := darkest >= self.level).any():
            return np.asarray(bright)
        ripple = np.abs(darkest - blur(darkest, image.valid, _RIPPLE_WIDTH))
        return np.asarray(bright & (blur(ripple, image.valid, _RIPPLE_WIDTH) < _SMOOTH * darkest))

    def can_be_sure(self, metres: float) -> bool:
        """Tell whether `sure` works on pixels of this size. In a photo, an apron looks the same."""
        return bool(self.spectrum) and metres >= _FINEST_PIXEL

    def sure(self, image: Spectra, metres: float) -> Mask:
        """Return (rows, columns): white, wide, and of water droplets.

        Within `cloud_reach` of the border it may miss some.
        """
        radius, rim = _radius(metres), _RIM * self.level
        # Most blocks end here: a wide square holds two by two points of this lattice.
        lattice = image.values[:, ::radius, ::radius][self.visible].min(axis=0) >= rim
        if not (lattice[1:, 1:] & lattice[:-1, :-1]).any():
            return np.zeros_like(image.valid)
        swir1 = image.values[self.spectrum[_SPECTRUM.index("swir1")]]
        white = image.valid & (np.minimum(self._darkest(image), swir1) >= rim)
        is_wide = white & ~dilate(image.valid & ~white, radius)
        is_measured = image.values.max(axis=0) < _SATURATED * self.level / _BRIGHT_REFLECTANCE
        counted = np.array([self._has_droplets(image) & is_measured, is_measured], np.float32)
        droplets, measured = box_mean(counted, 2 * radius + 1)
        middles, inner = np.zeros_like(white), np.s_[radius:-radius, radius:-radius]
        middles[inner] = (is_wide & (droplets > _DROPLETS * measured))[inner]
        return np.asarray(white & dilate(middles, 2 * radius))

    def _has_droplets(self, image: Spectra) -> Mask:
        blue, red, nir, swir1, swir2 = image.values[self.spectrum]
        return np.asarray(
            (self._darkest(image) >= self.level)
            & (swir1 >= np.maximum(self.level, 0.45 * red))  # Snow and rock salt are dark in SWIR.
            & (blue >= 0.85 * red)  # Sand, bare rock and dry lake beds are yellow.
            & (swir2 > 0.55 * swir1)  # Gypsum absorbs SWIR2.
            & (nir > red)  # Sun glint fades towards the infrared,
            & (swir2 < 0.88 * swir1)  # but by less than cloud between the SWIR bands.
        )

    def _darkest(self, image: Spectra) -> Planes:
        return np.asarray(image.values[self.visible].min(axis=0))


def cloud_reach(metres: float) -> int:
    """Return how many pixels of this size `CloudRule.sure` looks beyond each."""
    return 3 * _radius(metres)


def is_clouded(cloud: Mask, pixels: NDArray[np.intp], margin: int) -> bool:
    """Tell whether cloud lies on most of (n, 2) pixels, and goes on for `margin` beyond them."""
    if cloud[*pixels.T].mean() < 0.5:
        return False
    (top, left), (bottom, right) = pixels.min(axis=0) - margin, pixels.max(axis=0) + margin + 1
    box = cloud[top:bottom, left:right]
    return bool(np.concatenate([box[0], box[-1], box[:, 0], box[:, -1]]).mean() > _AROUND)


def _radius(metres: float) -> int:
    return max(round(_WIDER_THAN_ROOFS / 2 / metres), 1)


def _visible(raster: Raster) -> list[int]:
    if any(raster.roles):
        return [raster.roles.index(role) for role in RGB] if {*RGB} <= {*raster.roles} else []
    return [*range(len(raster.bands))][:3] if raster.bands[0].dtype == "uint8" else []
