"""The spectral indices that rules can test: NDVI, MNDWI and BCI."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...imagery.raster import Raster
from ...imagery.sensors import ROLES
from .block import Planes

# Tasseled-cap brightness, greenness and wetness, for the bands of `ROLES`.
# fmt: off
_TASSELED_CAP = {
    "tm-surface": (  # Crist 1985
        (.2043, .4158, .5524, .5741, .3124, .2303),
        (-.1603, -.2819, -.4934, .7940, -.0002, -.1446),
        (.0315, .2021, .3102, .1594, -.6806, -.6109)),
    "tm-toa": (  # Huang et al. 2002
        (.3561, .3972, .3904, .6966, .2286, .1596),
        (-.3344, -.3544, -.4556, .6966, -.0242, -.2630),
        (.2626, .2141, .0926, .0656, -.7629, -.5388)),
    "oli-toa": (  # Baig et al. 2014
        (.3029, .2786, .4733, .5599, .5080, .1872),
        (-.2941, -.2430, -.5424, .7276, .0713, -.1608),
        (.1511, .1973, .3283, .3407, -.7117, -.4559)),
    "oli-surface": (  # Zhai et al. 2022
        (.3690, .4271, .4689, .5073, .3824, .2406),
        (-.2870, -.2685, -.4087, .8145, .0637, -.1052),
        (.0382, .2137, .3536, .2270, -.6108, -.6351)),
    "sentinel2": (  # Shi and Xu 2019
        (.3510, .3813, .3437, .7196, .2396, .1949),
        (-.3599, -.3533, -.4734, .6633, .0087, -.2856),
        (.2578, .2305, .0883, .1071, -.7611, -.5308)),
}
# fmt: on
_DIFFERENCES = {"ndvi": ("nir", "red"), "mndwi": ("green", "swir1")}
# These map to 0 and 1 in each component. A single cloud would set the minimum and maximum.
_SCALING_PERCENTILES = (1, 99)


@dataclass(frozen=True)
class Indices:
    """The indices of one image, whose bands have these `roles`.

    `tasseled_cap` is a (3, 6) matrix and a (3, 1) offset that give brightness, greenness and
    wetness, scaled to about 0..1. It is None unless the image has all six bands.
    """

    roles: tuple[str, ...]
    tasseled_cap: tuple[Planes, Planes] | None

    @classmethod
    def fit(cls, image: Raster, pixels: Planes) -> Indices:
        """Scale the sensor's tasseled cap to a sample of (bands, n) pixels."""
        if image.roles != ROLES:
            return cls(image.roles, None)
        tasseled_cap = np.array(
            _TASSELED_CAP.get(image.sensor, _TASSELED_CAP["tm-toa"]), np.float32
        )
        limits = np.percentile(tasseled_cap @ pixels, _SCALING_PERCENTILES, axis=1, keepdims=True)
        low, high = limits.astype(np.float32)
        span = np.maximum(high - low, 1e-9)
        return cls(image.roles, (tasseled_cap / span, -low / span))

    @property
    def names(self) -> list[str]:
        """The indices that these bands allow."""
        names = [name for name, pair in _DIFFERENCES.items() if set(pair) <= set(self.roles)]
        return names if self.tasseled_cap is None else [*names, "bci"]

    def compute(self, name: str, pixels: Planes) -> Planes:
        """Return the (n,) values, from -1 to 1, of an index for (bands, n) pixels.

        BCI is the biophysical composition index of Deng and Wu (2012).
        """
        if self.tasseled_cap is not None and name == "bci":
            brightness, greenness, wetness = (
                self.tasseled_cap[0] @ pixels + self.tasseled_cap[1]
            ).clip(0, 1)
            return _normalised_difference((brightness + wetness) / 2, greenness)
        # Surface reflectance dips below zero over water, which would flip the sign.
        first, second = (pixels[self.roles.index(role)].clip(0) for role in _DIFFERENCES[name])
        return _normalised_difference(first, second)


def _normalised_difference(first: Planes, second: Planes) -> Planes:
    return np.asarray((first - second) / (first + second + np.float32(1e-9)))
