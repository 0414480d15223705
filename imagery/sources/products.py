"""The bands, scaling and cloud mask of a Landsat or Sentinel-2 product, from its metadata."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..datasets import absolute
from ..raster import Band, Raster
from ..sensors import BY_NAME, ROLES, SENTINEL2_ORDER
from ..xml_tree import elements
from .files import describe_band

_METADATA = re.compile(r".*_MTL\.(txt|xml|json)|MTD_MSIL(1C|2A)\.xml", re.IGNORECASE)


def is_product(path: str) -> bool:
    return os.path.isdir(path) or bool(_METADATA.fullmatch(Path(path).name))


def read_product(path: str) -> Raster:
    """Describe the product of a metadata file, or of the folder that holds one."""
    file = _metadata_in(Path(path)) if Path(path).is_dir() else Path(path)
    try:
        text = file.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise LandSiftError(f'"{file}" cannot be read ({error.strerror}); check it.') from error
    try:
        return (_sentinel2 if file.name.upper().startswith("MTD") else _landsat)(file, text)
    except (KeyError, ValueError) as error:
        raise LandSiftError(
            f'"{file}" lacks {error}; download the metadata of the product again.'
        ) from error


def product_of(band_files: Sequence[RasterInput]) -> Raster | None:
    """Describe band files by the metadata that they came with, if it is still there."""
    path, given = Path(band_files[0].path).absolute(), {absolute(f.path) for f in band_files}
    for folder in path.parents[:5]:  # A .SAFE keeps its bands four folders down.
        for file in sorted(folder.glob("*MT[LD]*.*")):
            is_own = path.name.startswith(file.name.rpartition("_")[0]) or "MTD" in file.name
            if (
                _METADATA.fullmatch(file.name)
                and is_own
                and path.stem.encode() in file.read_bytes()
            ):
                product = read_product(str(file))
                bands = tuple(band for band in product.bands if band.path in given)
                return replace(product, bands=bands) if bands else None
    return None


def _metadata_in(folder: Path) -> Path:
    files = {f.stem: f for f in sorted(folder.iterdir()) if _METADATA.fullmatch(f.name)}
    if len(files) != 1:
        raise LandSiftError(
            f'"{folder}" holds {len(files)} products; choose the MTL or MTD_MSIL file of one.'
        )
    return files.popitem()[1]


def _landsat_values(file: Path, text: str) -> dict[str, str]:
    """Level 2 repeats its keys for Level 1 further down, so the first value counts."""
    pairs: list[tuple[str, str]] = []
    if file.suffix.lower() == ".xml":
        pairs = [(element.tag, element.text or "") for element in elements(text)]
    elif file.suffix.lower() == ".json":
        json.loads(text, object_pairs_hook=pairs.extend)
    else:
        pairs = re.findall(r'(\w+) = "?([^"\r\n]*)', text)
    return dict(reversed(pairs))


def _landsat(file: Path, text: str) -> Raster:
    values = _landsat_values(file, text)
    instrument, is_surface = values["SENSOR_ID"], values.get("PROCESSING_LEVEL", "")[:2] == "L2"
    if not instrument.startswith(("OLI", "TM", "ETM")):
        raise LandSiftError(f'"{file}" is from {instrument}; give its band files and their roles.')
    sensor = ("oli" if instrument.startswith("OLI") else "tm") + ("-toa", "-surface")[is_surface]
    sun = 1 if is_surface else math.sin(math.radians(float(values["SUN_ELEVATION"])))
    present, bands = {path.name.lower(): path for path in file.parent.iterdir()}, []
    for number, role in zip(BY_NAME[sensor].bands.split(), ROLES, strict=True):
        if path := present.get(values[f"FILE_NAME_BAND_{number}"].lower()):
            # The oldest products give no reflectance, and stay digital numbers.
            scale = float(values.get(f"REFLECTANCE_MULT_BAND_{number}", sun)) / sun
            offset = float(values.get(f"REFLECTANCE_ADD_BAND_{number}", 0)) / sun
            bands.append(replace(_band(path, role), scale=scale, offset=offset))
    bqa = values.get("FILE_NAME_BAND_QUALITY")  # Before Collection 2.
    quality = present.get((bqa or values.get("FILE_NAME_QUALITY_L1_PIXEL", "")).lower())
    mask = _band(quality, "bqa" if bqa else "qa_pixel") if quality else None
    return _product(file, bands, mask, sensor)


def _sentinel2(file: Path, text: str) -> Raster:
    metadata = elements(text)
    values = {element.tag.removeprefix("BOA_"): element.text or "" for element in metadata}
    divisor = float(values["QUANTIFICATION_VALUE"])
    offsets = {e.get("band_id"): float(e.text or 0) for e in metadata if "_ADD_OFFSET" in e.tag}
    listed = {Path(e.text or "").name.lower() for e in metadata if e.tag.startswith("IMAGE_FILE")}
    images = (p for p in file.parent.rglob("*") if p.suffix.lower() in (".jp2", ".tif", ".tiff"))
    files: dict[str, Path] = {}
    for path in sorted(images, key=lambda path: path.name):  # The finest resolution sorts first.
        for word in path.stem.lower().split("_") if path.stem.lower() in listed else ():
            files.setdefault(re.sub("^b0?", "", word), path)
    numbers, bands = [number for number in SENTINEL2_ORDER if number in files], []
    for number, role in zip(numbers, BY_NAME["sentinel2"].roles(numbers), strict=True):
        if role:
            offset = offsets.get(str(SENTINEL2_ORDER.index(number)), 0) / divisor
            bands.append(replace(_band(files[number], role), scale=1 / divisor, offset=offset))
    return _product(
        file, bands, _band(files["scl"], "scl") if "scl" in files else None, "sentinel2"
    )


def _band(path: Path, role: str) -> Band:
    return describe_band(RasterInput(str(path)), role)


def _product(file: Path, bands: list[Band], quality: Band | None, sensor: str) -> Raster:
    if not bands:
        raise LandSiftError(f'No band file of "{file}" lies with it; unpack the whole product.')
    raster = Raster.of(bands, file.name)
    notes = [f"{file.name}: {role} has no file" for role in ROLES if role not in raster.roles]
    if not quality:
        notes.append(f"{file.name} has no cloud mask")
    return replace(raster, masks=(quality,) if quality else (), sensor=sensor, notes=tuple(notes))
