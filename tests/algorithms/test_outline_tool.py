import numpy as np
import pytest
from qgis import processing
from qgis.core import QgsFeature, QgsGeometry, QgsProcessingException, QgsProject, QgsVectorLayer

from landsift.tests import landscape, valley
from landsift.tests.helpers import UTM

pytestmark = pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")
TOOL = "landsift:fewshotsegment"


@pytest.fixture
def dates(tmp_path):
    files = {"INPUT": tmp_path / "après [2].tif", "BEFORE": tmp_path / "before.tif"}
    for path, event in zip(files.values(), (True, False), strict=True):
        valley.optical(path, valley.ground(event))
    return {name: str(path) for name, path in files.items()}


def layer(name):
    [found] = QgsProject.instance().mapLayersByName(name)
    return found


def test_names_give_styled_layers_with_areas(dates):
    outputs = dict.fromkeys(("OUTPUT", "POLYGONS", "CONFIDENCE", "SEVERITY"), "TEMPORARY_OUTPUT")
    processing.runAndLoadResults(TOOL, {**dates, **outputs, "CLASSES": "flood, burn scar"})
    outlines = layer("Outlines")
    assert (outlines.fields().names(), outlines.crs().authid()) == (["class", "area_ha"], UTM)
    [flood] = [feature for feature in outlines.getFeatures() if feature["class"] == "flood"]
    assert flood.geometry().isGeosValid()
    assert flood["area_ha"] == pytest.approx(0.09 * valley.FLOOD.sum(), rel=0.01)
    assert outlines.renderer().categories()[0].label() == "flood (3.9 km²)"
    assert layer("Class map").renderer().classes()[0].label == "flood (3.9 km²)"
    assert layer("Burn severity").renderer().classes()[3].label.startswith("high (")
    assert layer("Confidence").renderer().type() == "singlebandpseudocolor"


def test_a_scribble_makes_a_model_that_maps_alike(dates):
    lines = QgsVectorLayer(f"LineString?crs={UTM}&field=kind:string", "scribbles", "memory")
    feature = QgsFeature(lines.fields())
    ends = ", ".join("{} {}".format(*valley.at(85, column).coords[0]) for column in (55, 85))
    feature.setGeometry(QgsGeometry.fromWkt(f"LINESTRING ({ends})"))
    feature.setAttributes(["新的"])
    lines.dataProvider().addFeature(feature)
    values = {**dates, "OUTPUT": "TEMPORARY_OUTPUT"}
    given = {"EXAMPLES": lines, "CLASS_FIELD": "kind", "MODEL": "TEMPORARY_OUTPUT"}
    first = processing.run(TOOL, values | given)
    assert valley.iou(landscape.read(first["OUTPUT"]) == 1, valley.FLOOD) > 0.9
    again = processing.run(TOOL, values | {"SAVED_MODEL": first["MODEL"]})
    assert np.array_equal(landscape.read(first["OUTPUT"]), landscape.read(again["OUTPUT"]))
    with pytest.raises(QgsProcessingException, match="brings its classes"):
        processing.run(TOOL, values | {"SAVED_MODEL": first["MODEL"], "CLASSES": "flood"})
