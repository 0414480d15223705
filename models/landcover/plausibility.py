"""Stop when the data plainly contradicts the legend or the assumed band order."""

from __future__ import annotations

import numpy as np

from ...errors import LandSiftError
from ...imagery.raster import Raster
from ...imagery.reader import Spectra
from ...imagery.sensors import ROLES
from .block import Planes, Sample, pixels_at, sample_positions
from .indices import Indices
from .legend import Legend

_MAX_UNLISTED_SHARE = 0.2
_MIN_PIXELS = 100
_PIXELS = 50_000
# Wrong labels push a comparison towards one half; only a wrong legend turns it round.
_REVERSED = 0.25
_REMEDY = "choose the legend that the map was made with"


def check_codes(pixel_counts: dict[int, int], legend: Legend) -> None:
    unlisted = [code for code in pixel_counts if code not in legend.entries]
    share = sum(pixel_counts[code] for code in unlisted) / sum(pixel_counts.values())
    if legend.entries and share > _MAX_UNLISTED_SHARE:
        raise LandSiftError(
            f"{share:.0%} of the map has codes ({', '.join(map(str, unlisted[:8]))}) that the "
            f'legend "{legend.name}" lacks; {_REMEDY}, your own table, or "none".'
        )


def check_spectra(sample: Sample, name: str, indices: Indices, legend: Legend) -> None:
    """Catch the right codes for the wrong classes, as between WorldCover and GlobeLand30."""
    spectra, codes = sample.block.images[name], sample.block.maps["map"]
    if "ndvi" not in indices.names:
        return
    places = sample_positions(sample.inside & spectra.valid & (codes >= 0), 10 * _PIXELS)
    pixels, labels = pixels_at(spectra.values, places), codes.ravel()[places]
    ndvi, nir = indices.compute("ndvi", pixels), pixels[indices.roles.index("nir")]
    is_wet = indices.compute("mndwi", pixels) > 0.15 if "mndwi" in indices.names else ndvi < -0.2
    is_water = is_wet & (nir < np.percentile(nir, 90) / 2)
    members = {
        kind: np.isin(labels, [code for code in legend.entries if legend.type_of(code) == kind])
        for kind in ("artificial", "forest", "water")
    }
    has = {kind: member.sum() >= _MIN_PIXELS for kind, member in members.items()}
    artificial, forest, water = members.values()
    if has["artificial"] and is_water[artificial].mean() > 1 - _REVERSED:
        cause = "artificial surfaces look like water"
    elif has["water"] and not water.all() and _exceeds(-nir[water], -nir[~water]) < _REVERSED:
        cause = "water is brighter in the infrared than its land"
    elif has["water"] and is_water[water].mean() < 0.02 and _holds_water(labels, is_water):
        cause = "water is dry, while another class is all water"
    elif (
        has["forest"] and has["artificial"] and _exceeds(ndvi[forest], ndvi[artificial]) < _REVERSED
    ):
        cause = "forest is less green than its artificial surfaces"
    else:
        return
    raise LandSiftError(
        f'Read as "{legend.name}", the map\'s {cause}; {_REMEDY}, and check the band roles.'
    )


def check_band_order(image: Raster, spectra: Spectra) -> None:
    """On any land, the visible bands go together, and near infrared goes its own way."""
    if not image.roles_guessed:
        return
    pixels = pixels_at(spectra.values, sample_positions(spectra.valid, _PIXELS))
    ranks = np.asarray(np.corrcoef(pixels.argsort(axis=1).argsort(axis=1)))
    blue, green, red, nir, swir1, swir2 = range(6)
    closer_than = (
        ((blue, green), (blue, nir)),
        ((blue, green), (blue, swir1)),
        ((blue, red), (blue, nir)),
        ((green, red), (red, nir)),
        ((red, swir2), (nir, swir2)),
        ((swir1, swir2), (nir, swir2)),
        ((nir, swir1), (nir, swir2)),
    )
    if any(ranks[close] < ranks[far] - 0.2 for close, far in closer_than):
        raise LandSiftError(
            f'The six unnamed bands of "{image.name}" do not look like {", ".join(ROLES)}; '
            "give their roles in order."
        )


def _exceeds(first: Planes, second: Planes) -> float:
    """Return how often a value of `first` is larger than one of `second`."""
    ordered = np.sort(second)
    ranks = np.searchsorted(ordered, first, "left") + np.searchsorted(ordered, first, "right")
    return float(ranks.mean() / (2 * len(second)))


def _holds_water(labels: np.ndarray, is_water: np.ndarray) -> bool:
    counts = np.bincount(labels)
    return bool((np.bincount(labels, is_water) > 0.75 * counts)[counts >= _MIN_PIXELS].any())
