import shutil

import pytest

import landsift
from landsift.api import RasterInput, build_index, close_indexes
from landsift.devtools.environment import enable_plugin
from landsift.tests.helpers import TWO_LEVELS, meadow, write_raster
from landsift.tests.landscape import Landscape


@pytest.fixture(autouse=True, scope="session")
def _close_before_qgis_ends_gdal(qgis_app):
    yield
    close_indexes()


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
