import shutil
import zipfile

import numpy as np
import pytest
import rasterio
from osgeo import gdal

from landsift.api import (
    Cancelled,
    GridOptions,
    IndexOptions,
    LandSiftError,
    Query,
    RasterInput,
    build_index,
    close_indexes,
    preview_index,
    search_similar,
)
from landsift.models.index.journal import open_journal
from landsift.models.index.store import open_index
from landsift.tests.helpers import (
    FEW_TILES,
    TREE,
    TWO_LEVELS,
    meadow,
    region_of,
    write_raster,
)

pytestmark = pytest.mark.slow


def build(image, output, options=FEW_TILES, cancel_at=None):
    notes = []

    def progress(fraction, note=""):
        notes.append(note)
        if cancel_at and "Encoding" in "".join(notes) and fraction > cancel_at:
            raise Cancelled

    build_index([RasterInput(str(image))], output, options, progress)
    return "\n".join(filter(None, notes))


def embeddings(path):
    index = open_index(path)
    return index.embeddings(np.arange(len(index)))


def test_the_plan_is_told_and_is_what_gets_built(site, index):
    plan = preview_index([RasterInput(str(site / "meadow.tif"))], TWO_LEVELS)
    assert plan == "119 tiles of 128, 256 px (64, 128 m), from bands 1, 2, 3"
    assert len(open_index(index)) == 119


def test_a_cancelled_build_resumes_to_the_same_index(site, index, tmp_path):
    output = tmp_path / "new.landsift"
    with pytest.raises(Cancelled):
        build(site / "meadow.tif", output, TWO_LEVELS, cancel_at=0.4)
    with pytest.raises(LandSiftError, match="is unfinished; build it again to resume"):
        open_index(output)
    assert "Resuming after 48 tiles" in build(site / "meadow.tif", output, TWO_LEVELS)
    assert (embeddings(output) == embeddings(index)).all()
    assert {file.suffix for file in (tmp_path / "new.landsift.data").iterdir()} == {
        ".hash",
        ".shard",
    }


def test_the_old_index_stands_until_the_new_one_is_complete(own_site):
    image, output = own_site / "meadow.tif", own_site / "meadow.landsift"
    with pytest.raises(Cancelled):
        build(image, output, IndexOptions(GridOptions(128, 25)), cancel_at=0.1)
    assert len(open_index(output)) == 119
    assert "Resuming" not in build(image, output, FEW_TILES)
    assert len(open_index(output)) == 9
    assert len(list((own_site / "meadow.landsift.data").iterdir())) == 2


def test_an_unchanged_index_is_not_encoded_again_but_a_changed_one_is(own_site):
    image, output = own_site / "meadow.tif", own_site / "meadow.landsift"
    assert build(image, output, TWO_LEVELS).endswith("The index is up to date")
    write_raster(image, meadow()[:, :128, :128])
    build(image, output, TWO_LEVELS)
    assert len(open_index(output)) == 1


def test_empty_tiles_are_skipped(tmp_path):
    pixels = meadow()
    pixels[:, :, :512] = 0
    notes = build(write_raster(tmp_path / "a.tif", pixels), tmp_path / "a.landsift")
    assert "Hashing the tiles: 3 with data, 6 empty" in notes


def test_a_folder_gives_its_images_and_not_its_stray_files(tmp_path):
    (folder := tmp_path / "chips" / "trees").mkdir(parents=True)
    for number, name in enumerate(("a.png", "b.JPG", "c.tif")):
        chip = meadow()[:, 200:400, 200 * number : 200 * number + 200]
        write_raster(folder / name, chip, None, None)
    (folder / "notes.txt").write_text("field day")
    (folder / "._a.png").write_bytes(b"resource fork")
    build(folder.parent, output := tmp_path / "a.landsift", IndexOptions())
    result = search_similar(output, Query(image=str(folder / "b.JPG")))
    assert [hit.source for hit in result.hits][:1] == [str(folder / "b.JPG")]
    assert (len(result.hits), result.heatmap) == (3, None)
    with pytest.raises(LandSiftError, match="no georeferencing"):
        search_similar(output, Query((region_of(TREE),)))


def test_an_absurd_plan_is_refused_before_any_pixel_is_read(tmp_path):
    (image := tmp_path / "vast.vrt").write_text(
        '<VRTDataset rasterXSize="9000000" rasterYSize="9000000">'
        '<VRTRasterBand dataType="UInt16" band="1"/></VRTDataset>'
    )
    with pytest.raises(LandSiftError, match="past the limit of 20,000,000; choose a larger"):
        build(image, tmp_path / "a.landsift")
    assert list(tmp_path.iterdir()) == [image]


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_truncated_image_is_named(tmp_path, name):
    image = write_raster(tmp_path / name, meadow())
    image.write_bytes(image.read_bytes()[:300_000])
    with pytest.raises(LandSiftError, match=f'{name}" cannot be read'):
        build(image, tmp_path / "a.landsift")


def test_bad_input_is_named_and_harms_no_file(own_site):
    image, output = own_site / "meadow.tif", own_site / "meadow.landsift"
    (text := own_site / "notes.tif").write_text("not an image")
    (empty := own_site / "empty").mkdir()
    blank = write_raster(own_site / "blank.tif", np.full((1, 64, 64), np.nan, "float32"))
    elsewhere = IndexOptions(area=(region_of((5000, 0, 10, 10)),))
    for arguments, message in (
        ((text, output), "notes.tif.* is not a raster"),
        ((own_site / "gone.tif", output), "gone.tif.* does not exist"),
        ((empty, output), "holds no images"),
        (("/vsicurl/http://127.0.0.1/a.tif", output), "is online"),
        ((blank, output), "Every tile is empty"),
        ((image, output, elsewhere), "area lies outside"),
        ((image, image), "cannot be an index"),
        ((image, image / "a.landsift"), "cannot be written"),
    ):
        with pytest.raises(LandSiftError, match=message):
            build(*arguments)
    assert len(open_index(output)) == 119
    with rasterio.open(image) as dataset:
        assert (dataset.read() == meadow()).all()


def test_a_second_job_on_one_index_is_refused(site, tmp_path):
    output = tmp_path / "a.landsift"
    with open_journal(output, "first"), pytest.raises(LandSiftError, match="Another job"):
        build(site / "meadow.tif", output)


def test_an_index_finds_its_imagery_when_both_move_or_it_moves_alone(own_site, tmp_path):
    moved = own_site.rename(tmp_path / "moved")
    assert open_index(moved / "meadow.landsift").sources[0].scene.path == str(moved / "meadow.tif")
    build(moved / "meadow.tif", moved / "b.landsift")
    for name in ("b.landsift", "b.landsift.data"):
        shutil.move(moved / name, tmp_path)
    assert open_index(tmp_path / "b.landsift").sources[0].scene.path == str(moved / "meadow.tif")


def test_only_new_and_changed_rasters_are_encoded(tmp_path):
    def notes_of(*names, options=FEW_TILES):
        notes = []
        build_index(
            [tmp_path / n for n in names], output, options, lambda _, note="": notes.append(note)
        )
        return "\n".join(filter(None, notes))

    output = tmp_path / "a.landsift"
    for number in range(3):
        write_raster(tmp_path / f"{number}.tif", meadow()[:, :256, 256 * number :][..., :256])
    notes_of("0.tif", "1.tif")
    first = embeddings(output)
    assert "Hashing the tiles: 1 with data" in notes_of("2.tif", "1.tif", "0.tif")
    assert np.allclose(embeddings(output)[:2], first, atol=2e-3)
    typed_otherwise = IndexOptions(GridOptions(256, 0.0, 1))
    assert notes_of("0.tif", "1.tif", "2.tif", options=typed_otherwise).endswith("up to date")
    (tmp_path / "2.tif").rename(tmp_path / "moved.tif")
    assert "Encoding" not in notes_of("1.tif", "moved.tif")
    [hit] = search_similar(output, Query(image=str(tmp_path / "moved.tif"))).hits
    assert hit.source == str(tmp_path / "moved.tif")


def test_a_new_mask_file_band_order_or_archive_is_encoded_anew(tmp_path, monkeypatch):
    image, output = write_raster(tmp_path / "a.tif", meadow()[:, :256]), tmp_path / "a.landsift"

    def as_vrt(*bands):
        gdal.Translate(str(tmp_path / "a.vrt"), str(image), bandList=bands).Close()
        return tmp_path / "a.vrt"

    def zipped(name):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.write(image, "a.tif")
        return f"/vsizip/{tmp_path / name}/a.tif"

    build(as_vrt(1, 2, 3), output)
    assert "Encoding" in build(as_vrt(3, 2, 1), output)
    build(zipped("a.zip"), output)
    monkeypatch.setenv("LANDSIFT_CACHE", str(tmp_path / "another machine"))
    close_indexes()
    assert len(open_index(output)) == 3
    write_raster(image, meadow()[:, 256:512])
    zipped("a.zip")
    with pytest.raises(LandSiftError, match="has changed"):
        open_index(output)
    build(image, output)
    mask = write_raster(
        tmp_path / "a.tif.msk", np.tri(768, 256, -400, "u1").T[None] * 255, driver="GTiff"
    )
    with rasterio.open(mask, "r+") as dataset:
        dataset.update_tags(**{f"INTERNAL_MASK_FLAGS_{band}": 2 for band in (1, 2, 3)})
    assert "Encoding" in build(image, output)
    assert len(open_index(output)) < 3
