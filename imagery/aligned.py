"""Read any raster as if it lay on a frame."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ..options.inputs import RasterInput
from .coordinates import same_crs
from .files import open_dataset, reading
from .frame import Frame
from .pixels import is_measured

# The warper needs some CRS; which one does not matter when both sides get the same.
_ANY_CRS = "EPSG:3857"


class Aligned:
    """`coarsen` and `refine` resample where the frame's pixels are larger or not."""

    def __init__(
        self,
        raster: RasterInput,
        frame: Frame,
        closer: ExitStack,
        coarsen: Resampling = Resampling.nearest,
        refine: Resampling = Resampling.nearest,
    ) -> None:
        self._path, self._frame = raster.path, frame
        self._view = dataset = closer.enter_context(open_dataset(raster.path))
        own = Frame.of(raster, dataset)
        declared = () if dataset.nodata is None else (dataset.nodata,)
        self.nodata = declared if raster.nodata is None else raster.nodata
        # The fourth of four 8-bit bands is tagged as alpha even where it is near infrared.
        self._is_masked = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._alpha = None
        into_own = ~own.transform @ frame.transform
        self._left, self._top = round(into_own.c), round(into_own.f)
        on_grid = Affine.translation(self._left, self._top)
        corner = (frame.width, frame.height)
        if not same_crs(own.crs, frame.crs) or not (
            into_own.almost_equals(on_grid, 0.01)
            and np.allclose(into_own @ corner, on_grid @ corner, rtol=0, atol=0.01)
        ):
            is_coarser = frame.pixel_area() > 2.25 * own.pixel_area()
            resampling, nodata = coarsen if is_coarser else refine, next(iter(self.nodata), None)
            with reading(self._path):
                self._view = closer.enter_context(warped(dataset, own, frame, nodata, resampling))
            self._alpha, self._is_masked = self._view.count, False
            self._left = self._top = 0

    def read(self, bands: Sequence[int], window: Window) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return (bands, rows, columns) values, and where all are valid. Any window will do."""
        view, frame = self._view, self._frame
        data = np.zeros((len(bands), window.height, window.width), view.dtypes[bands[0] - 1])
        valid = np.zeros(data.shape[1:], bool)
        left, top = max(window.col_off, 0, -self._left), max(window.row_off, 0, -self._top)
        right = min(window.col_off + window.width, frame.width, view.width - self._left)
        bottom = min(window.row_off + window.height, frame.height, view.height - self._top)
        if left < right and top < bottom:
            source = Window(left + self._left, top + self._top, right - left, bottom - top)
            target = Window(left - window.col_off, top - window.row_off, *source.flatten()[2:])
            part = target.toslices()
            with reading(self._path):
                view.read(list(bands), window=source, out=data[:, *part])
                valid[part] = is_measured(data[:, *part], self.nodata).all(axis=0)
                if self._alpha and self._alpha not in bands:
                    valid[part] &= view.read(self._alpha, window=source) > 0
                elif self._is_masked:
                    valid[part] &= view.read_masks(1, window=source) > 0
        return data, valid


def warped(
    dataset: DatasetReader, own: Frame, frame: Frame, nodata: float | None, resampling: Resampling
) -> WarpedVRT:
    """Return a view on `frame` of a dataset that lies on `own`. Its last band is alpha."""
    crs = frame.crs or own.crs or _ANY_CRS
    if nodata is None and resampling == Resampling.average:
        nodata = 0  # Undeclared fill must not be averaged into the edge.
    return WarpedVRT(
        dataset,
        src_crs=own.crs or crs,
        src_transform=own.transform,
        src_nodata=nodata,
        crs=crs,
        transform=frame.transform,
        width=frame.width,
        height=frame.height,
        resampling=resampling,
        tolerance=0.01,
        add_alpha=ColorInterp.alpha not in dataset.colorinterp,
    )
