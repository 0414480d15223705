import pytest
import rasterio
from qgis import processing
from qgis.core import QgsFeature, QgsGeometry, QgsVectorLayer

from landsift.algorithms.provenance import provenance_of
from landsift.options.provenance import PROVENANCE_TAG, Provenance, examples_sentence
from landsift.tests import valley
from landsift.tests.helpers import UTM

# As format 1 was first written.
STORED = (
    '{"format": 1, "method": "A. B.", "image": "a.tif", "before": "", "of_features": true, '
    '"observed_km2": 2.5, "unobserved_km2": 0}'
)


def test_the_stored_format_is_read():
    assert Provenance.parse(STORED) == Provenance("A. B.", "a.tif", "", True, 2.5, 0)


@pytest.mark.parametrize(
    "text",
    ["", "[]", STORED[:-9], STORED.replace("2.5", "NaN"), STORED.replace('"a.tif"', "[]")],
)
def test_other_text_is_no_provenance(text):
    assert Provenance.parse(text) is None


def test_examples_are_counted_by_class():
    assert examples_sentence("abb") == "It learnt from 3 examples (2 b, 1 a)."
    assert examples_sentence("abcdefg") == "It learnt from 7 examples of 7 classes."


def outline(folder, polygons):
    valley.optical(folder / "après.tif", valley.ground())
    clicks = QgsVectorLayer(f"Point?crs={UTM}&field=class:string", "clicks", "memory")
    for name, place in (("pond", (50, 60)), ("pond", (55, 90)), ("normal", (150, 60))):
        (feature := QgsFeature(clicks.fields())).setAttributes([name])
        feature.setGeometry(QgsGeometry.fromWkt(valley.at(*place).wkt))
        clicks.dataProvider().addFeature(feature)
    given = {"INPUT": str(folder / "après.tif"), "EXAMPLES": clicks, "POLYGONS": polygons}
    return processing.run("landsift:fewshotsegment", {**given, "OUTPUT": str(folder / "map.tif")})


@pytest.mark.slow
@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(
    "polygons", ["TEMPORARY_OUTPUT", "{}/a.gpkg", "{}/a.shp", "ogr:dbname='{}/a.gpkg' table=b (g)"]
)
def test_outlines_carry_their_method(tmp_path, polygons, capfd):
    made = outline(tmp_path, polygons.format(tmp_path))
    assert "ERROR" not in capfd.readouterr().err
    layer = made["POLYGONS"]
    found = provenance_of(QgsVectorLayer(layer) if isinstance(layer, str) else layer)
    assert found.method.endswith("It learnt from 3 examples (2 pond, 1 normal).")
    assert (found.image, found.unobserved_km2) == ("après.tif", 0)
    assert found.observed_km2 == pytest.approx(200 * 240 * 0.0009, rel=0.01)
    with rasterio.open(made["OUTPUT"]) as dataset:
        assert Provenance.parse(dataset.tags()[PROVENANCE_TAG]) == found


@pytest.mark.slow
@pytest.mark.usefixtures("plugin")
def test_the_metadata_of_a_file_of_the_same_name_stays(tmp_path):
    (tmp_path / "a.qmd").write_text("<qgis/>")
    outline(tmp_path, str(tmp_path / "a.geojson"))
    assert (tmp_path / "a.qmd").read_text() == "<qgis/>"
