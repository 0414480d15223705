"""No output of any tool, workflow or job replaces anything that an input consists of."""

import inspect
import itertools
import sqlite3
import zipfile
from contextlib import closing

import pytest
from osgeo import gdal
from qgis import processing
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from landsift import api
from landsift.tests.helpers import FEW_TILES, UTM, meadow, write_raster

pytestmark = pytest.mark.usefixtures("plugin", "qgis_new_project")
HOLD_NO_FILE = {"authcfg", "boolean", "enum", "extent", "field", "number", "string"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    tif = write_raster(folder / "a.tif", meadow()[:, :256, :256], tfw="yes", profile="baseline")
    gdal.Translate(str(folder / "img.gpkg"), str(tif)).Close()
    gdal.BuildVRT(str(folder / "table.vrt"), [f"GPKG:{folder}/img.gpkg:img"]).Close()
    gdal.BuildVRT(str(folder / "inner.vrt"), [str(tif)]).Close()
    gdal.BuildVRT(str(folder / "outer.vrt"), [str(folder / "inner.vrt")]).Close()
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.write(tif, "a.tif")
    api.build_index([f"GPKG:{folder}/img.gpkg:img"], folder / "a.landsift", FEW_TILES)
    (folder / "points.csv").write_text("x,y,class\n528010,4978990,meadow\n")
    source = gdal.OpenEx(
        str(folder / "points.csv"), open_options=["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y"]
    )
    for name in ("points.shp", "points.gpkg"):
        gdal.VectorTranslate(str(folder / name), source, dstSRS=UTM, reproject=False).Close()
    (folder / "points.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="points"><SrcDataSource relativeToVRT="1">'
        "points.gpkg</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    (folder / "chips" / "meadow").mkdir(parents=True)
    write_raster(folder / "chips" / "meadow" / "1.tif", meadow()[:, :9, :9])
    return folder


def text_layer(folder):
    return f"{(folder / 'points.csv').as_uri()}?type=csv&xField=x&yField=y&crs={UTM}"


@pytest.fixture
def forms(folder):
    """For each kind of parameter, values with a file that each of them depends on."""
    add = QgsProject.instance().addMapLayer
    table = add(QgsVectorLayer(text_layer(folder), "table", "delimitedtext"))
    virtual = add(QgsVectorLayer(f"?layer_ref={table.id()}:t", "v", "virtual"))
    rasters = [
        (str(folder / "a.tif"), "a.tfw"),
        (f"GPKG:{folder}/img.gpkg:img", "img.gpkg"),
        (str(folder / "table.vrt"), "img.gpkg"),
        (str(folder / "outer.vrt"), "a.tif"),
        (f"/vsizip/{folder}/a.zip/a.tif", "a.zip"),
        (add(QgsRasterLayer(str(folder / "table.vrt"))).id(), "img.gpkg"),
    ]
    vectors = [
        (table, "points.csv"),
        (f"delimitedtext://{text_layer(folder)}", "points.csv"),
        (QgsProcessingFeatureSourceDefinition(table.id()), "points.csv"),
        (virtual.id(), "points.csv"),
        (f"{folder}/points.gpkg|layername=points", "points.gpkg"),
        (str(folder / "points.shp"), "points.dbf"),
        (str(folder / "points.vrt"), "points.gpkg"),
    ]
    shard = next((folder / "a.landsift.data").glob("*.shard"))
    index = str(folder / "a.landsift")
    files = [(str(folder / "points.csv"), "points.csv"), (index, "img.gpkg"), (index, shard)]
    return {
        "raster": rasters,
        "source": vectors,
        "vector": vectors,
        "layer": rasters + vectors,
        "multilayer": [([value], file) for value, file in rasters],
        "file": files,
        "folder": [(str(folder / "chips"), "chips/meadow/1.tif")],
    }


def kind_of(parameter):
    is_folder = parameter.type() == "file" and (
        parameter.behavior() == Qgis.ProcessingFileParameterBehavior.Folder
    )
    return "folder" if is_folder else parameter.type()


def failure(tool, values):
    """Run without QGIS's own check of the values, so that no other input is needed."""
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    try:
        tool.run(values, context, QgsProcessingFeedback(), {}, False)
    except QgsProcessingException as error:
        return str(error)
    return "none"


@pytest.mark.slow
def test_every_output_of_every_tool_spares_every_input(forms, folder, tmp_path):
    tools = QgsApplication.processingRegistry().providerById("landsift").algorithms()
    tried, unguarded = 0, []
    for tool in tools:
        definitions = tool.parameterDefinitions()
        inputs = [d for d in definitions if not d.isDestination() and d.type() not in HOLD_NO_FILE]
        for given, output in itertools.product(inputs, tool.destinationParameterDefinitions()):
            for value, file in forms[kind_of(given)]:
                # A second name of the file, which ends as this output must.
                link = tmp_path / f"{(tried := tried + 1)}.{output.defaultFileExtension()}"
                link.hardlink_to(folder / file)
                message = failure(tool, {given.name(): value, output.name(): str(link)})
                if f'"{link}" is an input' not in message:
                    unguarded.append((tool.name(), given.name(), output.name(), value, message))
    assert (unguarded[:5], tried > 1000) == ([], True)


def test_no_two_outputs_of_a_tool_share_a_file(tmp_path):
    tools = QgsApplication.processingRegistry().providerById("landsift").algorithms()
    (file := tmp_path / "one").write_text("")
    pairs = [
        (t, pair)
        for t in tools
        for pair in itertools.combinations(t.destinationParameterDefinitions(), 2)
    ]
    for number, (tool, pair) in enumerate(pairs):
        links = [tmp_path / f"{number}-{d.name()}.{d.defaultFileExtension()}" for d in pair]
        for link in set(links):
            link.hardlink_to(file)
        values = {d.name(): str(link) for d, link in zip(pair, links, strict=True)}
        assert "is another output" in failure(tool, values)
    assert len(pairs) > 20


@pytest.mark.parametrize("given", ["GPKG:{}/img.gpkg:img", "{}/table.vrt", "{}/a.landsift"])
def test_polygons_may_join_the_geopackage_of_their_imagery_but_not_replace_it(folder, given):
    name, file = "INDEX" if given.endswith("landsift") else "INPUT", folder / "img.gpkg"
    values = {name: given.format(folder), "CLASSES": "meadow,forest", "TILE_SIZE": 256}
    for output in (str(file), f"ogr:dbname='{file}' table=\"IMG\" (geom)"):
        with pytest.raises(QgsProcessingException, match="is an input"):
            processing.run("landsift:fewshotclassify", values | {"OUTPUT": output})
    for _ in range(2):
        output = f"ogr:dbname='{file}' table=\"tiles\" (geom)"
        processing.run("landsift:fewshotclassify", values | {"OUTPUT": output})
    with closing(sqlite3.connect(file)) as database:
        tables = database.execute("SELECT table_name, data_type FROM gpkg_contents").fetchall()
    assert sorted(tables) == [("img", "tiles"), ("tiles", "features")]


@pytest.mark.parametrize(
    ("provider", "output"),
    [("postgres", "postgres://"), ("postgres", "postgis:"), ("spatialite", "spatialite://")],
)
def test_no_table_of_a_database_replaces_itself(folder, provider, output):
    """The server's socket would be in the test's own folder, but is never asked for."""
    uri = f"dbname='{folder}/points.gpkg' host='{folder}' table=\"houses\" (geom)"
    tool = QgsApplication.processingRegistry().algorithmById("landsift:classifyfeatures")
    message = failure(tool, {"FEATURES": f"{provider}://{uri}", "OUTPUT": output + uri})
    assert 'houses" is an input' in message


def test_a_table_of_areas_does_not_replace_the_examples(folder):
    examples, before = folder / "points.csv", (folder / "points.csv").read_bytes()
    layer = QgsVectorLayer(text_layer(folder), "examples", "delimitedtext")
    values = {"INPUT": str(folder / "a.tif"), "EXAMPLES": layer, "AREAS": str(examples)}
    with pytest.raises(QgsProcessingException, match="is an input"):
        processing.run("landsift:fewshotclassify", values | {"OUTPUT": "memory:"})
    assert examples.read_bytes() == before


def test_every_path_that_a_job_writes_is_guarded(folder):
    """Any parameter of the API that takes a `Path` is written, unless it is named here."""
    read = {"index", "models", "global_model", "folder"}
    # An index must end in .landsift, and a drawn layer's file lies in the index's own folder.
    exempt = {("classify_scenes", "model"), ("build_index", "output"), ("join_blocks", "output")}
    victim, tried = folder / "a.tif", 0
    for job in dict(inspect.getmembers(api, inspect.isfunction)).values():
        parameters = inspect.signature(job).parameters
        for name, parameter in parameters.items():
            is_written = "Path" in parameter.annotation or "Outputs" in parameter.annotation
            if not is_written or name in read or (job.__name__, name) in exempt:
                continue
            required = [n for n, p in parameters.items() if p.default is p.empty and n != name]
            values = dict.fromkeys(required) | {name: victim}
            values[next(iter(parameters))] = api.RasterInput(str(folder / "outer.vrt"))
            with pytest.raises(api.LandSiftError, match="is an input"):
                job(**values)
            tried += 1
    assert tried > 30
