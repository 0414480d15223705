from dataclasses import replace

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from landsift.api import LandSiftError
from landsift.imagery.picture import read_picture
from landsift.imagery.reader import RasterReader
from landsift.imagery.stretch import fit_stretches
from landsift.tests.helpers import meadow, raster_of, write_raster


def picture(path, window=None, **overrides):
    with RasterReader(raster := raster_of(path, **overrides)) as reader:
        return read_picture(reader, window or raster.grid.window)


def as_seen(found):
    return found.resampled(lambda image: image)


def test_a_photo_is_left_as_it_is(tmp_path):
    assert (picture(write_raster(tmp_path / "a.tif", meadow())).planes == meadow()).all()


def test_type_gain_and_offset_do_not_change_the_picture(tmp_path):
    deep = picture(write_raster(tmp_path / "a.tif", meadow().astype("uint16") * 37 + 1000))
    real = picture(write_raster(tmp_path / "b.tif", meadow().astype("float32") / 900 - 0.1))
    assert np.abs(deep.planes.astype(int) - real.planes).max() <= 1
    assert (deep.planes == 255).mean() == pytest.approx(0.02, abs=0.01)


def test_a_window_has_the_stretch_of_the_whole_raster(tmp_path):
    path = write_raster(tmp_path / "a.tif", meadow().astype("uint16") * 37)
    part = picture(path, Window(10, 20, 30, 40))
    assert (part.planes == picture(path).planes[:, 20:60, 10:40]).all()


def test_chips_share_a_stretch(tmp_path):
    chips = [meadow()[:, :64, :64].astype("uint16") + offset for offset in (100, 3000)]
    paths = [write_raster(tmp_path / f"{n}.tif", chip) for n, chip in enumerate(chips)]
    dark, bright = fit_stretches([replace(raster_of(path), stretch=None) for path in paths])
    assert dark.stretch == bright.stretch
    assert dark.stretch.low[0] < 400 < 3000 < dark.stretch.high[0]


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [
        ("float32", np.nan, None),
        ("float32", -3.4e38, None),
        ("float64", -9.2e18, None),
        ("float32", -9999, None),
        ("float64", 0, -1.7e308),
        ("int16", -32768, None),
        ("int16", -5, -5),
        ("uint16", 0, None),
        ("uint16", 65535, None),
    ],
)
def test_fill_is_no_content_and_stays_out_of_the_stretch(tmp_path, dtype, fill, declared):
    pixels = meadow().astype(dtype) + 500
    clean = picture(write_raster(tmp_path / "clean.tif", pixels[:, :, 400:]))
    pixels[:, :, :400] = fill
    found = picture(write_raster(tmp_path / "filled.tif", pixels, nodata=declared))
    assert not found.content[:, :400].any()
    assert found.content[:, 400:].all()
    assert (found.planes[:, :, 400:] == clean.planes).all()


def test_alpha_and_mask_bands_hide_pixels(tmp_path):
    visible = np.full((1, 640, 768), 255, "uint8")
    visible[:, :100] = 0
    rgba = write_raster(tmp_path / "rgba.tif", np.vstack([meadow(), visible]))
    masked = write_raster(tmp_path / "masked.tif", meadow())
    with rasterio.open(masked, "r+") as dataset:
        dataset.write_mask(visible[0])
    for path in (rgba, masked):
        assert (picture(path).valid == (visible[0] > 0)).all()


def test_no_data_is_painted_in_the_mean_colour(tmp_path):
    pixels = np.full((3, 8, 8), [[[10]], [[120]], [[200]]], "uint8")
    pixels[:, :4] = 7
    found = picture(write_raster(tmp_path / "a.tif", pixels), nodata=(7,))
    assert (as_seen(found) == (10, 120, 200)).all()


def test_a_palette_gives_the_colours(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.array([[[0, 1]]], "uint8"), photometric="palette")
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {0: (0, 100, 0), 1: (250, 160, 255)})
    assert as_seen(picture(path)).tolist() == [[[0, 100, 0], [250, 160, 255]]]


def test_grey_fills_all_channels(tmp_path):
    image = as_seen(picture(write_raster(tmp_path / "a.tif", meadow()[:1])))
    assert image.std() > 30
    assert (image == image[..., :1]).all()


def test_bands_come_from_the_user_the_names_the_roles_or_the_count(tmp_path):
    def stack(count):
        return write_raster(tmp_path / f"{count}.tif", np.ones((count, 4, 4), "uint16"))

    with rasterio.open(named := stack(4), "r+") as dataset:
        dataset.descriptions = ("NIR", "Blue", "GREEN", "red")
    with rasterio.open(tagged := stack(5), "r+") as dataset:
        dataset.colorinterp = [ColorInterp[n] for n in ("gray", "green", "blue", "gray", "red")]
    assert raster_of(named).numbers == (4, 3, 2)
    assert raster_of(tagged).numbers == (5, 2, 3)
    assert raster_of(stack(13)).numbers == (4, 3, 2)
    assert raster_of(named, bands=(1, 4, 3)).numbers == (1, 4, 3)
    with pytest.raises(LandSiftError, match="has no band 9; choose from 1 to 4"):
        raster_of(named, bands=(9,))
