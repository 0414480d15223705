"""From the ZIP to a first result, as a user with a stock QGIS would get there."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import samples
from .environment import activated, installed_prefix
from .package import write_zip

_BARE_QGIS = """dependencies:
  - python=3.11
  - qgis=3.40
  - libopenblas
  - sqlite>=3.50
  - pip:
"""
_INHERITED = ("LANDSIFT_", "PYTHON", "XDG_", "HF_HOME")


class Newcomer:
    """A new user's QGIS, in a home folder with a space and an accent, with only the ZIP added."""

    def __init__(self, folder: Path, variables: Mapping[str, str]) -> None:
        self.home = folder / "Zoë Field"
        plugins = self.home / "qgis" / "profiles" / "default" / "python" / "plugins"
        shutil.unpack_archive(write_zip(folder), plugins)
        own = [path for path in variables["PYTHONPATH"].split(":") if "profiles" not in path]
        self._variables = {
            **{name: value for name, value in variables.items() if not name.startswith(_INHERITED)},
            "HOME": str(self.home),
            "PYTHONPATH": ":".join(own),
            "QGIS_CUSTOM_CONFIG_PATH": str(self.home / "qgis"),
            "QT_QPA_PLATFORM": "offscreen",
        }
        self.process("plugins", "enable", "landsift")

    def process(self, *arguments: str, text: str = "") -> subprocess.CompletedProcess[str]:
        command = [shutil.which("qgis_process", path=self._variables["PATH"]) or "", *arguments]
        return subprocess.run(
            command, input=text, env=self._variables, capture_output=True, text=True, check=False
        )

    def run(self, tool: str, **inputs: Any) -> dict[str, Any]:
        done = self.process("run", f"landsift:{tool}", "-", text=json.dumps({"inputs": inputs}))
        if done.returncode:
            raise RuntimeError(done.stderr)
        return dict(json.loads(done.stdout)["results"])

    def update_land_cover(self) -> Path:
        (legend := self.home / "légende.csv").write_text(samples.RALEIGH_LEGEND)
        found = self.run(
            "updatelandcover",
            MAP=shutil.copy(str(samples.LAND_COVER.fetch()), self.home),
            AFTER=shutil.copy(str(samples.LANDSAT.fetch()), self.home),
            AFTER_ROLES="blue,green,red,nir,swir1",
            LEGEND_TABLE=str(legend),
            OUTPUT=str(self.home / "updated.tif"),
        )
        return Path(found["OUTPUT"])

    def search(self) -> int:
        image = shutil.copy(str(samples.AERIAL.fetch()), self.home)
        index, hits = str(self.home / "aerial.landsift"), str(self.home / "hits.gpkg")
        self.run("buildindex", INPUT=[image], OUTPUT=index, OVERLAP=0, LEVELS=1, TILE_SIZE=256)
        query = {"EXTENT": "1600,1712,-1750,-1638", "TEXT": "dead trees", "COUNT": 10}
        return int(self.run("searchsimilar", INDEX=index, OUTPUT=hits, **query)["MATCHES"])


def main(build: str = "cpu") -> None:
    with tempfile.TemporaryDirectory() as folder:
        user = Newcomer(Path(folder), activated(installed_prefix(_BARE_QGIS)))
        print(user.process("--version").stdout.splitlines()[0], flush=True)
        print("Set up:", user.run("setup", BUILD=build)["PYTHON"], flush=True)
        print("Land cover:", user.update_land_cover().stat().st_size, "bytes", flush=True)
        if build != "light":
            print("Search:", user.search(), "hits")


if __name__ == "__main__":
    main(*sys.argv[1:])
