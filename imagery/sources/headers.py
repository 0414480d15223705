"""What the header of one file says about its bands."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import PurePath

from rasterio.io import DatasetReader

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ..coordinates import parse_crs
from ..datasets import absolute, open_raster
from ..pixel_grid import PixelGrid
from ..raster import Band
from ..sensors import Label


@dataclass(frozen=True)
class Header:
    """`labels` run in step with `bands`."""

    bands: list[Band]
    labels: list[Label]
    tags: dict[str, str]


def read_header(file: RasterInput) -> Header:
    with open_raster(file.path) as dataset:
        bands, labels = _bands(file, dataset), []
        is_alone = sum(band.colour != "alpha" for band in bands) == 1
        for band, description in zip(bands, dataset.descriptions, strict=True):
            tags = dataset.tags(band.number)
            name = tags.get("NETCDF_VARNAME") or description or ""
            wavelength = _nanometres(tags.get("wavelength", ""))
            stem = PurePath(band.name).stem
            labels.append(Label(name, stem, is_alone and band.colour != "alpha", wavelength))
        titles = (
            label.description or (label.stem if label.is_alone else f"band {band.number}")
            for band, label in zip(bands, labels, strict=True)
        )
        titled = [replace(band, title=title) for band, title in zip(bands, titles, strict=True)]
        return Header(titled, labels, dataset.tags())


def describe_band(file: RasterInput, role: str = "") -> Band:
    """Describe the first band of a file."""
    return replace(read_header(file).bands[0], role=role)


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
