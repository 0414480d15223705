import os
import shutil

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from qgis.core import QgsLayerTreeModel, QgsProject
from qgis.gui import QgsLayerTreeView

import landsift
from landsift.api import RasterInput, build_index, close_indexes
from landsift.devtools.environment import enable_plugin
from landsift.tests import town
from landsift.tests.helpers import TWO_LEVELS, aerial, meadow, write_raster
from landsift.tests.landscape import Landscape

# The same examples in every run, and no verdict on speed.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

# A test with one of these starts QGIS or a server, and is slow without being marked.
SLOW_FIXTURES = {"desktop", "plugins_folder", "documented_files", "variables", "cluster"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """A variable that differs in each test would give each a new worker."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)


@pytest.fixture(autouse=True, scope="session")
def _close_before_qgis_ends_gdal(qgis_app):
    yield
    QgsProject.instance().clear()
    close_indexes()


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """No result of an earlier run may stand in for the code under test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANDSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def burnt(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("town") / "après [2].tif", town.pixels())


@pytest.fixture(scope="session")
def chips(tmp_path_factory):
    """A folder of examples: six images for each of four classes, and some stray files."""
    folder = tmp_path_factory.mktemp("chips")
    meadow, forest = aerial()[:, 1000:1128, :768], aerial()[:, 1830:1958, 1530:2298]
    water = aerial()[:, 700:828, :768] // np.array([[[8]], [[4]], [[2]]], np.uint8)
    strips = {"Meadow": meadow, "forest": forest, "water": water, "snow": 255 - forest // 4}
    for name, strip in strips.items():
        (folder / name).mkdir()
        for number, chip in enumerate(np.split(strip, 6, axis=2)):
            Image.fromarray(np.moveaxis(chip, 0, -1)).save(folder / name / f"{number}.png")
    for stray in ("Thumbs.db", "forest/notes.txt", "forest/._0.png"):
        (folder / stray).write_text("stray")
    return folder


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder, awkwardly named, with meadow.tif and its index. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("site") / "prés [1], 草地"
    folder.mkdir()
    image = write_raster(folder / "meadow.tif", meadow())
    build_index([RasterInput(str(image))], folder / "meadow.landsift", TWO_LEVELS)
    return folder


@pytest.fixture
def index(site):
    return site / "meadow.landsift"


@pytest.fixture
def own_site(site, tmp_path):
    """A copy of `site` to damage. Its files have new times, as after any copy."""
    return shutil.copytree(site, tmp_path / "copy", copy_function=shutil.copyfile)


@pytest.fixture
def plugins_folder(tmp_path, monkeypatch):
    """Give each QGIS that the test starts a new profile, with the plugin linked in and enabled."""
    monkeypatch.setenv("QGIS_CUSTOM_CONFIG_PATH", str(tmp_path / "settings"))
    return enable_plugin(tmp_path / "settings" / "profiles" / "default")


@pytest.fixture(scope="session")
def plugin(qgis_iface, qgis_processing):
    loaded = landsift.classFactory(qgis_iface)
    loaded.initProcessing()
    yield loaded
    loaded.unload()


@pytest.fixture
def land(tmp_path):
    return Landscape(tmp_path)


@pytest.fixture
def layer_tree(qgis_iface, monkeypatch):
    """Loading results needs a view of the layers, and pytest-qgis has none."""
    view, tree = QgsLayerTreeView(), QgsLayerTreeModel(QgsProject.instance().layerTreeRoot())
    view.setModel(tree)
    monkeypatch.setattr(qgis_iface, "layerTreeView", lambda: view)
    yield
    del tree  # The view does not keep it alive.
