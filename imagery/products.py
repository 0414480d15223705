"""The bands, scaling and cloud mask of a Landsat or Sentinel-2 product, from its metadata."""

from __future__ import annotations

import math
import re
from pathlib import Path

from ..errors import LandSiftError
from ..options.inputs import RasterInput
from .spectra import OLI_BANDS, ROLES, SENTINEL2_BANDS, TM_BANDS, Band, Image

_METADATA = re.compile(r".*_MTL\.(txt|xml|json)|MTD_MSIL(1C|2A)\.xml", re.IGNORECASE)
_SENTINEL2_IDS = ("1", "2", "3", "4", "5", "6", "7", "8", "8a", "9", "10", "11", "12")


def is_product(path: str) -> bool:
    return Path(path).is_dir() or bool(_METADATA.fullmatch(Path(path).name))


def read_product(path: str) -> Image:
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


def product_of(band_file: str) -> Image | None:
    """Return the product that a band file was delivered with, if its metadata is still there."""
    path = Path(band_file).absolute()
    for folder in path.parents[:5]:  # A .SAFE keeps its bands four folders down.
        for file in sorted(folder.glob("*MT[LD]*.*")):
            is_own = path.name.startswith(file.name.rpartition("_")[0]) or "MTD" in file.name
            if _METADATA.fullmatch(file.name) and is_own and _names(file, path):
                return read_product(str(file))
    return None


def _names(metadata: Path, band_file: Path) -> bool:
    return band_file.stem.encode() in metadata.read_bytes()


def _metadata_in(folder: Path) -> Path:
    files = {f.stem: f for f in sorted(folder.iterdir()) if _METADATA.fullmatch(f.name)}
    if len(files) != 1:
        raise LandSiftError(
            f'"{folder}" holds {len(files)} products; choose the MTL or MTD_MSIL file of one.'
        )
    return files.popitem()[1]


def _landsat(file: Path, text: str) -> Image:
    # One pattern reads the text, XML and JSON forms. Level 2 repeats its keys for Level 1 further
    # down, so the first value counts.
    values = dict(reversed(re.findall(r'([A-Z0-9_]+)(?: = |>|": )"?([^"<\r\n{]+)', text)))
    sensor = values["SENSOR_ID"]
    if not sensor.startswith(("OLI", "TM", "ETM")):
        raise LandSiftError(f'"{file}" is from {sensor}; give its band files and their roles.')
    is_oli, is_surface = sensor.startswith("OLI"), values.get("PROCESSING_LEVEL", "")[:2] == "L2"
    sun = 1 if is_surface else math.sin(math.radians(float(values["SUN_ELEVATION"])))
    present = {path.name.lower(): path for path in file.parent.iterdir()}
    bands = []
    for number, role in (OLI_BANDS if is_oli else TM_BANDS).items():
        if path := present.get(values[f"FILE_NAME_BAND_{number}"].lower()):
            # The oldest products give no reflectance, and stay digital numbers.
            scale = float(values.get(f"REFLECTANCE_MULT_BAND_{number}", sun)) / sun
            offset = float(values.get(f"REFLECTANCE_ADD_BAND_{number}", 0)) / sun
            bands.append(Band(RasterInput(str(path)), 1, role, scale, offset))
    bqa = values.get("FILE_NAME_BAND_QUALITY")  # Before Collection 2.
    quality = present.get((bqa or values.get("FILE_NAME_QUALITY_L1_PIXEL", "")).lower())
    kind = ("oli" if is_oli else "tm") + ("-surface" if is_surface else "-toa")
    return _product(file, bands, quality, "bqa" if bqa else "qa_pixel", kind)


def _sentinel2(file: Path, text: str) -> Image:
    values = dict(re.findall(r"<(?:BOA_)?(QUANTIFICATION_VALUE)[^_>]*>([\d.]+)<", text))
    divisor = float(values["QUANTIFICATION_VALUE"])
    offsets = dict(re.findall(r'_ADD_OFFSET band_id="(\d+)">(-?\d+)<', text))
    listed = {name.lower() for name in re.findall(r"<IMAGE_FILE[^>]*>[^<]*/([^</]+)<", text)}
    files = sorted(  # The finest resolution sorts first.
        (
            path
            for path in file.parent.rglob("*")
            if path.stem.lower() in listed and path.suffix.lower() in (".jp2", ".tif", ".tiff")
        ),
        key=lambda path: path.name,
    )

    def find(code: str) -> Path | None:
        return next((path for path in files if code in path.stem.upper().split("_")), None)

    bands: dict[str, Band] = {}
    for number, role in SENTINEL2_BANDS.items():
        if role not in bands and (path := find(f"B{number.zfill(2).upper()}")):
            offset = float(offsets.get(str(_SENTINEL2_IDS.index(number)), 0)) / divisor
            bands[role] = Band(RasterInput(str(path)), 1, role, 1 / divisor, offset)
    return _product(file, list(bands.values()), find("SCL"), "scl", "sentinel2")


def _product(file: Path, bands: list[Band], quality: Path | None, kind: str, sensor: str) -> Image:
    if not bands:
        raise LandSiftError(f'No band file of "{file}" lies with it; unpack the whole product.')
    found = {band.role for band in bands}
    notes = [f"{file.name}: {role} has no file" for role in ROLES if role not in found]
    if not quality:
        notes.append(f"{file.name} has no cloud mask")
    masks = (Band(RasterInput(str(quality)), 1, kind),) if quality else ()
    return Image(file.name, tuple(bands), masks, sensor, tuple(notes))
