"""Archives, NetCDF, KML and tables of coordinates open as they were downloaded."""

import shutil

import numpy as np
import pytest
import rasterio.warp
from qgis.core import QgsProcessingException, QgsVectorLayer

from landsift import api
from landsift.models.index.store import open_index
from landsift.tests import town
from landsift.tests.helpers import FEW_TILES, HALF_METRE, UTM
from landsift.tests.landscape import image_of, layout, read, write, write_netcdf

pytestmark = pytest.mark.slow
SCENE = "LC08_L2SP_008059_20191201_20200825_02_T1"
IMAGE, CLOUD = image_of(layout(), seed=1)[:, :64], np.s_[:10]
MSI = ("B02", "B03", "B04", "B8A", "B11", "B12")


def flags(clear, cloudy):
    quality = np.full(IMAGE.shape[1:], clear, "u2")
    quality[CLOUD] = cloudy
    return quality


def landsat(folder):
    lines = ['SENSOR_ID = "OLI_TIRS"', 'PROCESSING_LEVEL = "L2SP"']
    lines.append(f'FILE_NAME_QUALITY_L1_PIXEL = "{SCENE}_QA_PIXEL.TIF"')
    write(folder / f"{SCENE}_QA_PIXEL.TIF", flags(21824, 22280))
    for number, band in enumerate(IMAGE, 2):
        write(folder / f"{SCENE}_SR_B{number}.TIF", ((band / 1e4 + 0.2) / 2.75e-5).astype("u2"))
        lines.append(f'FILE_NAME_BAND_{number} = "{SCENE}_SR_B{number}.TIF"')
        lines += [
            f"REFLECTANCE_MULT_BAND_{number} = 2.75e-05",
            f"REFLECTANCE_ADD_BAND_{number} = -0.2",
        ]
    (folder / f"{SCENE}_MTL.txt").write_text("\n".join(lines))


def sentinel2(folder):
    (images := folder / "S2A_MSIL2A.SAFE" / "GRANULE" / "L2A" / "IMG_DATA").mkdir(parents=True)
    text = "<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
    text += "".join(f'<BOA_ADD_OFFSET band_id="{n}">-1000</BOA_ADD_OFFSET>' for n in range(13))
    for name, band in zip((*MSI, "SCL"), (*IMAGE + 1000, flags(4, 9)), strict=True):
        write(images / f"T29UNU_{name}_60m.tif", band)
        text += f"<IMAGE_FILE>GRANULE/L2A/IMG_DATA/T29UNU_{name}_60m</IMAGE_FILE>"
    (images.parents[2] / "MTD_MSIL2A.xml").write_text(f"<Product>{text}</Product>")


def hls(folder):
    names = [*(f"B0{number}" for number in range(2, 8)), "Fmask"]
    for name, band in zip(names, (*IMAGE, flags(64, 66)), strict=True):
        write(folder / f"HLS.L30.T33TVM.2023190T095012.v2.0.{name}.tif", band)


def openeo(folder):
    write_netcdf(folder / "openEO.nc", dict(zip((*MSI, "SCL"), (*IMAGE, flags(4, 9)), strict=True)))
    (folder / "openEO.stack.tif").unlink()


def packed(tmp_path, product, form):
    (folder := tmp_path / "j.doe" / "order").mkdir(parents=True)
    product(folder)
    if form == "file":
        return str(next(folder.iterdir()))
    archive = shutil.make_archive(str(folder), form, folder)
    shutil.rmtree(folder)
    return archive


def assert_scaled_and_masked(values):
    assert np.isnan(values[:, CLOUD]).all()
    assert np.allclose(values[:, 10:], IMAGE[:, 10:] / 1e4, atol=1e-4)


DOWNLOADS = [
    (landsat, "tar"),
    (landsat, "gztar"),
    (sentinel2, "zip"),
    (hls, "zip"),
    (openeo, "file"),
]


@pytest.mark.parametrize(("product", "form"), DOWNLOADS)
def test_a_download_is_prepared_without_unpacking(run, tmp_path, product, form):
    download, output = packed(tmp_path, product, form), tmp_path / "a.tif"
    for given in ({"PRODUCT": download}, {"INPUT": [download]}):
        run("prepareimage", OUTPUT=output, **given)
        assert_scaled_and_masked(read(output))
    run("detectchange", BEFORE=download, AFTER=output, OUTPUT=(change := tmp_path / "change.tif"))
    assert (read(change)[10:] == 0).all()
    assert len(list((tmp_path / "j.doe").rglob("*.*"))) == 1


@pytest.mark.parametrize(("product", "form"), DOWNLOADS[::2])
def test_a_download_is_indexed_in_true_colour_and_survives_a_move(tmp_path, product, form):
    download = packed(tmp_path, product, form)
    api.build_index([download], tmp_path / "j.doe" / "a.landsift", FEW_TILES)
    index = (tmp_path / "j.doe").rename(tmp_path / "moved") / "a.landsift"
    if form == "tar":  # Its members cannot be vetted, so it must be allowed where it lies now.
        api.update_index(index, [download.replace("j.doe", "moved")])
    [source] = open_index(index).sources
    assert source.raster.roles == ("red", "green", "blue")
    assert len(api.render_thumbnails(index, [0])) == 1


@pytest.mark.parametrize("members", ["MTL.txt", "SR_B2.TIF SR_B3.TIF SR_B4.TIF"])
def test_vsitar_keeps_the_mask(prepare, tmp_path, members):
    archive = packed(tmp_path, landsat, "tar")
    values, _ = prepare(*(f"/vsitar/{archive}/{SCENE}_{member}" for member in members.split()))
    assert np.isnan(values).all(axis=(0, 2)).tolist() == [True] * 10 + [False] * 54


def test_a_broken_or_second_download_is_named(prepare, tmp_path):
    archive = packed(tmp_path, landsat, "zip")
    with pytest.raises(api.LandSiftError, match="give it alone"):
        prepare(archive, archive)
    with open(archive, "r+b") as file:
        file.truncate(5000)
    with pytest.raises(api.LandSiftError, match=r"order.zip.* cannot be read.*download it again"):
        prepare(archive)


CELLS = {"meadow": [(0, 0), (1, 1)], "forest": [(3, 0), (3, 1)], "burn scar": [(1, 4), (2, 5)]}


def places(crs="EPSG:4326"):
    for name, cells in CELLS.items():
        for row, column in cells:
            x, y = HALF_METRE @ ((column + 0.5) * town.SIDE, (row + 0.5) * town.SIDE)
            yield name, *(axis[0] for axis in rasterio.warp.transform(UTM, crs, [x], [y]))


def kml():
    folders = dict.fromkeys(CELLS, "")
    for number, (name, x, y) in enumerate(places()):
        point = f"<Point><coordinates>{x},{y},0</coordinates></Point>"
        folders[name] += f"<Placemark><name>Point {number}</name>{point}</Placemark>"
    body = "".join(f"<Folder><name>{n}</name>{marks}</Folder>" for n, marks in folders.items())
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'


def table(header, line, crs="EPSG:4326"):
    return "\n".join([header, *(line.format(*place) for place in places(crs))])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.kml", kml()),
        ("a.csv", table("longitude,latitude,class", "{1},{2},{0}")),
        ("a.csv", table("Field trip\n\nClass;Lat;Lon", "{0};{2};{1}").replace(".", ",")),
        ("a.csv", table("x,y,class", "{1},{2},{0}", UTM)),
    ],
    ids=["kml", "csv", "typed csv", "projected csv"],
)
def test_examples_come_from_folders_or_from_coordinates(run, burnt, tmp_path, name, text):
    (examples := tmp_path / name).write_text(text)
    values = {"INPUT": burnt, "TILE_SIZE": town.SIDE, "OUTPUT": tmp_path / "a.gpkg"}
    tiles = QgsVectorLayer(run("fewshotclassify", EXAMPLES=examples, **values)["OUTPUT"])
    found = {divmod(number, 6): tile["class"] for number, tile in enumerate(tiles.getFeatures())}
    assert {n: [found[cell] for cell in cells] for n, cells in CELLS.items()} == {
        name: [name] * 2 for name in CELLS
    }


def test_a_row_without_a_place_is_named(run, burnt, tmp_path):
    (examples := tmp_path / "a.csv").write_text("lon,lat,class\n-110.6,44.9,a\n-110.6,,b\n")
    with pytest.raises(QgsProcessingException, match=r'Line 3 of "a\.csv" has the place'):
        run("fewshotclassify", INPUT=burnt, EXAMPLES=examples, OUTPUT="memory:")
