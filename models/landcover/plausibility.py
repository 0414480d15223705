"""Stop when the data plainly contradicts the legend or the assumed band order.

Only ranks and signs are compared, so reflectance and digital numbers are judged alike.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...imagery.raster import Raster
from ...imagery.reader import Spectra
from ...imagery.sensors import ROLES
from .block import Planes, Sample, pixels_at, sample_positions
from .indices import Indices
from .legend import Legend, published_legends

# A map may have a few codes of its own, such as one for roads.
_MAX_UNLISTED_SHARE = 0.2
# A hundred pixels give a share to within a tenth; more than the second add only time.
_MIN_PIXELS, _PIXELS = 100, 50_000
# On any ground and in any season, the first type mostly has less of the feature than the second.
_EXPECTED = (
    *(("water", "nir", other) for other in ("artificial", "cultivated", "forest", "grass")),
    *(("artificial", "ndvi", other) for other in ("cultivated", "forest", "grass", "wetland")),
    *(("forest", "red", other) for other in ("artificial", "cultivated", "grass")),
    *((other, "ndvi", "forest") for other in ("water", "wetland")),
    *(("water", "ndvi", other) for other in ("cultivated", "grass")),
    ("wetland", "red", "artificial"),
    ("water", "nir", "darkest dry class"),
    ("water", "swir1", "darkest dry class"),
    *(("wetland", "swir1", other) for other in ("artificial", "cultivated", "grass")),
)
# Wrong labels push a comparison towards one half; only a wrong legend turns it round.
_REVERSED = 0.35
# How much better another legend must fit. On Raleigh the right one leads by about 0.3.
_LEAD = 0.1
# Of rank correlations; chosen so that none of the right stacks in docs/benchmarks.md is refused.
_MARGIN, _BLUE_GREEN = 0.2, 0.3
_REMEDY = "choose the legend that the map was made with"


def check_codes(pixel_counts: Mapping[int, int], legend: Legend) -> None:
    unlisted = [code for code in pixel_counts if code not in legend.entries]
    share = sum(pixel_counts[code] for code in unlisted) / sum(pixel_counts.values())
    if legend.entries and not legend.is_own and share > _MAX_UNLISTED_SHARE:
        raise LandSiftError(
            f"{share:.0%} of the map has codes ({', '.join(map(str, unlisted[:8]))}) that the "
            f'legend "{legend.name}" lacks; {_REMEDY}, your own table, or "none".'
        )


def check_spectra(sample: Sample, name: str, indices: Indices, legend: Legend) -> None:
    """Catch the right codes for the wrong classes, as between WorldCover and GlobeLand30.

    Odd ground alone, such as a dry lake or a burnt forest, is no reason to stop: another legend
    must explain the same codes much better, or else the towns must be the only water.
    """
    spectra, codes = sample.block.images[name], sample.block.maps["map"]
    if "ndvi" not in indices.names:
        return
    places = sample_positions(sample.inside & spectra.valid & (codes >= 0), 4 * _PIXELS)
    pixels, labels = pixels_at(spectra.values, places), codes.ravel()[places]
    features = dict(zip(indices.roles, pixels, strict=True))
    features |= {
        index: indices.compute(index, pixels) for index in {"ndvi", "mndwi"} & {*indices.names}
    }
    found, worst = np.unique(labels).tolist(), _agreements(features, labels, legend)
    if min(worst.values(), default=1) < _REVERSED:
        for other in published_legends().values():
            fits = list(_agreements(features, labels, other).values())
            is_better = fits and np.mean(fits) > np.mean([*worst.values()]) + _LEAD
            if is_better and min(fits) > _REVERSED and set(found) <= set(other.entries):
                low, feature, high = min(worst, key=worst.__getitem__)
                raise LandSiftError(
                    f'Read as "{legend.name}", the map\'s {low} has more {feature} than its '
                    f'{high}, while "{other.name}" fits; {_REMEDY}, and check the band roles.'
                )
    if _towns_are_water(features, labels, legend):
        raise LandSiftError(
            f'Read as "{legend.name}", the map\'s artificial surfaces look like water; {_REMEDY}, '
            "and check the band roles."
        )


def check_band_order(image: Raster, spectra: Spectra) -> None:
    """On land the visible bands go together, and near infrared goes its own way.

    Over water and snow they do not, so only ground that is bright in SWIR1 is judged.
    """
    if not image.roles_guessed:
        return
    blue, green, red, nir, swir1, swir2 = range(6)
    pixels = pixels_at(spectra.values, sample_positions(spectra.valid, _PIXELS))
    low, high = np.percentile(pixels[swir1], (1, 99))
    land = pixels[:, pixels[swir1] > low + (high - low) / 4]
    if land.shape[1] < _MIN_PIXELS:
        return
    usual = np.median(land, axis=1)
    # There is no land: as for water and snow, the spectrum falls from the visible to the infrared.
    if (usual[:-1] > 0.75 * usual[1:]).all() and usual[swir1] < min(usual[blue], usual[green]):
        return
    ranks = np.asarray(np.corrcoef(land.argsort(axis=1).argsort(axis=1)))
    closer_than = (
        ((blue, green), (blue, nir)),
        ((blue, green), (blue, swir1)),
        ((blue, red), (blue, nir)),
        ((green, red), (red, nir)),
        ((red, swir2), (nir, swir2)),
        ((swir1, swir2), (nir, swir2)),
        ((nir, swir1), (nir, swir2)),
    )
    is_odd = any(ranks[close] < ranks[far] - _MARGIN for close, far in closer_than)
    if is_odd or ranks[blue, green] < _BLUE_GREEN:
        raise LandSiftError(
            f'The six unnamed bands of "{image.name}" do not look like {", ".join(ROLES)}; '
            "give their roles in order."
        )


def _agreements(
    features: Mapping[str, Planes], labels: NDArray[np.int32], legend: Legend
) -> dict[tuple[str, str, str], float]:
    """Return how often each of `_EXPECTED` holds between two pixels, as far as the map can tell."""
    members, classes = _members(labels, legend), np.flatnonzero(np.bincount(labels) >= _MIN_PIXELS)
    if dry := [
        code for code in classes.tolist() if legend.type_of(code) not in ("water", "wetland")
    ]:
        darkest = min(dry, key=lambda code: float(np.median(features["nir"][labels == code])))
        members["darkest dry class"] = labels == darkest
    return {
        (low, name, high): _exceeds(features[name][members[high]], features[name][members[low]])
        for low, name, high in _EXPECTED
        if name in features and low in members and high in members
    }


def _towns_are_water(
    features: Mapping[str, Planes], labels: NDArray[np.int32], legend: Legend
) -> bool:
    """A flooded town is as wet as the map's water, and one in snow or sand is not the darkest."""
    members, infrared = _members(labels, legend), features.get("swir1", features["nir"])
    if (town := members.get("artificial")) is None or town.all():
        return False
    wetness = features.get("mndwi", -features["ndvi"])
    is_wet = np.median(wetness[town]) > 0 and np.median(features["ndvi"][town]) < 0
    return bool(is_wet and _exceeds(infrared[town], infrared[members.get("water", ~town)]) < 0.15)


def _members(labels: NDArray[np.int32], legend: Legend) -> dict[str, NDArray[np.bool_]]:
    """Return the pixels of each type that has enough of them."""
    kinds = {entry.type for entry in legend.entries.values()}
    codes = {kind: [c for c in legend.entries if legend.type_of(c) == kind] for kind in kinds}
    members = {kind: np.isin(labels, own) for kind, own in codes.items()}
    return {kind: member for kind, member in members.items() if member.sum() >= _MIN_PIXELS}


def _exceeds(first: Planes, second: Planes) -> float:
    """Return how often a value of `first` is larger than one of `second`."""
    ordered, values = np.sort(second), np.sort(first)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return float(ranks.mean() / (2 * len(second)))
