import json
import subprocess
import threading

import pytest
import shapely
from PIL import Image
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsLayoutExporter,
    QgsMapRendererCustomPainterJob,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)

from landsift.algorithms.briefing import assets
from landsift.tests import delta, landscape, valley
from landsift.tests.delta import house
from landsift.tests.helpers import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")]
TOOL, ALL, OWN = "landsift:reportimpact", "(whole map)", "(class map)"


@pytest.fixture
def given(tmp_path):
    houses = [house(100, 500), house(450, 500), house(900, 500), house(90_000, 0)]
    (schools := tmp_path / "schools.csv").write_text(
        "lon,lat\n{},{}\n".format(*delta.placed(shapely.Point(5, 900), "EPSG:4326").coords[0])
    )
    names = {"ADM1_EN": ["Delta"] * 2, "ADM2_EN": list(delta.ZONES)}
    return {
        "MAP": delta.class_map(tmp_path / "map.tif").path,
        "ASSETS": [
            delta.geojson(tmp_path / "houses.geojson", houses),
            str(schools),
            delta.people(tmp_path / "census.tif").path,
        ],
        "ZONES": delta.geojson(tmp_path / "zones.geojson", delta.ZONES.values(), **names),
        "REPORT": str(tmp_path / "a.html"),
        "TABLE": str(tmp_path / "a.csv"),
    }


def run(values):
    return delta.figures(processing.run(TOOL, values)["TABLE"])


def pdf_text(path):
    done = subprocess.run(["pdftotext", str(path), "-"], capture_output=True, text=True, check=True)
    return done.stdout


@pytest.mark.usefixtures("plugins_folder")
def test_qgis_process_writes_the_page_the_pdf_and_the_table(given, tmp_path):
    request = json.dumps({"inputs": {**given, "PDF": str(tmp_path / "a.pdf")}})
    command = ["qgis_process", "run", TOOL, "-"]
    subprocess.run(command, input=request, capture_output=True, text=True, check=True)
    found = delta.figures(given["TABLE"])
    assert (
        found["West", "houses", "flood", "count"] == found["West", "schools", "flood", "count"] == 1
    )
    assert found["East", "census", "flood", "people"] == pytest.approx(360, rel=0.01)
    text = pdf_text(tmp_path / "a.pdf")
    assert text.count("\f") == 1
    assert all(words in text for words in ("108 ha", "Unchecked", "West", "unobserved", "500 m"))


def test_a_task_draws_the_map_of_the_pdf_off_the_main_thread(given, tmp_path, monkeypatch):
    threads, render = [], QgsMapRendererCustomPainterJob.renderPrepared

    def watched(job):
        threads.append(threading.current_thread())
        render(job)

    monkeypatch.setattr(QgsMapRendererCustomPainterJob, "renderPrepared", watched)
    context, feedback, ends = QgsProcessingContext(), QgsProcessingFeedback(), []
    context.setProject(project := QgsProject.instance())
    tool = QgsApplication.processingRegistry().algorithmById(TOOL)
    task = QgsProcessingAlgRunnerTask(
        tool, given | {"PDF": str(tmp_path / "a.pdf")}, context, feedback
    )
    task.executed.connect(lambda succeeded, _: ends.append(succeeded))
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: ends)
    assert (ends, threads[0] is threading.main_thread()) == ([True], False)
    [layout] = project.layoutManager().layouts()
    assert layout.thread() == project.thread()
    subprocess.run(
        ["pdftoppm", "-r", "25.4", "-singlefile", "a.pdf", "a"], cwd=tmp_path, check=True
    )
    middle = layout.itemById("Map").sceneBoundingRect().center().toPoint()
    with Image.open(tmp_path / "a.ppm") as page:
        assert page.getpixel((middle.x() - 40, middle.y() + 20)) == pytest.approx(
            (31, 120, 255), abs=5
        )


def test_the_layout_stays_in_the_saved_project_and_spares_an_edited_one(given, tmp_path):
    title, project = "<i>[% 1+1 %] $CURRENT_DATE", QgsProject.instance()
    values = {**given, "PDF": str(tmp_path / "a.pdf"), "TITLE": title}
    processing.run(TOOL, values)
    assert title in pdf_text(tmp_path / "a.pdf").replace("\N{ZERO WIDTH SPACE}", "")
    [layout] = project.layoutManager().layouts()
    label = layout.itemById("Title")
    label.setText("Edited")
    processing.run(TOOL, values)
    assert project.write(str(tmp_path / "work.qgz"))
    project.clear()

    assert project.read(str(tmp_path / "work.qgz"))
    edited, second = project.layoutManager().layouts()
    assert (edited.itemById("Title").text(), second.name()) == ("Edited", f"{title} (2)")
    page, item = QgsLayoutExporter(edited).renderPageToImage(0, dpi=25.4), edited.itemById("Map")
    assert [layer.isValid() for layer in item.layers()] == [True] * 3
    west = item.sceneBoundingRect().center().toPoint()
    assert page.pixelColor(west.x() - 40, west.y() + 20).name() == "#1f78ff"


def test_outlines_give_the_same_figures_as_pixels_and_as_polygons(tmp_path):
    before, after = (tmp_path / name for name in ("before.tif", "after.tif"))
    valley.optical(before, valley.ground(event=False))
    valley.optical(after, valley.ground())
    values = {"INPUT": str(after), "BEFORE": str(before), "CLASSES": "flood"}
    outputs = dict.fromkeys(("OUTPUT", "POLYGONS"), "TEMPORARY_OUTPUT")
    processing.runAndLoadResults("landsift:fewshotsegment", values | outputs)
    for name, rest in (("Class map", "normal"), ("Outlines", "outside the polygons")):
        [styled] = QgsProject.instance().mapLayersByName(name)
        page = tmp_path / "a.html"
        found = run({"MAP": styled, "REPORT": str(page), "TABLE": "TEMPORARY_OUTPUT"})
        flood = valley.HECTARES_PER_PIXEL * valley.FLOOD.sum()
        assert found[ALL, OWN, "flood", "ha"] == pytest.approx(flood, rel=0.01)
        assert found[ALL, OWN, rest, "ha"] == pytest.approx(4320 - flood, rel=0.01)
        assert "No examples were marked." in page.read_text("utf-8")


def test_land_cover_with_points_from_samplereference(tmp_path):
    mapped = str(landscape.write(tmp_path / "map.tif", landscape.layout()))
    drawn = {"MAP": mapped, "COUNT": 20, "OUTPUT": "TEMPORARY_OUTPUT"}
    points = processing.run("landsift:samplereference", drawn)["OUTPUT"]
    column = points.fields().lookupField("reference")
    truth = {p.id(): {column: 20 if p.id() % 7 == 0 else p["class"]} for p in points.getFeatures()}
    points.dataProvider().changeAttributeValues(truth)
    given = {"MAP": mapped, "REFERENCE": points, "REPORT": "TEMPORARY_OUTPUT"}
    table = processing.run(TOOL, {**given, "LEGEND": "globeland30", "TABLE": "TEMPORARY_OUTPUT"})[
        "TABLE"
    ]
    assessed = json.loads(processing.run("landsift:assessaccuracy", given)["CLASSES"])
    [forest] = [entry for entry in assessed if entry["code"] == 20]
    estimate, high = (
        delta.figures(table, c)[ALL, OWN, "Forest", "ha"] for c in ("estimate", "high_95")
    )
    assert estimate == pytest.approx(100 * forest["estimated_km2"], rel=1e-4)
    assert high - estimate == pytest.approx(100 * forest["estimated_margin_km2"], rel=1e-4)


def test_coarser_tiles_are_not_counted_again(given, tmp_path):
    tiles = [house(0, 0, 400), house(0, 0, 200), house(200, 0, 200)]
    columns = {"class": ["flood", "flood", "normal"], "score": [1.0] * 3, "level": [1, 0, 0]}
    found = run({**given, "MAP": delta.geojson(tmp_path / "tiles.geojson", tiles, **columns)})
    assert found[ALL, OWN, "flood", "ha"] == pytest.approx(4, rel=0.002)


def test_found_objects_are_one_class(given, tmp_path):
    ships = delta.geojson(tmp_path / "a.geojson", [house(5, 5), house(500, 5)], score=[0.5, 0.9])
    found = run({**given, "MAP": QgsVectorLayer(ships, "ships"), "ASSETS": None})
    assert found["West", OWN, "ships", "count"] == found["East", OWN, "ships", "count"] == 1


def test_a_large_layer_of_assets_is_read_only_near_the_map(given, tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "_FEATURES_READ_WHOLE", 1)
    assert run(given)[ALL, "houses", "flood", "count"] == 2
    assert "not counted: 1 of the houses" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"ASSETS": ["missing.gpkg"]}, "missing.gpkg"),
        ({"ZONE_FIELD": "district"}, 'no field "district"'),
        ({"AFFECTED": "mud"}, 'no class "mud"'),
    ],
)
def test_wrong_input_is_named(given, wrong, words):
    with pytest.raises(QgsProcessingException, match=words):
        run(given | wrong)


def test_it_stands_among_the_disaster_tools():
    assert QgsApplication.processingRegistry().algorithmById(TOOL).groupId() == "disasters"


def test_an_asset_is_not_overwritten(given):
    with pytest.raises(QgsProcessingException, match="is an input"):
        run({**given, "TABLE": given["ASSETS"][1]})
