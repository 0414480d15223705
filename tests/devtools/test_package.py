import configparser
import tomllib
import zipfile

from landsift.devtools import ROOT
from landsift.devtools.package import resources, write_zip


def test_the_resource_list_equals_the_icon_files():
    assert sorted(resources()) == sorted((ROOT / "ui" / "icons").iterdir())


def test_the_zip_is_a_plugin_of_the_wheels_version(tmp_path):
    with zipfile.ZipFile(write_zip(tmp_path)) as archive:
        names, metadata = archive.namelist(), configparser.ConfigParser()
        metadata.read_string(archive.read("landsift/metadata.txt").decode())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert metadata["general"]["version"] == project["version"]
    assert {name.split("/")[0] for name in names} == {"landsift"}
    wanted = ("__init__.py", "LICENSE", "engine/start.py", metadata["general"]["icon"])
    assert {f"landsift/{name}" for name in wanted} <= set(names)


def test_the_wheel_lists_every_package_of_the_api():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [f.parent for top in ("imagery", "models") for f in (ROOT / top).rglob("__init__.py")]
    assert {".".join(("landsift", *f.relative_to(ROOT).parts)) for f in folders} <= set(listed)
