import numpy as np
import pytest
import rasterio

from landsift import api
from landsift.api import ImageInput, LabelledRegions, LandSiftError, RasterInput, Region
from landsift.imagery import pixel_grid
from landsift.models.landcover import study_area
from landsift.models.landcover.relabel import EDITED
from landsift.tests.landscape import FOREST, SPECTRA, THIRTY_METRES, WATER, read, write

pytestmark = pytest.mark.slow


def box(rows, columns):
    left, top = THIRTY_METRES @ (columns.start, rows.start)
    right, bottom = THIRTY_METRES @ (columns.stop, rows.stop)
    return Region.box(left, bottom, right, top)


def point(row, column):
    return Region({"type": "Point", "coordinates": THIRTY_METRES @ (column + 0.5, row + 0.5)})


def update(land, corrections, **changes):
    notes, extras = [], api.UpdateOutputs(land.folder / "sure.tif", land.folder / "status.tif")
    api.update_landcover(
        **{"old_map": land.map, "after": land.after, "before": land.before, **changes},
        output=land.folder / "new.tif",
        extras=extras,
        progress=lambda _, note="": notes.append(note),
        corrections=LabelledRegions(*zip(*corrections, strict=True)),
    )
    return read(land.folder / "new.tif"), "\n".join(notes)


def test_corrections_are_final_even_against_the_image_and_under_cloud(land):
    patch, cloud = np.s_[150:160, 50:60], np.zeros((200, 200), np.uint8)
    cloud[155:] = 1
    mask = RasterInput(str(write(land.folder / "cloud.tif", cloud)))
    marks = [(box(*patch), "WATER bodies"), (point(5, 5), "20"), (point(900, 5), "20")]
    new, log = update(land, marks, after=ImageInput(land.after.files, mask=mask))
    edited = np.zeros((200, 200), bool)
    edited[patch] = edited[5, 5] = True
    assert (new[patch] == WATER).all()
    assert new[5, 5] == FOREST
    assert (new[~edited] == land.truth[~edited]).mean() > 0.99
    assert ((read(land.folder / "status.tif") == EDITED) == edited).all()
    assert (read(land.folder / "sure.tif")[edited] == 1).all()
    assert "1 of the corrections lie outside" in log
    with pytest.raises(LandSiftError, match="None of the corrections lies"):
        update(land, marks[2:])


def test_a_correction_teaches_a_new_class_from_outside_the_sample(land, monkeypatch):
    monkeypatch.setattr(study_area, "_WINDOW", 40)
    monkeypatch.setattr(study_area, "_EVEN_WINDOWS", 9)
    monkeypatch.setattr(pixel_grid, "BLOCK", 64)
    marked, other = np.s_[58:72, 10:30], np.s_[150:170, 10:30]
    pixels, panels = read(land.after.files[0].path), np.array([900, 800, 700, 900, 2600, 2400])
    for place in (marked, other):
        pixels[:, *place] = (
            pixels[:, *place]
            / pixels[:, *place].mean((1, 2), keepdims=True)
            * panels[:, None, None]
        )
    after = ImageInput.of(write(land.folder / "solar.tif", pixels))
    new, log = update(land, [(box(*marked), "Solar farm")], after=after)
    with rasterio.open(land.folder / "new.tif") as dataset:
        assert dataset.tags(1)[f"CLASS_{new[marked][0, 0]}"] == "Solar farm"
    assert (new[other] == new[marked][0, 0]).mean() > 0.8
    assert 'add classes that the map lacks: "Solar farm"' in log


def test_points_and_polygons_are_samples(land):
    regions = [point(100, 20), point(120, 60), point(120, 100), point(9, 140)]
    regions.append(box(*np.s_[20:30, 170:190]))
    samples = LabelledRegions(tuple(regions), tuple(map(str, SPECTRA)))
    api.classify_pixels(samples, land.after, output := land.folder / "new.tif")
    assert (read(output) == land.truth).mean() > 0.97


def test_one_odd_correction_does_not_sway_the_rest_of_the_map(land):
    """Half of the lake is declared forest, which the water elsewhere must outweigh."""
    lake = land.truth == WATER
    rows, columns = (slice(n.min(), n.max() + 1) for n in np.nonzero(lake))
    half = slice(rows.start, (rows.start + rows.stop) // 2), columns
    update(land, [(box(*half), "20")])
    lake[half] = False
    assert np.median(read(land.folder / "sure.tif")[lake]) > 0.95
