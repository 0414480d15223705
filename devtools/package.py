"""Build the plugin ZIP and the wheel into dist/."""

from __future__ import annotations

import configparser
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from . import ROOT

_PACKAGES = ("algorithms", "engine", "imagery", "models", "options", "ui")
_TOP_FILES = ("LICENSE", "README.md", "metadata.txt", "py.typed", "pyproject.toml")


def resources() -> list[Path]:
    listing = ElementTree.parse(ROOT / "resources.qrc")  # noqa: S314 - our own file
    return [ROOT / str(entry.text) for entry in listing.iter("file")]


def write_zip(folder: Path) -> Path:
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    files = [
        *(ROOT / name for name in _TOP_FILES),
        *(file for file in ROOT.glob("*.py") if file.name != "dev.py"),
        *(file for package in _PACKAGES for file in (ROOT / package).rglob("*.py")),
        *(ROOT / "models").rglob("*.csv"),
        *resources(),
    ]
    path = folder / f"landsift-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(files):
            archive.write(file, "landsift" / file.relative_to(ROOT))
    return path


def main() -> None:
    folder = ROOT / "dist"
    folder.mkdir(exist_ok=True)
    plugin = write_zip(folder)
    # Built from the ZIP, so that setuptools leaves nothing in the checkout.
    with tempfile.TemporaryDirectory() as source:
        shutil.unpack_archive(plugin, source)
        build = ["-m", "build", "--wheel", "--outdir", str(folder), str(Path(source, "landsift"))]
        subprocess.run([sys.executable, *build], check=True, stdout=subprocess.DEVNULL)
    print(*sorted(folder.iterdir()), sep="\n")


if __name__ == "__main__":
    main()
