"""Work out which band of an image is which, from the user, the metadata or the names."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import LandSiftError
from ..options.inputs import ImageInput, RasterInput
from .files import open_raster
from .products import is_product, product_of, read_product
from .spectra import OBSCURED, OLI_BANDS, ROLES, SENTINEL2_BANDS, TM_BANDS, Band, Image

SENSOR_TAG = "LANDSIFT_SENSOR"
_LEFT_OUT = ("-", "skip")
_SYNONYMS = {"nir08": "nir", "nearinfrared": "nir", "swir16": "swir1", "swir22": "swir2"}
_CENTRES_NM = dict(zip(ROLES, (485, 560, 660, 840, 1620, 2200), strict=True))
_LANDSAT_SURFACE_FILE = re.compile(r"L[CEOT]0\d_L2S[PR]_.*_SR_B\d")
MAX_BANDS = 64


def describe_image(image: ImageInput) -> Image:
    """Bands whose roles stay unknown are all kept, for the jobs that need no roles."""
    if not image.files:
        raise LandSiftError("There is no image; choose a stack, band files or a product.")
    found = None if image.roles else _from_product(image.files)
    found = found or _from_files(image.files, image.roles)
    return replace(found, masks=(*found.masks, mask_band(image.mask))) if image.mask else found


def mask_band(mask: RasterInput) -> Band:
    return Band(mask, 1, _mask_kind(Path(mask.path).stem) or "mask")


def require_roles(image: Image) -> None:
    if not all(image.roles):
        raise LandSiftError(
            f'"{image.name}" does not say what its {len(image.bands)} bands are; give their '
            f'roles in order, such as "{",".join(ROLES)}", with "-" for a band to leave out.'
        )


def _from_product(files: tuple[RasterInput, ...]) -> Image | None:
    if is_product(files[0].path):
        return read_product(files[0].path)
    product = product_of(files[0].path)
    given = {Path(file.path).absolute() for file in files}
    bands = [b for b in product.bands if Path(b.raster.path).absolute() in given] if product else []
    return replace(product, bands=tuple(bands)) if product and bands else None


def _from_files(files: tuple[RasterInput, ...], given: tuple[str, ...]) -> Image:
    name = Path(files[0].path).name
    bands, labels, wavelengths, sensor = _inventory(files)
    if len(bands) > MAX_BANDS and not given:
        raise LandSiftError(f'"{name}" has over {MAX_BANDS} bands; give the roles of those to use.')
    notes, is_guessed = [], False
    if given:
        roles = _checked(given, len(bands), name)
    else:
        roles = _by_name(labels) or _by_wavelength(wavelengths) or _by_number(labels)
        roles = [role or _mask_kind(label) for role, label in zip(roles, labels, strict=True)]
        if len(bands) > len(ROLES) and not roles[-1] and _holds_fmask(bands[-1]):
            roles[-1] = "fmask"
            notes.append(f"{name}: the last band holds Fmask codes, and masks the clouds")
        if roles.count("") == len(ROLES) and not set(roles) & set(ROLES):
            order, is_guessed = iter(ROLES), True
            roles = [role or next(order) for role in roles]
            notes.append(f"{name}: taking its six unnamed bands as {', '.join(ROLES)}")
    bands = [replace(band, role=role) for band, role in zip(bands, roles, strict=True)]
    known = {band.role: band for band in reversed(bands)}
    spectral = [known[role] for role in ROLES if role in known] or [b for b in bands if not b.role]
    if not spectral:
        raise LandSiftError(f'"{name}" has no spectral band left; check the roles.')
    masks = tuple(band for band in bands if band.role in OBSCURED)
    return Image(name, tuple(spectral), masks, sensor, tuple(notes), is_guessed)


def _inventory(files: tuple[RasterInput, ...]) -> tuple[list[Band], list[str], list[float], str]:
    """Return every band with its name and wavelength in nm (or 0), and the sensor if tagged."""
    bands, labels, wavelengths, sensor = [], [], [], ""
    for file in files:
        with open_raster(file.path) as dataset:
            sensor, stem = dataset.tags().get(SENSOR_TAG, sensor), Path(file.path).stem
            for index, scale, offset, description in zip(
                dataset.indexes, dataset.scales, dataset.offsets, dataset.descriptions, strict=True
            ):
                # Collection 2 states these only in its MTL file, but they never vary.
                scaling = (2.75e-5, -0.2) if _LANDSAT_SURFACE_FILE.match(stem) else (scale, offset)
                bands.append(Band(file, index, "", *scaling))
                labels.append(stem if dataset.count == 1 else description or "")
                wavelength = float(dataset.tags(index).get("wavelength", 0))
                wavelengths.append(wavelength * 1000 if wavelength < 100 else wavelength)
    return bands, labels, wavelengths, sensor


def _checked(given: tuple[str, ...], count: int, name: str) -> list[str]:
    roles = [_SYNONYMS.get(_plain(word), word.strip().lower()) for word in given]
    for role in roles:
        if role not in (*ROLES, *OBSCURED, *_LEFT_OUT):
            raise LandSiftError(
                f'"{role}" is not a band role; use {", ".join((*ROLES, *OBSCURED))} or "-".'
            )
        if role in ROLES and roles.count(role) > 1:
            raise LandSiftError(f'The role "{role}" is given twice; give it to one band.')
    if len(roles) > count:
        raise LandSiftError(f'"{name}" has {count} bands, not {len(roles)}; give one role each.')
    return roles + ["-"] * (count - len(roles))


def _by_name(labels: list[str]) -> list[str]:
    def role(label: str) -> str:
        words = (_plain(label), _plain(re.split(r"[_. -]", label)[-1]))
        named = (_SYNONYMS.get(word, word) for word in words)
        return next((word for word in named if word in ROLES), "")

    roles = [role(label) for label in labels]
    return roles if any(roles) else []


def _by_wavelength(wavelengths: list[float]) -> list[str]:
    roles = [""] * len(wavelengths)
    for role, centre in _CENTRES_NM.items():
        gaps = np.abs(np.array(wavelengths) / centre - 1)
        if gaps.min() < 0.07:
            roles[gaps.argmin()] = role
    return roles if any(roles) else []


def _by_number(labels: list[str]) -> list[str]:
    """Band numbers tell the roles only once something else tells the sensor."""
    found = [re.search(r"(?:^|[_ (])b(?:and)?[_ ]?0?(\d+a?)\b", text.lower()) for text in labels]
    numbers, text = [match[1] if match else "" for match in found], " ".join(labels).upper()
    table: dict[str, str] = {}
    if "8a" in numbers or re.search(r"T\d\d[A-Z]{3}_\d{8}T", text):
        table = SENTINEL2_BANDS
    elif re.search(r"\bL[CO]0?[89]|SR_B6", text):
        table = OLI_BANDS
    elif re.search(r"\bL[ET]0?[457]", text) or numbers[:6] == list(TM_BANDS):
        table = TM_BANDS
    elif {"11", "12"} <= set(numbers) and numbers[:3] == ["2", "3", "4"]:
        table = SENTINEL2_BANDS
    return [table.get(number, "") for number in numbers]


def _mask_kind(label: str) -> str:
    kinds = re.findall(r"(?<![a-z])(qa_pixel|bqa|scl|fmask)(?![a-z])", label.lower())
    return kinds[0] if kinds else ""


def _holds_fmask(band: Band) -> bool:
    with open_raster(band.raster.path) as dataset:
        shape = (min(dataset.height, 64), min(dataset.width, 256))
        codes = dataset.read(band.index, out_shape=shape, masked=True).compressed()
    return bool(np.isin(codes, (0, 1, 2, 3, 4, 255)).all())


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
