"""The page, its tables, and how it reads the names of classes."""

import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from PIL import Image

from landsift import api
from landsift.models.briefing.classes import Classes
from landsift.tests import delta
from landsift.tests.delta import report
from landsift.tests.helpers import write_raster


@pytest.mark.parametrize(
    ("names", "affected"),
    [
        ("flood,water,normal", "flood"),
        (
            "no-damage,minor-damage,destroyed,un-classified,major-damage",
            "destroyed,major-damage,minor-damage",
        ),
        ("damaged,intact,unobserved", "damaged"),
        ("burn scar,unburnt,cloud", "burn scar"),
        ("洪水,other,unknown", "洪水"),
        ("Water,Trees,Flooded vegetation,Crops", ""),
        ("forest,town,other", ""),
        ("a,b,c,d,e,f,g,h,Burnt areas", ""),
        ("tin roof,tiled roof", ""),
    ],
)
def test_names_tell_what_is_affected(names, affected):
    classes, _ = Classes.of([(name, "") for name in names.split(",")], ())
    assert ",".join(classes.names[n] for n in classes.affected) == affected


def test_the_user_may_choose_what_is_affected():
    entries = [("flood", ""), ("Water", ""), ("normal", "")]
    assert Classes.of(entries, ["water"])[0].names[:2] == ["Water", "flood"]
    with pytest.raises(api.LandSiftError, match='no class "mud"'):
        Classes.of(entries, ["mud"])


def grey(path, level):
    pixels = np.full((3, 200, 200), level, np.uint8)
    return api.RasterInput(str(write_raster(path, pixels, delta.TEN_METRES)))


@pytest.mark.slow
def test_the_page_is_whole_in_itself_and_keeps_text_as_text(tmp_path):
    mapped = delta.class_map(tmp_path / "map.tif", names=("<b>flood", "normal"))
    zones = delta.shapes("z", delta.ZONES.values(), ("=1+1", "<script>"))
    images = {
        "image": grey(tmp_path / "S2_20240503T1030.tif", 200),
        "before": grey(tmp_path / "b.tif", 60),
    }
    options = api.BriefingOptions(title="<img src=x>", credits="<i>", before_date="April")
    briefing, found = report(tmp_path, mapped, options, zones=zones, **images)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert not re.search(
        r"<script|<img src=x|<b>flood|<i>|http", re.sub(r"base64,[^\"]+", "", page)
    )
    assert ("'=1+1", "(class map)", "<b>flood", "ha") in found
    assert [photo.caption for photo in briefing.frame.photos] == [
        "Before: April",
        "After: 2024-05-03",
    ]
    drawn, before, after = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(text))))
        for text in re.findall(r'src="data:image/jpeg;base64,([^"]+)"', page)
    )
    assert (np.median(before), np.median(after)) == (60, 200)
    rows, columns = drawn.shape[:2]
    assert np.ptp(drawn[rows // 2, columns // 6]) > 30  # The flood is in the west.
    assert np.ptp(drawn[rows // 2, columns // 2]) < 5
    assert drawn[rows // 20, columns // 2, 0] < 180  # The cloud is in the north.


@pytest.mark.slow
def test_a_batch_shares_one_table_and_a_second_run_renews_its_rows(tmp_path):
    outputs = api.BriefingOutputs(combined=tmp_path / "all.csv")

    def run(east, flooded):
        pixels = np.full((1, 10, 10), 2, np.uint8)
        pixels[..., :flooded] = 1
        transform = delta.TEN_METRES @ Affine.translation(east, 0)
        mapped = delta.class_map(tmp_path / "map.tif", pixels, transform)
        api.report_impact(mapped, tmp_path / "a.html", outputs=outputs)

    for scene in ((0, 1), (50, 2), (0, 3)):
        run(*scene)
    floods = [row for row in delta.rows(outputs.combined) if row["class"] == "flood"]
    assert [round(float(row["mapped"]), 2) for row in floods] == [0.2, 0.3]
    assert all(float(row["longitude"]) < 0 for row in floods)

    burn = delta.class_map(tmp_path / "map.tif", np.ones((1, 10, 10), "u1"), names=("burn scar",))
    api.report_impact(burn, tmp_path / "a.html", outputs=outputs)
    assert [row for row in delta.rows(outputs.combined) if row["class"] == "flood"] == floods

    outputs.combined.write_text("my,own\n1,2\n")
    with pytest.raises(api.LandSiftError, match="is another table"):
        run(0, 1)
    assert outputs.combined.read_text() == "my,own\n1,2\n"


def test_a_stored_combined_table_is_carried_on(tmp_path):
    stored = Path(__file__).with_name("format_1.csv")
    outputs = api.BriefingOutputs(combined=Path(shutil.copy(stored, tmp_path)))
    mapped, options = delta.class_map(tmp_path / "map.tif"), api.BriefingOptions(scene="monday")
    api.report_impact(mapped, tmp_path / "a.html", options=options, outputs=outputs)
    floods = [row for row in delta.rows(outputs.combined) if row["class"] == "flood"]
    found = [(row["scene"], round(float(row["mapped"]))) for row in floods]
    assert found == [("sunday", 292), ("monday", 108)]


def test_a_map_without_a_crs_and_coordinates_that_do_not_fit_are_refused(tmp_path):
    with pytest.raises(api.LandSiftError, match="set its CRS"):
        report(tmp_path, delta.class_map(tmp_path / "map.tif", crs=None))
    zones = api.VectorInput("districts", delta.regions([delta.placed(delta.FLOOD)], "EPSG:4326"))
    with pytest.raises(api.LandSiftError, match='"districts" do not fit its CRS'):
        report(tmp_path, delta.class_map(tmp_path / "map.tif"), zones=zones)
