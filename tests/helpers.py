"""Real pixels to test with, and small tools for all tests."""

import functools
import time

import numpy as np
import rasterio
import shapely
from affine import Affine
from qgis.PyQt.QtCore import QCoreApplication

from landsift.api import GridOptions, IndexOptions, RasterInput, Region
from landsift.devtools import samples
from landsift.imagery.datasets import open_raster
from landsift.imagery.sources.selection import describe_for_encoder
from landsift.imagery.stretch import fit_stretches

UTM = "EPSG:32612"
HALF_METRE = Affine(0.5, 0, 528_000, 0, -0.5, 4_979_000)
TWO_LEVELS = IndexOptions(GridOptions(tile_size=128, levels=2))
FEW_TILES = IndexOptions(GridOptions(tile_size=256, overlap=0, levels=1))
# Windows (left, top, width, height) of `meadow()`: a dead tree, and a copy of it.
TREE, COPY = (512, 384, 128, 128), (128, 64, 128, 128)


@functools.cache
def aerial():
    with open_raster(str(samples.AERIAL.fetch())) as dataset:
        return dataset.read()


def meadow():
    """Return (3, 640, 768) pixels of meadow and forest."""
    pixels = aerial()[:, 1246:1886, 1080:1848].copy()
    pixels[:, 64:192, 128:256] = pixels[:, 384:512, 512:640]
    return pixels


def write_raster(path, pixels, transform=HALF_METRE, crs=UTM, driver=None, **profile):
    count, height, width = pixels.shape
    shape = {"count": count, "height": height, "width": width, "dtype": pixels.dtype}
    with rasterio.open(
        path, "w", driver, transform=transform, crs=crs, **shape, **profile
    ) as dataset:
        dataset.write(pixels)
    return path


def raster_of(path, **overrides):
    """Describe a file as the default encoder sees it."""
    return fit_stretches([describe_for_encoder(RasterInput(str(path), **overrides))])[0]


def outline(window, transform=HALF_METRE):
    left, top, width, height = window
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (width, height) + (left, top)
    return shapely.Polygon([transform @ tuple(corner) for corner in corners])


def region_of(window, transform=HALF_METRE, crs=UTM):
    return Region(shapely.geometry.mapping(outline(window, transform)), crs)


def is_at(hit, window, transform=HALF_METRE):
    found, wanted = shapely.Polygon(hit.corners), outline(window, transform)
    return (found & wanted).area > 0.95 * (found | wanted).area


def wait_until(condition, seconds=120):
    """Keep Qt's events going until the condition holds. The limit only ends a hung test."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        QCoreApplication.processEvents()
        time.sleep(0.005)
