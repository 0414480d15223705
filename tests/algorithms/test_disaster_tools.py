from collections import Counter

import pytest
from qgis import processing
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProject,
    QgsVectorLayer,
)

from landsift.tests import town
from landsift.tests.helpers import UTM, write_raster

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")]
QUOTED = 'it\'s "burnt"'


def points(*rows):
    layer = QgsVectorLayer(f"Point?crs={UTM}&field=Kind:string", "examples", "memory")
    for name, cell in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(town.square(*cell).centroid.wkt))
        feature.setAttributes([name])
        layer.dataProvider().addFeature(feature)
    return layer


def classify(image, examples, load=False, **parameters):
    run = processing.runAndLoadResults if load else processing.run
    values = {"INPUT": str(image), "EXAMPLES": examples, "CLASS_FIELD": "kind", "TILE_SIZE": 128}
    return run("landsift:fewshotclassify", {**values, "OUTPUT": "TEMPORARY_OUTPUT", **parameters})


def test_a_styled_map_and_a_model_that_maps_alike(burnt):
    examples = points(("meadow", (1, 1)), ("森林", (0, 4)), (QUOTED, (2, 5)), (None, (0, 0)))
    results = classify(burnt, examples, load=True, MODEL="TEMPORARY_OUTPUT")
    [layer] = QgsProject.instance().mapLayersByName("Classified tiles")
    assert layer.fields().names() == ["class", "confidence", "level"]
    assert layer.crs().authid() == UTM
    counts = Counter(feature["class"] for feature in layer.getFeatures())
    assert counts == {"meadow": 12, "森林": 9, QUOTED: 3}
    assert layer.renderer().categories()[2].label() == f"{QUOTED} (1.2 ha)"
    values = {"INPUT": str(burnt), "MODEL": results["MODEL"], "OUTPUT": "memory:"}
    again = processing.run("landsift:classifyscenes", values)["OUTPUT"]
    assert Counter(feature["class"] for feature in again.getFeatures()) == counts


@pytest.mark.parametrize(
    ("name", "field", "message"),
    [(" ", "kind", 'The field "kind" is empty'), ("flood", "", 'has no field "class"')],
)
def test_a_missing_class_is_named(burnt, name, field, message):
    with pytest.raises(QgsProcessingException, match=message):
        classify(burnt, points((name, (0, 0))), CLASS_FIELD=field)


def test_anomalies_arrive_with_normal_switched_off(burnt, tmp_path):
    before = write_raster(tmp_path / "before.tif", town.pixels(burnt=False))
    values = {"INPUT": str(burnt), "BEFORE": str(before), "TILE_SIZE": 128}
    outputs = dict.fromkeys(("OUTPUT", "HEATMAP"), "TEMPORARY_OUTPUT")
    processing.runAndLoadResults("landsift:findanomalies", values | outputs)
    [layer] = QgsProject.instance().mapLayersByName("Anomalies")
    [heatmap] = QgsProject.instance().mapLayersByName("Anomaly score")
    assert sum(feature["score"] >= 0.5 for feature in layer.getFeatures()) == 3
    assert [c.value() for c in layer.renderer().categories() if not c.renderState()] == ["normal"]
    assert heatmap.renderer().type() == "singlebandpseudocolor"


def test_training_needs_only_a_folder(chips):
    values = {"EXAMPLES_FOLDER": str(chips), "EPISODES": 1, "TEST_EPISODES": 3}
    results = processing.run("landsift:trainfewshot", {**values, "OUTPUT": "TEMPORARY_OUTPUT"})
    assert results["ACCURACY"] > 0.9
    assert results["OUTPUT"].endswith(".safetensors")
