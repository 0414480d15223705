"""Draw the page's map and its close-ups, north up."""

from __future__ import annotations

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, gaussian_filter

from ...imagery.outputs import GEOTIFF, check_complete, failing_as
from ...imagery.picture import read_picture
from ...imagery.pixel_grid import PixelGrid
from ...imagery.raster import Raster
from ...imagery.reader import VISUAL, RasterReader
from ...imagery.writing import write_atomically
from ...options.briefing import (
    CAPTION_MM,
    GUTTER_MM,
    WIDTH_MM,
    MapFrame,
    MapLayers,
    Photo,
    Swatch,
    shortened,
)
from ...progress import Progress
from ..html import jpeg_text
from .class_map import NOT_DRAWN, ClassMap
from .ground import clipped
from .zones import Zones

Pixels = NDArray[np.uint8]

_PIXELS_PER_MM = 12  # 300 dpi.
_MAP_WIDTHS_MM, _MIN_HEIGHT_MM = (105, 132), 90
_PAPER = 238  # The grey of the map where there is no image.
# Of the map's size, on each side of the footprint.
_MARGIN = 0.015
# A close-up is a quarter of the map wide, but within this range of the image's own pixels.
_CLOSE_UP_PIXELS = (200, 700)
# Over an image, the classes leave it readable. Buildings are too small to be seen through.
_OPACITY, _FEATURE_OPACITY, _UNOBSERVED_OPACITY, _BACKGROUND_OPACITY = 0.7, 0.85, 0.6, 0.15
# More names than this would hide the map, and more entries would not fit the legend.
_MAX_ZONE_LABELS, MAX_SWATCHES = 25, 15


@dataclass(frozen=True)
class Outline:
    """A zone, or the frame of the close-ups. `label` is empty where it is not to be named."""

    shape: shapely.Geometry
    label: str
    is_close_up: bool = False


@dataclass(frozen=True)
class Drawing:
    """`image` is (rows, columns, 3) RGB, and `classes` is (rows, columns), both on `grid`."""

    frame: MapFrame
    grid: PixelGrid
    image: Pixels
    classes: Pixels
    outlines: list[Outline]

    def picture(self) -> Pixels:
        """Return the classes over the image, as RGB."""
        colours, opacities = np.zeros((256, 3), np.float32), np.zeros((256, 1), np.float32)
        for swatch in self.frame.palette:
            colours[swatch.code], opacities[swatch.code] = _rgb(swatch.colour), swatch.opacity
        below, share = self.image, opacities[self.classes]
        return np.asarray(below + share * (colours[self.classes] - below), np.uint8)

    def write_layers(self, paths: MapLayers) -> None:
        features = [
            {
                "type": "Feature",
                "properties": {"name": outline.label, "close_up": int(outline.is_close_up)},
                "geometry": shapely.geometry.mapping(outline.shape),
            }
            for outline in self.outlines
        ]
        collection = {"type": "FeatureCollection", "features": features}
        write_atomically(paths.outlines, json.dumps(collection).encode())
        self._write(paths.image, self.image, compress="jpeg", jpeg_quality=90)
        self._write(paths.classes, self.classes[..., None], nodata=NOT_DRAWN, **GEOTIFF)

    def _write(self, path: Path, pixels: Pixels, **profile: object) -> None:
        rows, columns, count = pixels.shape
        shape = (columns, rows, count, self.grid.crs, self.grid.transform, "uint8")
        with failing_as(path):
            with rasterio.open(path, "w", "GTiff", *shape, **profile) as dataset:
                dataset.write(np.moveaxis(pixels, -1, 0))
            check_complete(path)


def draw(
    class_map: ClassMap,
    zones: Zones,
    listed: Collection[str],
    images: dict[str, Raster],
    height_mm: float,
    progress: Progress,
) -> Drawing:
    """Draw a map that is at most `height_mm` high.

    `images` are by their captions, and the last lies under the map. `listed` are the zones that
    the page has in its table.
    """
    left, bottom, right, top = class_map.footprint.bounds
    size = _size_mm((top - bottom) / (right - left), height_mm, bool(images))
    width = (1 + 2 * _MARGIN) * max(right - left, (top - bottom) * size[0] / size[1])
    grid = _grid(((left + right) / 2, (bottom + top) / 2), width, size, class_map.ground.crs)
    classes, outlines, photos = class_map.draw(grid), _zone_outlines(zones, listed, grid), []
    image = np.full((*classes.shape, 3), _PAPER, np.uint8)
    if images:
        latest = [*images.values()][-1]
        image = _picture(latest, grid, progress)
        photo_height = (size[1] + GUTTER_MM) / len(images) - GUTTER_MM - CAPTION_MM
        photo_mm = [WIDTH_MM - GUTTER_MM - size[0], photo_height]
        close_up = _close_up(class_map, classes, grid, latest, photo_mm)
        outlines.append(Outline(shapely.box(*_bounds(close_up)), "", is_close_up=True))
        photos = _photos(class_map, images, close_up, progress)
    palette = _palette(class_map, bool(images))
    pixels = np.bincount(classes.ravel(), minlength=256)
    shown = [s for s in palette if pixels[s.code] or s.code in class_map.classes.affected]
    largest = sorted(shown, key=lambda swatch: -pixels[swatch.code])[:MAX_SWATCHES]
    palette = [replace(swatch, is_listed=swatch in largest) for swatch in palette]
    frame = MapFrame(grid.crs or "", _bounds(grid), size, _round_length(width / 4), palette, photos)
    return Drawing(frame, grid, image, classes, outlines)


def _size_mm(aspect: float, most_height: float, has_photos: bool) -> list[float]:
    """Fit the map to the ground's height over width. The close-ups take the rest of the row."""
    width = np.clip(most_height / aspect, *_MAP_WIDTHS_MM) if has_photos else WIDTH_MM
    return [
        float(round(side)) for side in (width, np.clip(width * aspect, _MIN_HEIGHT_MM, most_height))
    ]


def _grid(centre: tuple[float, float], metres: float, size_mm: list[float], crs: str) -> PixelGrid:
    """Return the pixels of a picture that is `metres` wide."""
    columns, rows = (round(_PIXELS_PER_MM * side) for side in size_mm)
    pixel = metres / columns
    corner = Affine.translation(centre[0] - metres / 2, centre[1] + pixel * rows / 2)
    return PixelGrid(corner @ Affine.scale(pixel, -pixel), crs, columns, rows)


def _bounds(grid: PixelGrid) -> list[float]:
    (left, top), (right, bottom) = (
        grid.transform @ (0, 0),
        grid.transform @ (grid.width, grid.height),
    )
    return [left, bottom, right, top]


def _round_length(most: float) -> float:
    power = 10 ** math.floor(math.log10(most))
    return float(max(step * power for step in (1, 2, 5) if step * power <= most))


def _picture(raster: Raster, grid: PixelGrid, progress: Progress) -> Pixels:
    pixels = np.full((grid.height, grid.width, 3), _PAPER, np.uint8)
    windows = list(grid.blocks())
    with RasterReader(raster.on(grid), VISUAL) as reader:
        for done, window in enumerate(windows):
            progress(done / len(windows))
            picture = read_picture(reader, window)
            colours = np.moveaxis(picture.planes, 0, -1)
            np.copyto(pixels[window.toslices()], colours, where=picture.valid[..., None])
    return pixels


def _palette(class_map: ClassMap, is_over_image: bool) -> list[Swatch]:
    """Unharmed ground is left clear, so that the image shows. Unharmed buildings are drawn."""
    classes, swatches = class_map.classes, []
    for code in (*range(classes.gap), classes.unobserved):
        if class_map.is_counted:
            opacity = _FEATURE_OPACITY if is_over_image else 1
        elif code == classes.unobserved:
            opacity = _UNOBSERVED_OPACITY
        elif code in classes.unharmed and classes.affected:
            opacity = 0 if is_over_image else _BACKGROUND_OPACITY
        else:
            opacity = _OPACITY if is_over_image else 1
        swatches.append(Swatch(code, classes.names[code], classes.colours[code], opacity))
    return [swatch for swatch in swatches if swatch.opacity]


def _zone_outlines(zones: Zones, listed: Collection[str], grid: PixelGrid) -> list[Outline]:
    """Of many zones, only those in the page's table are named."""
    pixel, are_few = grid.transform.a, len(zones.names) <= _MAX_ZONE_LABELS
    # Cut just beyond the frame, where the cut does not show as a border.
    frame = shapely.box(*_bounds(grid)).buffer(_PIXELS_PER_MM * pixel, join_style="mitre")
    shapes = shapely.simplify(clipped(zones.borders, frame), pixel)
    return [
        Outline(shape, shortened(name) if name in listed or are_few else "")
        for name, shape in zip(zones.names, shapes, strict=False)
    ]


def _close_up(
    class_map: ClassMap, classes: Pixels, grid: PixelGrid, image: Raster, size_mm: list[float]
) -> PixelGrid:
    """Frame the place where most is affected, or else the middle of what was seen."""
    left, bottom, right, top = class_map.footprint.bounds
    pixel, aspect = image.grid.resolution or class_map.detail, size_mm[1] / size_mm[0]
    fewest, most = _CLOSE_UP_PIXELS
    width = min(max(grid.transform.a * grid.width / 4, fewest * pixel), most * pixel)
    width, step = min(width / max(aspect, 1) ** 0.5, right - left, (top - bottom) / aspect), 4
    wanted = np.isin(classes[::step, ::step], class_map.classes.affected)
    wanted = wanted if wanted.any() else classes[::step, ::step] < class_map.classes.gap
    density = gaussian_filter(
        wanted.astype(float), width / grid.transform.a / step / 3, mode="constant"
    )
    # Inside a wide flood there is only water to see, so half-covered ground is the best.
    row, column = np.unravel_index(np.abs(density - 0.5).argmin(), density.shape)
    x, y = grid.transform @ (step * float(column), step * float(row))
    x = min(max(x, left + width / 2), right - width / 2)
    y = min(max(y, bottom + aspect * width / 2), top - aspect * width / 2)
    return _grid((x, y), width, size_mm, class_map.ground.crs)


def _photos(
    class_map: ClassMap, images: dict[str, Raster], grid: PixelGrid, progress: Progress
) -> list[Photo]:
    """Show each date with a thin line around what is affected."""
    classes, photos = class_map.draw(grid), []
    edges = {
        code: binary_dilation(classes == code, iterations=3) & (classes != code)
        for code in reversed(class_map.classes.affected)
    }
    for caption, raster in images.items():
        pixels = _picture(raster, grid, progress)
        for code, edge in edges.items():
            pixels[edge] = _rgb(class_map.classes.colours[code])
        photos.append(Photo(caption, jpeg_text(pixels)))
    return photos


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
