import numpy as np
import pytest
import rasterio
from affine import Affine

from landsift.api import ImageInput, LandSiftError, RasterInput, prepare_image
from landsift.imagery.sensors import ROLES
from landsift.imagery.sources.describe import describe_image
from landsift.tests.landscape import THIRTY_METRES, read, write

SCENE = "LC08_L2SP_008059_20191201_20200825_02_T1"


def plain(value, side=4):
    return np.full((side, side), value, np.uint16)


@pytest.fixture
def landsat(tmp_path):
    lines = ['SENSOR_ID = "OLI_TIRS"', 'PROCESSING_LEVEL = "L2SP"']
    lines.append(f'FILE_NAME_QUALITY_L1_PIXEL = "{SCENE}_QA_PIXEL.TIF"')
    for band in range(2, 8):
        write(tmp_path / f"{SCENE}_SR_B{band}.TIF", plain(8000 + 1000 * band))
        lines.append(f'FILE_NAME_BAND_{band} = "{SCENE}_SR_B{band}.TIF"')
    for scale, offset in (("2.75e-05", -0.2), ("2.0000E-05", -0.1)):  # Level 2, then Level 1.
        lines += [f"REFLECTANCE_MULT_BAND_{band} = {scale}" for band in range(2, 8)]
        lines += [f"REFLECTANCE_ADD_BAND_{band} = {offset}" for band in range(2, 8)]
    quality = plain(21824)
    quality[0] = (22280, 23888, 1, 30048)  # Cloud, shadow, fill and snow.
    write(tmp_path / f"{SCENE}_QA_PIXEL.TIF", quality)
    (tmp_path / f"{SCENE}_MTL.txt").write_text("\n".join(lines))
    return tmp_path


@pytest.mark.parametrize("pattern", ["*_MTL.txt", "*_SR_B*", None])
def test_landsat_is_scaled_and_masked_from_its_mtl_folder_or_band_files(landsat, pattern):
    files = sorted(landsat.glob(pattern), reverse=True) if pattern else [landsat]
    prepare_image(ImageInput.of(*files), output := landsat / "out.tif")
    values = read(output)
    assert values[:, 1, 1] == pytest.approx(np.arange(10_000, 16_000, 1000) * 2.75e-5 - 0.2)
    assert np.isnan(values[0, 0]).tolist() == [True, True, True, False]
    prepared = describe_image(ImageInput.of(output))
    assert (prepared.roles, prepared.sensor, prepared.roles_guessed) == (
        ROLES,
        "oli-surface",
        False,
    )


def test_landsat_files_without_their_mtl_are_known_by_name(landsat):
    (landsat / f"{SCENE}_MTL.txt").unlink()
    image = describe_image(ImageInput.of(*sorted(landsat.iterdir(), reverse=True)))
    assert (image.roles, image.masks[0].role) == (ROLES, "qa_pixel")
    assert (image.bands[0].path[-6:], image.bands[0].offset) == ("B2.TIF", -0.2)


@pytest.mark.parametrize(
    ("clear", "hidden"),  # Plain, snow and a doubtful cloud; cloud, shadow or cirrus, and fill.
    [
        ((2720, 3744, 2752, 2724), (2800, 2976, 6816, 1)),
        ((672, 1696, 704, 676), (752, 928, 756, 1)),
        ((20480, 23552, 36864, 20512), (53248, 28672, 61440, 1)),
    ],
    ids=["collection 1, OLI", "collection 1, TM", "before the collections"],
)
def test_older_landsat_is_masked_by_its_bqa(tmp_path, clear, hidden):
    band = write(tmp_path / "L_B4.TIF", plain(9000))
    quality = write(tmp_path / "L_BQA.TIF", np.uint16([clear, clear, hidden, hidden]))
    by_name = ImageInput((RasterInput(str(band)),), ("red",), RasterInput(str(quality)))
    lines = ['SENSOR_ID = "OLI_TIRS"', "SUN_ELEVATION = 30", 'FILE_NAME_BAND_QUALITY = "L_BQA.TIF"']
    lines += [f'FILE_NAME_BAND_{number} = "L_B{number}.TIF"' for number in range(2, 8)]
    (metadata := tmp_path / "L_MTL.txt").write_text("\n".join(lines))
    for image in (ImageInput.of(metadata), by_name):
        prepare_image(image, output := tmp_path / "out.tif")
        assert np.isnan(read(output)).ravel().tolist() == [False] * 8 + [True] * 8


def test_sentinel2_gets_its_offset_mask_and_finest_grid(tmp_path):
    (folder := tmp_path / "GRANULE" / "L2A" / "IMG_DATA").mkdir(parents=True)
    fine, scene = THIRTY_METRES @ Affine.scale(0.5), plain(4, side=4)
    scene[0, 0] = 9
    red = plain(1500, side=8)
    red[7, 7] = 0
    files = {"B04_10m": (red, fine), "B04_20m": (plain(9), THIRTY_METRES)}
    files |= {"B11_20m": (plain(3000), THIRTY_METRES), "SCL_20m": (scene, THIRTY_METRES)}
    text = '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{n}">-1000</BOA_ADD_OFFSET>' for n in range(13))
    text += f"<BOA_ADD_OFFSET_VALUES_LIST>\n{offsets}</BOA_ADD_OFFSET_VALUES_LIST>"
    for name, (values, transform) in files.items():
        write(folder / f"T29UNU_{name}.tif", values, transform)
        text += f"<IMAGE_FILE>GRANULE/L2A/IMG_DATA/T29UNU_{name}</IMAGE_FILE>"
    (tmp_path / "MTD_MSIL2A.xml").write_text(f'<n1:Product xmlns:n1="urn:psd">{text}</n1:Product>')
    prepare_image(ImageInput.of(tmp_path), tmp_path / "out.tif")
    values = read(tmp_path / "out.tif")
    assert values[:, 4, 4] == pytest.approx((0.05, 0.2))
    assert np.argwhere(np.isnan(values[1])).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1], [7, 7]]


@pytest.mark.parametrize(
    ("names", "bands"),
    [
        (("nir", "Red", "Green", "Blue", "SWIR_1", "swir22"), [4, 3, 2, 1, 5, 6]),
        (("SR_B1", "SR_B2", "SR_B3", "SR_B4", "SR_B5", "SR_B6", "SR_B7"), [2, 3, 4, 5, 6, 7]),
        (("B2", "B3", "B4", "B5", "B8", "B8A", "B11", "B12"), [1, 2, 3, 5, 7, 8]),
        (
            ("band 1", "band 2", "band 3", "band 4", "band 5", "band 7", "band 6"),
            [1, 2, 3, 4, 5, 6],
        ),
    ],
)
def test_a_stack_is_read_by_its_band_names(tmp_path, names, bands):
    path = write(tmp_path / "a.tif", np.stack([plain(900)] * len(names)))
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names
    image = describe_image(ImageInput.of(path))
    assert (image.roles, [band.number for band in image.bands]) == (ROLES, bands)


def test_unclear_or_wrong_roles_are_asked_for(tmp_path):
    path = write(tmp_path / "a.tif", np.stack([plain(900)] * 7))
    for roles, message in (((), "give their roles"), (("red", "red"), "twice"), (("x",), "not a")):
        with pytest.raises(LandSiftError, match=message):
            prepare_image(ImageInput.of(path, roles=roles), tmp_path / "out.tif")


def test_a_last_band_of_fmask_codes_is_the_mask(tmp_path):
    path = write(tmp_path / "a.tif", np.stack([plain(900)] * 6 + [plain(4)]))
    image = describe_image(ImageInput.of(path))
    assert (image.roles, image.masks[0].role) == (ROLES, "fmask")
