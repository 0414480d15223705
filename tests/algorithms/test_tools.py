import json
import shutil
import subprocess

import pytest
import shapely
from osgeo import gdal
from qgis import processing
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)

from landsift.algorithms.index_location import index_of
from landsift.devtools.package import write_zip
from landsift.models.index.store import open_index
from landsift.tests.helpers import COPY, TREE, UTM, meadow, outline, write_raster

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")]
FEW_TILES = {"TILE_SIZE": 256, "OVERLAP": 0, "LEVELS": 1}


def extent(window):
    left, bottom, right, top = outline(window).bounds
    return f"{left},{right},{bottom},{top} [{UTM}]"


def layer_of(*shapes):
    layer = QgsVectorLayer(f"{shapes[0].geom_type}?crs={UTM}", "examples", "memory")
    for shape in shapes:
        feature = QgsFeature()
        feature.setGeometry(QgsGeometry.fromWkt(shape.wkt))
        layer.dataProvider().addFeature(feature)
    return layer


def build(**parameters):
    values = {"OUTPUT": "TEMPORARY_OUTPUT", **FEW_TILES, **parameters}
    return processing.run("landsift:buildindex", values)


def test_results_arrive_styled_with_their_fields(site, index):
    parameters = {"INDEX": str(index), "EXTENT": extent(TREE), "COUNT": 5}
    parameters |= dict.fromkeys(("OUTPUT", "HEATMAP"), "TEMPORARY_OUTPUT")
    processing.runAndLoadResults("landsift:searchsimilar", parameters)
    [hits] = QgsProject.instance().mapLayersByName("Similar patches")
    [heatmap] = QgsProject.instance().mapLayersByName("Similarity")
    features = list(hits.getFeatures())
    assert hits.fields().names() == ["rank", "score", "source", "query"]
    assert [feature["rank"] for feature in features] == [1, 2, 3, 4, 5]
    assert features[0]["source"] == str(site / "meadow.tif")
    corners = {feature.geometry().boundingBox().xMinimum() for feature in features[:2]}
    assert corners == {outline(TREE).bounds[0], outline(COPY).bounds[0]}
    assert hits.crs().authid() == heatmap.crs().authid() == UTM
    assert hits.labelsEnabled()
    assert heatmap.renderer().type() == "singlebandpseudocolor"


def test_examples_from_a_memory_layer_are_ranked_each(index):
    examples = layer_of(outline(TREE).centroid, outline((0, 256, 128, 128)).centroid)
    parameters = {"INDEX": str(index), "EXAMPLES": examples, "EACH": True, "COUNT": 2}
    hits = processing.run("landsift:searchsimilar", {**parameters, "OUTPUT": "memory:"})["OUTPUT"]
    assert [(f["query"], f["rank"]) for f in hits.getFeatures()] == [(1, 1), (1, 2), (2, 1), (2, 2)]


def test_crs_nodata_and_bands_set_in_qgis_win_and_the_layer_learns_its_index(site):
    layer = QgsRasterLayer(str(site / "meadow.tif"))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32613"))
    layer.dataProvider().setUserNoDataValue(3, [QgsRasterRange(17, 17)])
    QgsProject.instance().addMapLayer(layer)
    output = build(INPUT=[layer.id()], BANDS="3; 2; 1")["OUTPUT"]
    scene = open_index(output).sources[0].scene
    assert ("zone 13N" in scene.crs, scene.nodata, scene.bands) == (True, (17,), (3, 2, 1))
    assert str(index_of(layer)) == output


def test_a_folder_an_area_and_polygons_choose_the_tiles(site):
    assert build(FOLDER=str(site))["TILES"] == 9
    assert build(FOLDER=str(site), AREA=extent((10, 10, 300, 50)))["TILES"] == 2
    corners = layer_of(outline((0, 0, 9, 9)), outline((700, 600, 9, 9)))
    assert build(FOLDER=str(site), BOUNDARY=corners)["TILES"] == 2


def test_bad_parameters_are_named(site):
    tiles = QgsRasterLayer("type=xyz&url=file:///{z}/{x}/{y}.png", "basemap", "wms")
    for parameters, message in (
        ({}, "nothing to index"),
        ({"INPUT": [tiles]}, "An online layer has no size"),
        ({"INPUT": [str(site / "meadow.tif"), "gone.tif"]}, '"gone.tif" does not exist'),
        ({"FOLDER": str(site), "BANDS": "red"}, "are not numbers"),
        ({"FOLDER": str(site), "BANDS": "1,2"}, "2 bands were chosen"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            build(**parameters)


def test_no_output_overwrites_an_input(own_site):
    index, image, examples = (own_site / n for n in ("meadow.landsift", "meadow.tif", "a.gpkg"))
    processing.run(
        "native:savefeatures", {"INPUT": layer_of(outline(TREE)), "OUTPUT": str(examples)}
    )
    common = {"INDEX": str(index), "EXAMPLES": f"{examples}|layername=a", "OUTPUT": "memory:"}
    before = image.read_bytes()
    for parameters, message in (
        ({"OUTPUT": str(examples)}, "is an input"),
        ({"HEATMAP": str(image)}, "is an input"),
        ({"INPUT": str(image), "HEATMAP": str(image)}, "is an input"),
        ({"HEATMAP": str(own_site / "h.tif"), "OUTPUT": "/no/such/a.gpkg"}, "does not exist"),
        ({"EXTENT": "0,1,0,1 [EPSG:99999]"}, "CRS of .* is unknown"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            processing.run("landsift:searchsimilar", common | parameters)
    assert QgsVectorLayer(str(examples)).featureCount() == 1
    assert image.read_bytes() == before
    assert not (own_site / "h.tif").exists()


def test_a_cancel_in_processing_stops_the_build(site, tmp_path):
    feedback, output = QgsProcessingFeedback(), tmp_path / "a.landsift"
    feedback.progressChanged.connect(feedback.cancel)
    parameters = {"FOLDER": str(site), "TILE_SIZE": 16, "OUTPUT": str(output)}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        processing.run("landsift:buildindex", parameters, feedback=feedback)
    assert not output.exists()


def test_a_model_chains_both_tools_with_a_native_one(site):
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm()
    for name, tool, values, link in (
        ("fill", "native:fillnodata", {"INPUT": str(site / "meadow.tif")}, {}),
        ("build", "landsift:buildindex", FEW_TILES, {"INPUT": "fill"}),
        (
            "search",
            "landsift:searchsimilar",
            {"EXTENT": extent(TREE), "COUNT": 4},
            {"INDEX": "build"},
        ),
    ):
        child = QgsProcessingModelChildAlgorithm(tool)
        child.setChildId(name)
        for key, value in values.items():
            child.addParameterSources(key, [source.fromStaticValue(value)])
        for key, earlier in link.items():
            child.addParameterSources(key, [source.fromChildOutput(earlier, "OUTPUT")])
        if name == "search":
            output = QgsProcessingModelOutput("hits")
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"hits": output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    [destination] = model.destinationParameterDefinitions()
    results = processing.run(model, {destination.name(): "memory:"})
    assert results[destination.name()].featureCount() == 4


def qgis_process(tool, **inputs):
    command = ["qgis_process", "run", f"landsift:{tool}", "-"]
    request = json.dumps({"inputs": inputs})
    return subprocess.run(command, input=request, capture_output=True, text=True, check=False)


def test_the_zip_builds_searches_and_fails_cleanly_in_qgis_process(site, tmp_path, plugins_folder):
    (plugins_folder / "landsift").unlink()
    shutil.unpack_archive(write_zip(tmp_path), plugins_folder)
    index, hits = str(tmp_path / "a.landsift"), tmp_path / "hits.geojson"
    built = qgis_process("buildindex", INPUT=[str(site / "meadow.tif")], OUTPUT=index, **FEW_TILES)
    assert json.loads(built.stdout)["results"] == {"OUTPUT": index, "TILES": 9}
    qgis_process("searchsimilar", INDEX=index, EXTENT=extent(TREE), COUNT=3, OUTPUT=str(hits))
    assert len(json.loads(before := hits.read_bytes())["features"]) == 3

    outside = extent((9000, 0, 50, 50))
    failed = qgis_process("searchsimilar", INDEX=index, EXTENT=outside, OUTPUT=str(hits))
    assert failed.returncode != 0
    assert "The rectangle lies outside the imagery" in failed.stderr
    assert "Traceback" not in failed.stdout + failed.stderr
    assert hits.read_bytes() == before


def test_words_wrong_examples_and_a_count_through_the_tool(index):
    right = layer_of(*(outline((0, top, 128, 128)).centroid for top in (128, 256, 384)))
    values = {"INDEX": str(index), "OUTPUT": "memory:", "NEGATIVES": layer_of(outline(TREE))}
    found = processing.run("landsift:searchsimilar", values | {"EXAMPLES": right, "FIND_ALL": True})
    assert 3 <= found["MATCHES"] == found["OUTPUT"].featureCount() < 20
    values |= {"TEXT": "grass", "AREA": extent(COPY), "NEGATIVES": None}
    [hit, *_] = processing.run("landsift:searchsimilar", values)["OUTPUT"].getFeatures()
    assert outline(COPY).intersects(shapely.from_wkt(hit.geometry().centroid().asWkt()))


def test_a_trained_hash_and_another_scene_update_an_index(own_site, chips):
    examples = {"EXAMPLES_FOLDER": str(chips)}
    model = processing.run("landsift:trainhash", examples | {"OUTPUT": "TEMPORARY_OUTPUT"})[
        "OUTPUT"
    ]
    values = {"INDEX": str(own_site / "meadow.landsift"), "HASH": model, "REMOVE": "meadow.tif\n"}
    updated = processing.run("landsift:updateindex", values | {"FOLDER": str(chips / "snow")})
    assert (updated["TILES"], open_index(updated["OUTPUT"]).code.kind) == (6, "learned")
    values = examples | {"CODES": ["planes", "radon"], "ENCODERS": ["fast"], "TOP": 2}
    scores = json.loads(processing.run("landsift:evaluateretrieval", values)["SCORES"])
    assert [score["encoder"] for score in scores] == ["clip-vit-b32"] * 2 + ["fast"] * 2


@pytest.mark.usefixtures("plugins_folder")
def test_qgis_process_writes_nothing_beside_the_imagery(tmp_path):
    (folder := tmp_path / "imagery").mkdir()
    member, vrt = write_raster(folder / "a.tif", meadow()), str(folder / "a.vrt")
    gdal.BuildVRT(vrt, [str(member)]).Close()
    before = {file: file.read_bytes() for file in folder.iterdir()}
    index, hits = str(tmp_path / "a.landsift"), str(tmp_path / "a.gpkg")
    qgis_process("buildindex", INPUT=[vrt], OUTPUT=index, **FEW_TILES)
    found = qgis_process("searchsimilar", INDEX=index, INPUT=vrt, EXTENT=extent(TREE), OUTPUT=hits)
    assert found.returncode == 0, found.stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
