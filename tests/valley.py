"""A made-up valley on two dates, with a lake, a flood and a burn whose outlines are known."""

import numpy as np
import rasterio
import shapely
from scipy.ndimage import gaussian_filter

from landsift import api
from landsift.tests import landscape
from landsift.tests.landscape import CROP, FOREST, THIRTY_METRES, WATER

ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
CHAR, SCORCHED, SNOW, CLOUD, GYPSUM, SAND, GLINT = range(1, 8)
_SPECTRA = {
    **landscape.SPECTRA,
    CHAR: (400, 450, 550, 800, 1500, 1700),
    SCORCHED: (400, 550, 600, 1700, 1700, 1450),
    SNOW: (8500, 8400, 8200, 7200, 600, 500),
    CLOUD: (6000, 5900, 5800, 6500, 4800, 3600),
    GYPSUM: (5800, 6200, 6500, 6900, 4500, 1800),
    SAND: (3400, 4200, 5000, 5600, 6400, 5200),
    GLINT: (4200, 4200, 4100, 3900, 3700, 3400),
}
HECTARES_PER_PIXEL = 0.09


def disc(row, column, radius, shape=(200, 240)):
    rows, columns = np.indices(shape)
    return np.hypot(rows - row, columns - column) < radius


LAKE, BURN = disc(50, 60, 20), disc(140, 180, 30)
FLOOD = disc(55, 65, 42) & ~LAKE


def ground(event=True):
    codes = np.full(LAKE.shape, CROP, np.uint8)
    codes[:, 130:], codes[170:, :50], codes[LAKE] = FOREST, landscape.TOWN, WATER
    if event:
        codes[FLOOD], codes[BURN], codes[disc(140, 180, 15)] = WATER, SCORCHED, CHAR
    return codes


def optical(path, codes, seed=0, roles=ROLES, **profile):
    """Write reflectance with some texture and noise."""
    table, random = np.zeros((256, 6)), np.random.default_rng(seed)
    table[list(_SPECTRA)] = list(_SPECTRA.values())
    texture = 1 + 0.3 * gaussian_filter(random.normal(size=codes.shape), 2)
    values = table[codes].transpose(2, 0, 1) * texture * random.normal(1, 0.03, (6, *codes.shape))
    return _write(path, values[[ROLES.index(r) for r in roles]] / 1e4, roles, **profile)


def radar(path, codes, seed=0):
    """Write VV and VH in dB, with the speckle of four looks."""
    speckle = np.random.default_rng(seed).gamma(4, 1 / 4, (2, *codes.shape))
    levels = np.where(codes == WATER, [[[-21]], [[-28]]], [[[-10]], [[-16]]])
    return _write(path, levels + 10 * np.log10(speckle), ("VV", "VH"))


def _write(path, values, names, **profile):
    with rasterio.open(landscape.write(path, values.astype(np.float32), **profile), "r+") as file:
        file.descriptions = names
    return api.ImageInput.of(path)


def at(row, column):
    return shapely.Point(THIRTY_METRES @ (column + 0.5, row + 0.5))


def marks(*rows):
    """Take (class, geometry) pairs."""
    regions = (api.Region(shapely.geometry.mapping(shape)) for _, shape in rows)
    return api.LabelledRegions(tuple(regions), tuple(name for name, _ in rows))


def outline(folder, scene, *rows, outputs=None, elsewhere=(), progress=lambda *_: None, **options):
    """Return the result, and a mask for each class name and for "unobserved"."""
    path, outputs = folder / "map.tif", outputs or api.OutlineOutputs()
    options = api.OutlineOptions(**options)
    found = api.segment_few_shot(scene, path, marks(*rows), options, outputs, elsewhere, progress)
    codes, names = landscape.read(path), ["unobserved", *(entry.name for entry in found.classes)]
    return found, {name: codes == code for code, name in enumerate(names)}


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()
