"""A made-up landscape whose classes, changes and wrong labels are known."""

import numpy as np
import rasterio
from affine import Affine
from osgeo import gdal

from landsift.api import ImageInput, RasterInput
from landsift.tests.helpers import write_raster

THIRTY_METRES = Affine(30, 0, 500_000, 0, -30, 4_000_000)
CROP, FOREST, WATER, TOWN, BARE = 10, 20, 60, 80, 90
# Reflectance x 10,000 in blue, green, red, NIR, SWIR1 and SWIR2.
SPECTRA = {
    CROP: (600, 950, 800, 3800, 2400, 1300),
    FOREST: (300, 520, 330, 2900, 1350, 600),
    WATER: (620, 700, 480, 260, 140, 110),
    TOWN: (1300, 1450, 1600, 1900, 2100, 1950),
    BARE: (1500, 2000, 2600, 3200, 4000, 3500),
}
FELLED, MISLABELLED = np.s_[10:25, 50:70], np.s_[60:75, 90:110]


def layout():
    """Return 200 x 200 codes in five stripes."""
    return np.repeat(np.array(list(SPECTRA), np.uint8), 40)[None].repeat(200, axis=0)


def image_of(codes, seed):
    """Each date shares the ground's own texture, and adds its own noise."""
    table = np.zeros((256, 6))
    table[list(SPECTRA)] = list(SPECTRA.values())
    texture = np.random.default_rng(0).normal(1, 0.06, codes.shape)
    noise = np.random.default_rng(seed).normal(1, 0.025, (6, *codes.shape))
    return (table[codes].transpose(2, 0, 1) * texture * noise).astype(np.uint16)


def write(path, pixels, transform=THIRTY_METRES, **profile):
    return write_raster(path, pixels.reshape(-1, *pixels.shape[-2:]), transform, **profile)


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read().squeeze()


class Landscape:
    """Forest is felled for a town, and the old map calls a piece of the lake forest."""

    def __init__(self, folder):
        self.folder, self.old, self.truth = folder, layout(), layout()
        self.truth[FELLED], self.old[MISLABELLED] = TOWN, FOREST
        later = image_of(self.truth, seed=2) * 1.3 + 200  # Another sensor.
        self.map = RasterInput(str(write(folder / "map.tif", self.old)))
        self.before = ImageInput.of(write(folder / "before.tif", image_of(layout(), seed=1)))
        self.after = ImageInput.of(write(folder / "after.tif", later.astype(np.uint16)))


def write_named(path, pixels, names, transform=THIRTY_METRES, **profile):
    with rasterio.open(write(path, pixels, transform, **profile), "r+") as dataset:
        dataset.descriptions = names
    return path


def write_netcdf(path, variables):
    """Write arrays by name, all on the landscape's grid."""
    stack = write(path.with_suffix(".stack.tif"), np.stack(list(variables.values())))
    gdal.Translate(str(path), str(stack), format="netCDF", creationOptions=["FORMAT=NC4"]).Close()
    with gdal.OpenEx(str(path), gdal.OF_MULTIDIM_RASTER | gdal.OF_UPDATE) as dataset:
        for number, name in enumerate(variables, 1):
            array = dataset.GetRootGroup().OpenMDArray(f"Band{number}")
            array.DeleteAttribute("long_name")
            array.Rename(name)
    return path
