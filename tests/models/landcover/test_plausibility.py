"""The guards stop wrong legends and band orders, and let odd but right scenes pass."""

import numpy as np
import pytest
import rasterio

from landsift import api
from landsift.devtools import samples
from landsift.tests.landscape import read, write

# Reflectance in blue, green, red, NIR, SWIR1 and SWIR2, and the code in GlobeLand30 and WorldCover.
COVERS = {
    "water": ((0.06, 0.07, 0.045, 0.02, 0.012, 0.009), 60, 80),
    "town": ((0.11, 0.13, 0.15, 0.21, 0.23, 0.2), 80, 50),
    "sand": ((0.2, 0.3, 0.42, 0.5, 0.62, 0.56), 90, 60),
    "snow": ((0.9, 0.9, 0.88, 0.78, 0.09, 0.08), 100, 70),
    "forest": ((0.03, 0.05, 0.03, 0.3, 0.13, 0.06), 20, 10),
    "crops": ((0.06, 0.095, 0.08, 0.38, 0.24, 0.13), 10, 40),
}
UNITS = {
    "reflectance": lambda values: values.astype("f4"),
    "Collection 2 numbers": lambda values: ((values + 0.2) / 2.75e-5).astype("u2"),
}


def scene(mostly):
    """Seven tenths are of one cover. Visible light, near and shortwave infrared vary apart."""
    kinds = np.repeat([mostly] * 7 + ["town", "forest", "crops"], 1000).reshape(100, 100)
    random = np.random.default_rng(0)
    own = random.normal(1, 0.06, (3, 100, 100))[[0, 0, 0, 1, 2, 2]]
    spectra = np.moveaxis([[COVERS[kind][0] for kind in row] for row in kinds], -1, 0)
    values = spectra * own * random.normal(1, 0.08, (100, 100)) + random.normal(0, 0.002, own.shape)
    return kinds, values


def refine(folder, codes, image, legend, **options):
    old = api.RasterInput(str(write(folder / "map.tif", codes.astype("u1"))))
    given = api.ImageInput.of(write(folder / "image.tif", image), **options)
    api.refine_landcover(old, given, folder / "refined.tif", api.RefineOptions(legend))
    return read(folder / "refined.tif")


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("mostly", ["water", "sand", "snow", "town"])
def test_right_input_passes_whatever_the_scene_mostly_is(tmp_path, mostly, unit):
    kinds, values = scene(mostly)
    for column, legend in enumerate(("globeland30", "worldcover"), 1):
        codes = np.vectorize(lambda kind, column=column: COVERS[kind][column])(kinds)
        assert (refine(tmp_path, codes, UNITS[unit](values), legend) == codes).mean() > 0.8


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("mostly", ["water", "town"])
def test_worldcover_does_not_pass_for_globeland30(tmp_path, mostly, unit):
    kinds, values = scene(mostly)
    codes = np.vectorize(lambda kind: COVERS[kind][2])(kinds)
    with pytest.raises(api.LandSiftError, match='Read as "globeland30"'):
        refine(tmp_path, codes, UNITS[unit](values), "auto")


@pytest.mark.parametrize("scale", [1, 0.002])
def test_raleigh_passes_only_under_the_legend_of_its_codes(tmp_path, scale):
    with rasterio.open(samples.LAND_COVER.fetch()) as dataset:
        classes = dataset.read(1, masked=True).filled(0).astype(int)
    with rasterio.open(samples.LANDSAT.fetch()) as dataset:
        image = dataset.read(masked=True).filled(0).astype("f4") * scale
    legends = {
        "worldcover": (0, 50, 40, 30, 20, 10, 80, 60),
        "globeland30": (0, 80, 10, 30, 40, 20, 60, 90),
    }
    roles = ("blue", "green", "red", "nir", "swir1")
    for right, wrong in (legends, reversed(legends)):
        codes = np.array(legends[right])[classes]
        assert refine(tmp_path, codes, image, right, roles=roles).any()
        with pytest.raises(api.LandSiftError, match=f'Read as "{wrong}".* "{right}" fits'):
            refine(tmp_path, codes, image, wrong, roles=roles)
