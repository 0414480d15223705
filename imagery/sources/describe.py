"""Describe an input for what a job wants of it: its spectra, or the bands of an encoder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import LandSiftError
from ...options.encoder import RGB
from ...options.inputs import ImageInput, RasterInput
from ..raster import Band, Raster, Stretch, overlap
from ..sensors import ROLES
from ..validity import convention_named
from .files import describe_band, describe_files
from .products import is_product, product_of, read_product

# Of bands without roles all are read at once, 1 MB each per block; more is a hyperspectral cube.
_MAX_BANDS = 64


def describe_image(image: ImageInput) -> Raster:
    """Return the bands of `ROLES` in that order, or all bands where no role is known."""
    if not (files := image.files):
        raise LandSiftError("There is no image; choose a stack, band files or a product.")
    product = read_product(files[0].path) if is_product(files[0].path) else None
    raster = (
        product or (not image.roles and product_of(files)) or describe_files(files, image.roles)
    )
    if len(raster.bands) > _MAX_BANDS and not image.roles:
        raise LandSiftError(
            f'"{raster.name}" has over {_MAX_BANDS} bands; give the roles of those to use.'
        )
    if raster.roles_guessed and "" in raster.roles:
        # A guess is no reason to leave bands out.
        unknown = (replace(b, role="") if b.role in ROLES else b for b in raster.bands)
        raster = replace(raster, bands=tuple(unknown), roles_guessed=False)
    if raster.roles_guessed:
        note = f"{raster.name}: taking its six unnamed bands as {', '.join(ROLES)}"
        raster = replace(raster, notes=(*raster.notes, note))
    bands = _with_roles(raster, ROLES) or [band for band in raster.bands if not band.role]
    if not bands:
        raise LandSiftError(f'"{raster.name}" has no spectral band left; check the roles.')
    return _masked(replace(raster, bands=tuple(bands), grid=Raster.of(bands).grid), image.mask)


def require_roles(raster: Raster) -> None:
    if not all(raster.roles):
        raise LandSiftError(
            f'"{raster.name}" does not say what its {len(raster.bands)} bands are; give their '
            f'roles in order, such as "{",".join(ROLES)}", with "-" for a band to leave out.'
        )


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
    if is_product(file.path):
        raise LandSiftError(
            f'"{file.path}" is a product or a folder; make it one raster with Prepare image.'
        )
    every = _masked(describe_files([file]), mask)
    raster = _selected(every, file.bands or _numbers_for(every, roles), roles)
    for model in filter(raster.is_alike, models):
        if not file.bands or file.bands == model.numbers:
            raster = _selected(every, model.numbers, roles)
            stretch = raster.stretch or (model.stretch if raster.grid.is_chip else None)
            return replace(raster, stretch=stretch, bands_chosen=model.bands_chosen)
    return replace(raster, bands_chosen=bool(file.bands))


def _numbers_for(raster: Raster, roles: Sequence[str]) -> Sequence[int]:
    """Prefer what the bands are known to be, to how the file asks to be shown, to a guess."""
    known = [band.number for band in _with_roles(raster, roles)]
    if roles != RGB:
        if missing := [role for role in roles if role not in raster.roles]:
            raise LandSiftError(
                f'"{raster.name}" has no band known as {", ".join(missing)}, which the encoder '
                "needs; name its bands with Prepare image, or choose another encoder."
            )
        return known
    if len(raster.bands) < len(RGB):
        return [1]
    colours = [band.colour for band in raster.bands]
    shown = [colours.index(colour) + 1 for colour in RGB if colour in colours]
    choices = (shown, known) if raster.roles_guessed else (known, shown)
    return next((numbers for numbers in choices if len(numbers) == len(RGB)), [1, 2, 3])


def _selected(raster: Raster, numbers: Sequence[int], roles: Sequence[str]) -> Raster:
    if missing := [number for number in numbers if not 0 < number <= len(raster.bands)]:
        raise LandSiftError(
            f'"{raster.path}" has no band {missing[0]}; choose from 1 to {len(raster.bands)}.'
        )
    bands = tuple(raster.bands[number - 1] for number in numbers)
    if roles == RGB:
        is_photo = bands[0].dtype == "uint8" and any(b.colour == "red" for b in raster.bands)
        return replace(raster, bands=bands, is_picture=is_photo or bands[0].colour == "palette")
    if len(bands) != len(roles):
        raise LandSiftError(f"The encoder takes {', '.join(roles)}; leave the bands empty.")
    low, high = (tuple((end - band.offset) / band.scale for band in bands) for end in (0, 1))
    return replace(raster, bands=bands, stretch=Stretch(low, high, is_8_bit=False))


def _with_roles(raster: Raster, roles: Sequence[str]) -> list[Band]:
    known = {band.role: band for band in reversed(raster.bands)}
    return [known[role] for role in roles if role in known]


def _masked(raster: Raster, mask: RasterInput | None) -> Raster:
    if not mask:
        return raster
    band = describe_band(mask, convention_named(Path(mask.path).stem) or "mask")
    overlap(raster, band)  # It may cover a part, but not nothing.
    return replace(raster, masks=(*raster.masks, band))
