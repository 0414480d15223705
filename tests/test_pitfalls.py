"""What users of other plugins have run into, where no other test covers it."""

import gc
import ssl
import threading
import tracemalloc

import numpy as np
import pytest
import rasterio
from processing.gui.Postprocessing import handleAlgorithmResults
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsMapLayerStyle,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
)
from rasterio.shutil import copy
from rasterio.vrt import WarpedVRT

from landsift import api
from landsift.devtools.services import make_certificate
from landsift.engine.uv import fetch_uv
from landsift.tests import town
from landsift.tests.algorithms.tile_server import TileServer
from landsift.tests.helpers import aerial, wait_until, write_raster

pytestmark = pytest.mark.slow
in_qgis = pytest.mark.usefixtures("plugin", "qgis_new_project", "layer_tree")


def test_a_mask_in_another_crs_is_reprojected(burnt, tmp_path):
    cloud = np.zeros((1, 512, 768), np.uint8)
    cloud[:, :128, :256] = 1
    with (
        rasterio.open(write_raster(tmp_path / "a.tif", cloud)) as source,
        WarpedVRT(source, crs="EPSG:4326") as moved,
    ):
        copy(moved, mask := tmp_path / "cloud.tif")
    found = api.find_anomalies(town.scene(burnt, mask=api.RasterInput(str(mask))))
    assert set(np.ndindex(4, 6)) - set(town.by_cell(found)) == {(0, 0), (0, 1)}


def test_an_untiled_tiff_is_never_read_whole(tmp_path):
    pixels = np.tile(aerial()[:1, :2048, :2048].astype("u2"), (1, 4, 4))
    image, options = (
        write_raster(tmp_path / "a.tif", pixels),
        api.IndexOptions(api.GridOptions(2048, 0, 1)),
    )
    api.build_index(
        [write_raster(tmp_path / "b.tif", pixels[:, :9, :9])], tmp_path / "warm.landsift"
    )
    tracemalloc.start()
    api.build_index([image], tmp_path / "a.landsift", options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 2


@in_qgis
def test_a_model_in_the_background_keeps_its_styles_through_a_collection(land):
    project, feedback, context = (
        QgsProject.instance(),
        QgsProcessingFeedback(),
        QgsProcessingContext(),
    )
    context.setProject(project)
    model = QgsApplication.processingRegistry().createAlgorithmById(
        "landsift:Land cover step by step"
    )
    values = {
        "MAP": land.map.path,
        "BEFORE": land.before.files[0].path,
        "AFTER": land.after.files[0].path,
    }
    values["change"] = "TEMPORARY_OUTPUT"
    values["updated_land_cover"] = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    task, ended = QgsProcessingAlgRunnerTask(model, values, context, feedback), []
    task.executed.connect(lambda *outcome: ended.append(outcome))
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: ended)
    assert ended[0][0], feedback.textLog()
    gc.collect()
    handleAlgorithmResults(model, context, feedback, ended[0][1])
    [layer] = project.mapLayers().values()
    assert [entry.label for entry in layer.renderer().classes()][1:3] == ["Forest", "Water bodies"]


@in_qgis
def test_a_report_leaves_the_style_of_its_input(land):
    def style():
        (saved := QgsMapLayerStyle()).readFromLayer(layer)
        return saved.xmlData()

    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(land.map.path))
    layer.setOpacity(0.3)
    before, values = sorted(style().split()), {"MAP": layer, "REFERENCE": layer}
    processing.runAndLoadResults("landsift:assessaccuracy", values | {"REPORT": "TEMPORARY_OUTPUT"})
    assert sorted(style().split()) == before


def test_an_unknown_certificate_is_refused(tmp_path):
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(
        *make_certificate(tmp_path)
    )
    with TileServer() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = server.address.replace("http", "https")
        with pytest.raises(api.LandSiftError, match="CERTIFICATE_VERIFY_FAILED"):
            fetch_uv(tmp_path, {"UV_DEFAULT_INDEX": address}, lambda: None)
        with pytest.raises(api.LandSiftError, match="CERTIFICATE_VERIFY_FAILED"):
            api.describe_classes(["flood"], api.Endpoint(address, "any"), tmp_path / "a.csv")
        server.shutdown()
