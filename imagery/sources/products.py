"""The bands, scaling and cloud mask of a Landsat or Sentinel-2 product, from its metadata."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..datasets import absolute, container_of, is_image
from ..raster import Band, Raster
from ..sensors import MSI, OLI, ROLES, SENTINEL2_ORDER, TM, Sensor
from ..xml_tree import elements
from .containers import files_in, has_files, read_text
from .headers import describe_band

_METADATA = re.compile(r".*_MTL\.(txt|xml|json)|MTD_MSIL(1C|2A)\.xml", re.IGNORECASE)


def is_metadata(path: str) -> bool:
    return bool(_METADATA.fullmatch(os.path.basename(path)))


def find_product(path: str) -> str | None:
    """Return the metadata file that a path is, or that a folder or an archive holds."""
    names = files_in(path) if has_files(path) else [absolute(path)]
    products = {os.path.splitext(name)[0]: name for name in names if is_metadata(name)}
    if len(products) > 1:
        raise LandSiftError(
            f'"{path}" holds {len(products)} products; choose the MTL or MTD_MSIL file of one.'
        )
    return next(iter(products.values()), None)


def images_of(metadata: str) -> list[str]:
    """List the files that may be a product's bands. A .SAFE keeps them in subfolders."""
    return [*filter(is_image, files_in(os.path.dirname(metadata), _is_sentinel2(metadata)))]


def _is_sentinel2(metadata: str) -> bool:
    return os.path.basename(metadata).upper().startswith("MTD")


def read_product(metadata: str) -> Raster:
    text, images = read_text(metadata), images_of(metadata)
    try:
        return (_sentinel2 if _is_sentinel2(metadata) else _landsat)(
            PurePath(metadata), text, images
        )
    except (KeyError, ValueError) as error:
        raise LandSiftError(
            f'"{metadata}" lacks {error}; download the metadata of the product again.'
        ) from error


def product_of(band_files: Sequence[RasterInput]) -> Raster | None:
    """Describe band files by the metadata that they all came with, if it is still there."""
    given = {absolute(file.path): file for file in band_files}
    for metadata in _metadata_near(next(iter(given))):
        text = read_text(metadata)
        if all(PurePath(path).stem in text for path in given):
            product = read_product(metadata)
            bands = [
                replace(describe_band(given[b.path], b.role), scale=b.scale, offset=b.offset)
                for b in product.bands
                if b.path in given
            ]
            unused = [PurePath(path).name for path in given if path not in product.paths]
            notes = [f"no job uses {', '.join(unused)}"] if unused else []
            return replace(product, bands=tuple(bands)).noting(*notes) if bands else None
    return None


def _metadata_near(band_file: str) -> list[str]:
    if band_file.startswith("/vsi") and has_files(archive := container_of(band_file)):
        return [*filter(is_metadata, files_in(archive))]
    folders = Path(band_file).parents[:5]  # A .SAFE keeps its bands four folders down.
    found = (str(file) for folder in folders for file in sorted(folder.glob("*MT[LD]*.*")))
    return [*filter(is_metadata, found)]


def _landsat_values(file: PurePath, text: str) -> dict[str, str]:
    """Level 2 repeats its keys for Level 1 further down, so the first value counts."""
    pairs: list[tuple[str, str]] = []
    if file.suffix.lower() == ".xml":
        pairs = [(element.tag, element.text or "") for element in elements(text)]
    elif file.suffix.lower() == ".json":
        json.loads(text, object_pairs_hook=pairs.extend)
    else:
        pairs = re.findall(r'(\w+) = "?([^"\r\n]*)', text)
    return dict(reversed(pairs))


def _landsat(file: PurePath, text: str, images: Sequence[str]) -> Raster:
    values = _landsat_values(file, text)
    instrument, is_surface = values["SENSOR_ID"], values.get("PROCESSING_LEVEL", "")[:2] == "L2"
    if not instrument.startswith(("OLI", "TM", "ETM")):
        raise LandSiftError(f'"{file}" is from {instrument}; give its band files and their roles.')
    family, numbers = ("oli", OLI) if instrument.startswith("OLI") else ("tm", TM)
    sensor = f"{family}-{'surface' if is_surface else 'toa'}"
    sun = 1 if is_surface else math.sin(math.radians(float(values["SUN_ELEVATION"])))
    present, bands = {PurePath(path).name.lower(): path for path in images}, []
    for number, role in zip(numbers.split(), ROLES, strict=True):
        if path := present.get(values[f"FILE_NAME_BAND_{number}"].lower()):
            # The oldest products give no reflectance, and stay digital numbers.
            scale = float(values.get(f"REFLECTANCE_MULT_BAND_{number}", sun)) / sun
            offset = float(values.get(f"REFLECTANCE_ADD_BAND_{number}", 0)) / sun
            bands.append(replace(_band(path, role), scale=scale, offset=offset))
    bqa = values.get("FILE_NAME_BAND_QUALITY")  # Before Collection 2.
    quality = present.get((bqa or values.get("FILE_NAME_QUALITY_L1_PIXEL", "")).lower())
    masks = [_band(quality, "bqa" if bqa else "qa_pixel")] if quality else []
    return _product(file, bands, masks, sensor)


def _sentinel2(file: PurePath, text: str, images: Sequence[str]) -> Raster:
    metadata = elements(text)
    values = {element.tag.removeprefix("BOA_"): element.text or "" for element in metadata}
    divisor = float(values["QUANTIFICATION_VALUE"])
    offsets = {
        e.get("band_id"): float(e.text or 0) for e in metadata if e.tag.endswith("_ADD_OFFSET")
    }
    listed = {
        PurePath(e.text or "").name.lower() for e in metadata if e.tag.startswith("IMAGE_FILE")
    }
    files: dict[str, str] = {}
    for path in sorted(images, key=os.path.basename):  # The finest resolution sorts first.
        if (stem := PurePath(path).stem.lower()) in listed:
            for word in stem.split("_"):
                files.setdefault(re.sub("^b0?", "", word), path)
    numbers, bands = [number for number in SENTINEL2_ORDER if number in files], []
    for number, role in zip(numbers, Sensor("", MSI).roles(numbers), strict=True):
        if role:
            offset = offsets.get(str(SENTINEL2_ORDER.index(number)), 0) / divisor
            bands.append(replace(_band(files[number], role), scale=1 / divisor, offset=offset))
    masks = [_band(files["scl"], "scl")] if "scl" in files else []
    for path in images:  # Level 1C has no scene classes, but this mask since baseline 04.00.
        if not masks and PurePath(path).stem.startswith("MSK_CLASSI"):
            masks = [replace(_band(path, "msk_classi"), number=number) for number in (1, 2)]
    return _product(file, bands, masks, "sentinel2")


def _band(path: str, role: str) -> Band:
    return describe_band(RasterInput(path), role)


def _product(file: PurePath, bands: list[Band], masks: list[Band], sensor: str) -> Raster:
    if not bands:
        raise LandSiftError(f'No band file of "{file}" lies with it; unpack the whole product.')
    raster = Raster.of(bands, file.name)
    notes = [f"{role} has no file" for role in ROLES if role not in raster.roles]
    notes += [] if masks else ["it has no cloud mask"]
    return replace(raster, masks=tuple(masks), sensor=sensor).noting(*notes)
