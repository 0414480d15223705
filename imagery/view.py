"""A scene with its cloud masks, seen in true colour and stretched by its clear ground alone."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.enums import Resampling

from ..errors import LandSiftError
from ..options.inputs import ImageInput, RasterInput
from .aligned import warped
from .coordinates import same_crs
from .files import absolute, open_raster
from .frame import Frame
from .pixels import read_values
from .products import is_product
from .roles import MAX_BANDS, describe_image, mask_band
from .scene import Scene, Stretch, describe
from .spectra import Band, MaskReader
from .stretch import fit_stretches, percentile_stretch, spread_over
from .writing import replacing

_COLOURS = ("red", "green", "blue")
_MIN_PIXELS = 500


@dataclass(frozen=True)
class View:
    scene: Scene
    masks: tuple[Band, ...]


def describe_view(raster: RasterInput, mask: RasterInput | None = None) -> View:
    """Find the colour bands and the masks from the headers. The stretch is left open."""
    raster = replace(raster, path=absolute(raster.path))
    if is_product(raster.path):
        raise LandSiftError(
            f'"{raster.path}" is a product or a folder; make it one raster with Prepare image.'
        )
    with open_raster(raster.path) as dataset:
        masks: tuple[Band, ...] = ()
        if 3 < dataset.count <= MAX_BANDS:
            image = describe_image(ImageInput((raster,)))
            masks, found = image.masks, {band.role: band.index for band in image.bands}
            if not raster.bands and set(_COLOURS) <= set(found):
                raster = replace(raster, bands=tuple(found[colour] for colour in _COLOURS))
        scene = describe(dataset, raster)
    if mask:
        mask = replace(mask, path=absolute(mask.path))
        scene.frame.within(Frame.of(mask))
        masks += (mask_band(mask),)
    return View(scene, masks)


def stretched(view: View) -> View:
    """Fit the stretch to what the masks leave: by its clouds, all ground would be near black."""
    scene = view.scene
    if scene.kind != "colour" and view.masks:
        pixels = _clear_pixels(view)
        if np.isfinite(pixels[0]).sum() >= _MIN_PIXELS:
            scene = replace(scene, stretch=percentile_stretch(pixels))
    return replace(view, scene=fit_stretches([scene])[0])


def laid_on(view: View, target: Scene, file: Path) -> View:
    """Return `view` on the pixels of `target`, through a VRT at `file` if they are not its own."""
    scene, own, frame = view.scene, view.scene.frame, target.frame
    frame.within(own)
    if same_crs(own.crs, frame.crs) and replace(own, name=frame.name, crs=frame.crs) == frame:
        return replace(view, scene=replace(scene, crs=target.crs))
    # At a like resolution any interpolation would blur one date, which then looks changed.
    ratio = frame.pixel_area() / own.pixel_area()
    resampling = Resampling.nearest
    if not 0.5 < ratio < 2:
        resampling = Resampling.average if ratio > 1 else Resampling.cubic
    with (
        open_raster(scene.path) as dataset,
        warped(dataset, own, frame, next(iter(scene.nodata), None), resampling) as moved,
        replacing(file) as temporary,
    ):
        rasterio.shutil.copy(moved, temporary, driver="VRT")
    scene = replace(scene, path=str(file), width=target.width, height=target.height)
    return replace(view, scene=replace(scene, geotransform=target.geotransform, crs=target.crs))


def stretched_like(view: View, model: View) -> View:
    """Stretch `view` so that unchanged ground looks as in `model`, which has the same pixels.

    Equal limits would not do where gain or offset differ, as between Sentinel-2 baselines; nor
    would each date's own percentiles, which a flood or a cloud moves.
    """
    scene, other = view.scene, model.scene
    if scene.kind == other.kind == "colour" or len(scene.bands) != len(other.bands):
        return stretched(view)
    own, wanted = _clear_pixels(view), _clear_pixels(model)
    common = np.isfinite(own).all(axis=0) & np.isfinite(wanted).all(axis=0)
    if common.sum() < _MIN_PIXELS:
        return stretched(view)
    gain, offset = _line(wanted[:, common], own[:, common])
    limits = [other.stretch.low, other.stretch.high] if other.stretch else [[0], [255]]
    low, high = (gain * np.array(limits) + offset).round(6).tolist()
    return replace(view, scene=replace(scene, stretch=Stretch(tuple(low), tuple(high))))


def _line(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """Return each band's gain and offset from x to y, over the half of the pixels that fit best."""
    kept = np.ones(x.shape[1], bool)
    for _ in range(10):
        spread = y[:, kept].std(axis=1) + 1e-12
        gain = spread / (x[:, kept].std(axis=1) + 1e-12)
        offset = np.median(y[:, kept] - gain[:, None] * x[:, kept], axis=1)
        misfit = np.abs((y.T - gain * x.T - offset) / spread).sum(axis=1)
        kept = misfit <= np.median(misfit)
    return gain, offset


def _clear_pixels(view: View) -> NDArray[np.float64]:
    """Return (bands, n) values from all over the scene, NaN where the ground is not seen."""
    parts, scene = [], view.scene
    with ExitStack() as closer:
        dataset = closer.enter_context(open_raster(scene.path))
        masks = MaskReader(view.masks, scene.frame, closer)
        for window in spread_over(scene):
            values = read_values(dataset, scene, window)
            clear = values.valid & values.content & ~masks.obscured(window)
            parts.append(np.where(clear, values.data.astype(float), np.nan).reshape(len(clear), -1))
    return np.hstack(parts)
