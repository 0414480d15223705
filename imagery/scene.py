"""A raster as LandSift sees it: where it lies and how its values become colours."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from rasterio.io import DatasetReader

from ..errors import LandSiftError
from ..options.inputs import RasterInput
from .bands import choose_bands, is_ready_to_show
from .coordinates import effective_crs, pixel_size
from .frame import Frame

_CHIP_PIXELS = 640


@dataclass(frozen=True)
class Stretch:
    """The values of each band that become black and white."""

    low: tuple[float, ...]
    high: tuple[float, ...]


@dataclass(frozen=True)
class Scene:
    """`kind` is "colour" for values shown as they are, else the data type that needs a stretch."""

    path: str
    width: int
    height: int
    geotransform: tuple[float, float, float, float, float, float] | None
    crs: str | None
    band_count: int
    bands: tuple[int, ...]
    kind: str
    nodata: tuple[float, ...]
    stretch: Stretch | None = None

    @cached_property
    def transform(self) -> Affine:
        """Pixel to map. An image without georeferencing lies where QGIS draws it."""
        return Affine.from_gdal(*self.geotransform) if self.geotransform else Affine.scale(1, -1)

    @cached_property
    def frame(self) -> Frame:
        return Frame(Path(self.path).name, self.transform, self.crs, self.width, self.height)

    @property
    def outline(self) -> shapely.Polygon:
        """The raster's edge, in pixels."""
        return shapely.box(0, 0, self.width, self.height)

    @property
    def is_chip(self) -> bool:
        """Whether this is small enough to be one sample cut from a larger scene."""
        return max(self.width, self.height) <= _CHIP_PIXELS

    def is_alike(self, other: Scene) -> bool:
        return (self.kind, self.band_count) == (other.kind, other.band_count)

    def seen_like(self, model: Scene) -> Scene:
        """Take the bands and the stretch of `model`, as far as they fit."""
        if not self.is_alike(model):
            return self
        # A chip says too little about its own contrast; a whole scene may have another gain.
        return replace(self, bands=model.bands, stretch=model.stretch if self.is_chip else None)

    def pixel_size(self, rows: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return pixel_size(self.transform, self.crs, self.width, rows)

    def aspect(self, rows: ArrayLike) -> NDArray[np.float64]:
        """Return how many columns span the same ground as one row, at these rows."""
        width, height = self.pixel_size(rows)
        ratio = height / width
        return np.where(np.abs(ratio - 1) < 0.02, 1.0, ratio)


def describe(dataset: DatasetReader, raster: RasterInput) -> Scene:
    """Describe a raster from its header alone, leaving the stretch to `fit_stretches`."""
    bands = choose_bands(dataset, raster.bands)
    data_type = dataset.dtypes[bands[0] - 1]
    if data_type.startswith("complex"):
        raise LandSiftError(
            f'"{raster.path}" holds complex numbers; convert them to amplitude first.'
        )
    if dataset.transform.is_degenerate or not all(abs(n) < 1e15 for n in dataset.transform):
        raise LandSiftError(f'The pixels of "{raster.path}" have no size; georeference it again.')
    declared = {dataset.nodatavals[band - 1] for band in bands} - {None}
    nodata = declared if raster.nodata is None else raster.nodata
    return Scene(
        path=raster.path,
        width=dataset.width,
        height=dataset.height,
        geotransform=None if dataset.transform.is_identity else dataset.transform.to_gdal(),
        crs=effective_crs(raster, dataset),
        band_count=dataset.count,
        bands=bands,
        kind="colour" if is_ready_to_show(dataset, bands) else data_type,
        # NaN and infinity never count as data, and JSON cannot hold them.
        nodata=tuple(sorted(filter(math.isfinite, nodata))),
    )
