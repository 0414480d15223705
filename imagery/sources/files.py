"""Describe a stack, or a file per band, from the headers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..coordinates import parse_crs
from ..datasets import absolute, coarse_look, open_raster
from ..pixel_grid import PixelGrid
from ..raster import Band, Raster
from ..sensors import ROLES, recognise, role_named, usual_order
from ..validity import CONVENTIONS, convention_named

SENSOR_TAG = "LANDSIFT_SENSOR"
# Heat maps get saved beside the imagery, and must not be taken for it.
HEATMAP_TAG, HEATMAP = "LANDSIFT_HEATMAP", "heat map"
LEFT_OUT = "-"


def describe_band(file: RasterInput, role: str = "") -> Band:
    """Describe the first band of a file, such as a map or a DEM."""
    with open_raster(file.path) as dataset:
        return replace(_bands(file, dataset)[0], role=role)


def describe_files(files: Sequence[RasterInput], given: Sequence[str] = ()) -> Raster:
    """Describe every band of the files. `given` are the user's roles for them, in order."""
    bands, labels, wavelengths, tags = [], [], [], dict[str, str]()
    for file in files:
        with open_raster(file.path) as dataset:
            bands += _bands(file, dataset)
            tags |= dataset.tags()
            for number, name in zip(dataset.indexes, dataset.descriptions, strict=True):
                labels.append(Path(file.path).stem if dataset.count == 1 else name or "")
                wavelengths.append(_nanometres(dataset.tags(number).get("wavelength", "")))
    roles, sensor = recognise(labels, wavelengths)
    roles = [role or convention_named(label) for role, label in zip(roles, labels, strict=True)]
    name, notes, is_guessed = bands[0].name, [], False
    if given:
        roles = _checked(given, len(bands), name)
    else:
        if len(bands) > len(ROLES) and not roles[-1] and _holds_fmask(bands[-1]):
            roles[-1] = "fmask"
            notes.append(f"{name}: the last band holds Fmask codes, and masks the clouds")
        if (order := usual_order(roles.count(""))) and not set(roles) & set(ROLES):
            usual, is_guessed = iter(order), True
            roles = [role or next(usual) for role in roles]
    for number, (band, role) in enumerate(zip(bands, roles, strict=True)):
        if sensor and "int" in band.dtype and (band.scale, band.offset) == (1, 0):
            band = replace(band, scale=sensor.scale, offset=sensor.offset)
        bands[number] = replace(band, role=role)
    return replace(
        Raster.of(bands),
        masks=tuple(band for band in bands if band.role in CONVENTIONS),
        sensor=HEATMAP
        if HEATMAP_TAG in tags
        else tags.get(SENSOR_TAG, sensor.name if sensor else ""),
        roles_guessed=is_guessed,
        notes=tuple(notes),
    )


def _bands(file: RasterInput, dataset: DatasetReader) -> list[Band]:
    """What the user set on the layer wins over what the file says."""
    if dataset.count == 0:
        example = f", such as {dataset.subdatasets[0]}" if dataset.subdatasets else ""
        raise LandSiftError(f'"{file.path}" holds several rasters; choose one of them{example}.')
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise LandSiftError(
            f'"{file.path}" holds complex numbers; convert them to amplitude first.'
        )
    transform = dataset.transform
    if transform.is_degenerate or not all(abs(number) < 1e15 for number in transform):
        raise LandSiftError(f'The pixels of "{file.path}" have no size; georeference it again.')
    crs = parse_crs(file.crs) if file.crs else dataset.crs
    wkt = crs.to_wkt(version="WKT2_2019") if crs else None
    grid = PixelGrid.of(None if transform.is_identity else transform, wkt, *dataset.shape[::-1])
    declared = [() if value is None else (value,) for value in dataset.nodatavals]
    nodata = declared if file.nodata is None else [file.nodata] * dataset.count
    path, scaling = absolute(file.path), zip(dataset.scales, dataset.offsets, strict=True)
    return [
        Band(path, number, grid, dtype, values, "", *line, colour.name)
        for number, dtype, values, line, colour in zip(
            dataset.indexes, dataset.dtypes, nodata, scaling, dataset.colorinterp, strict=True
        )
    ]


def _nanometres(text: str) -> float:
    """Headers give nanometres or micrometres. Returns 0 where there is no number."""
    wavelength = float(text) if text.replace(".", "", 1).isdecimal() else 0
    return wavelength * 1000 if wavelength < 100 else wavelength


def _checked(given: Sequence[str], count: int, name: str) -> list[str]:
    roles = [role_named(word) or word.strip().lower().replace("skip", LEFT_OUT) for word in given]
    for role in roles:
        if role not in (*ROLES, *CONVENTIONS, LEFT_OUT):
            raise LandSiftError(
                f'"{role}" is not a band role; use {", ".join((*ROLES, *CONVENTIONS))} or "-".'
            )
        if role in ROLES and roles.count(role) > 1:
            raise LandSiftError(f'The role "{role}" is given twice; give it to one band.')
    if len(roles) > count:
        raise LandSiftError(f'"{name}" has {count} bands, not {len(roles)}; give one role each.')
    return roles + [LEFT_OUT] * (count - len(roles))


def _holds_fmask(band: Band) -> bool:
    return bool(np.isin(coarse_look(band.path, band.number, 128), (0, 1, 2, 3, 4, 255)).all())
