"""Choose the bands that an encoder sees as red, green and blue."""

from __future__ import annotations

import re

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..errors import LandSiftError

_COLOURS = ("red", "green", "blue")
_SENTINEL2_NAMES = ("b4", "b3", "b2")
# Unnamed stacks by band count: Landsat's six reflective bands, and Sentinel-2 L2A and L1C.
_STACKS = {6: (3, 2, 1), 12: (4, 3, 2), 13: (4, 3, 2)}


def choose_bands(dataset: DatasetReader, chosen: tuple[int, ...] | None) -> tuple[int, ...]:
    """Return the user's choice, else true colour as far as the file tells, else the first bands."""
    if dataset.count == 0:
        example = f", such as {dataset.subdatasets[0]}" if dataset.subdatasets else ""
        raise LandSiftError(f'"{dataset.name}" holds several rasters; choose one of them{example}.')
    if chosen:
        if missing := [band for band in chosen if band not in dataset.indexes]:
            raise LandSiftError(
                f'"{dataset.name}" has no band {missing[0]}; choose from 1 to {dataset.count}.'
            )
        return chosen
    if dataset.count < 3:
        return (1,)
    names = [re.sub(r"^b0", "b", (name or "").strip().lower()) for name in dataset.descriptions]
    return (
        _find(_COLOURS, names)
        # Landsat numbers its bands alike but differently by mission; it has no B8A or B12.
        or ({"b8a", "b12"} & set(names) and _find(_SENTINEL2_NAMES, names))
        or _find(_COLOURS, [role.name for role in dataset.colorinterp])
        or _STACKS.get(dataset.count, (1, 2, 3))
    )


def is_ready_to_show(dataset: DatasetReader, bands: tuple[int, ...]) -> bool:
    """Tell whether the values are display colours already, which no stretch should touch."""
    roles = dataset.colorinterp
    is_photo = dataset.dtypes[bands[0] - 1] == "uint8" and ColorInterp.red in roles
    return is_photo or roles[bands[0] - 1] == ColorInterp.palette


def _find(wanted: tuple[str, ...], names: list[str]) -> tuple[int, ...]:
    return tuple(names.index(name) + 1 for name in wanted) if set(wanted) <= set(names) else ()
