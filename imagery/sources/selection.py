"""Select the bands that an encoder wants."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...errors import LandSiftError
from ...options.encoder import RGB
from ...options.inputs import RasterInput
from ..datasets import expand_folders
from ..raster import Raster, Stretch
from ..sensors import RADAR, Label, recognise
from ..validity import convention_named
from .containers import has_files, rasters_in
from .describe import describe_source, masked
from .products import find_product


def separate_images(inputs: Iterable[RasterInput | str]) -> list[RasterInput]:
    """Replace each folder, and each archive that is not one product, by its images."""
    images = []
    for file in expand_folders(inputs):
        members = rasters_in(file) if has_files(file.path) and not find_product(file.path) else []
        labels = [
            Label("", member.path.rpartition("/")[2].rpartition(".")[0], True) for member in members
        ]
        is_one_scene = any(convention_named(*label.texts) for label in labels) or (
            members and len(set(recognise(labels)[0])) > 1 and any(recognise(labels)[0])
        )
        images += members if members and not is_one_scene else [file]
    return images


def describe_for_encoder(
    file: RasterInput,
    roles: Sequence[str] = RGB,
    mask: RasterInput | None = None,
    models: Iterable[Raster] = (),
) -> Raster:
    """Return the bands of an encoder's `roles`, or those that the user chose.

    Colours are left for `fit_stretches` to stretch; other bands become reflectance. A raster takes
    the bands of the first of `models` that is of its kind. A chip, which says too little of its own
    contrast, takes the stretch as well.
    """
    every = masked(describe_source(file), mask)
    if file.bands and len(_image_files(every)) > 1:
        raise LandSiftError(
            f'The bands of "{file.path}" are in several files, so numbers are ambiguous; '
            "leave the bands empty, or make it one raster with Prepare image."
        )
    raster = select_bands(every, file.bands or _numbers_for(every, roles), roles)
    for model in filter(raster.is_alike, models):
        if file.bands in (None, model.numbers) and bool(model.container) == bool(every.container):
            raster = select_bands(every, model.numbers, roles)
            stretch = raster.stretch or (model.stretch if raster.grid.is_chip else None)
            return replace(raster, stretch=stretch, bands_chosen=model.bands_chosen)
    return replace(raster, bands_chosen=bool(file.bands))


def select_bands(raster: Raster, numbers: Sequence[int], roles: Sequence[str]) -> Raster:
    if missing := [number for number in numbers if not 0 < number <= len(raster.bands)]:
        raise LandSiftError(
            f'"{raster.path}" has no band {missing[0]}; choose from 1 to {len(raster.bands)}.'
        )
    bands = tuple(raster.bands[number - 1] for number in numbers)
    selected = replace(raster, bands=bands, grid=Raster.of(bands).grid, places=tuple(numbers))
    if roles == RGB:
        is_photo = bands[0].dtype == "uint8" and any(b.colour == "red" for b in raster.bands)
        return replace(selected, is_picture=is_photo or bands[0].colour == "palette")
    if len(bands) != len(roles):
        raise LandSiftError(f"The encoder takes {', '.join(roles)}; leave the bands empty.")
    low, high = (tuple((end - band.offset) / band.scale for band in bands) for end in (0, 1))
    return replace(selected, stretch=Stretch(low, high, is_8_bit=False))


def _numbers_for(raster: Raster, roles: Sequence[str]) -> Sequence[int]:
    """Prefer what the bands are known to be, to how the file asks to be shown, to a guess."""
    known = [raster.roles.index(role) + 1 for role in roles if role in raster.roles]
    if roles != RGB:
        # Only six unnamed bands have one usual order throughout.
        sure = () if raster.roles_guessed and "" in raster.roles else raster.roles
        if missing := [role for role in roles if role not in sure]:
            raise LandSiftError(
                f'"{raster.name}" has no band known as {", ".join(missing)}, which the encoder '
                "needs; name its bands with Prepare image, or choose another encoder."
            )
        return known
    radar = [raster.roles.index(role) + 1 for role in RADAR if role in raster.roles]
    if len(_image_files(raster)) > 1 and not radar and (len(known) < 3 or _repeats(raster, "red")):
        raise LandSiftError(
            f'"{raster.path}" holds several rasters that are not the colours of one image; '
            "choose one of them, or make one raster with Prepare image."
        )
    colours = [band.colour for band in raster.bands]
    shown = [colours.index(colour) + 1 for colour in RGB if colour in colours]
    for numbers in (shown, known) if raster.roles_guessed else (known, shown):
        if len(numbers) == len(RGB):
            return numbers
    return radar[:1] or ([1, 2, 3] if len(raster.bands) >= len(RGB) else [1])


def _image_files(raster: Raster) -> set[str]:
    return {band.path for band in raster.bands} - {m.path for m in raster.masks if m.number == 1}


def _repeats(raster: Raster, role: str) -> bool:
    grids = [band.grid.pixel_area() for band in raster.bands if band.role == role]
    return len(grids) > 1 and max(grids) < 1.5 * min(grids)
