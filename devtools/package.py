"""Build the plugin ZIP and the wheel into dist/."""

from __future__ import annotations

import argparse
import configparser
import io
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from . import ROOT

_PACKAGES = ("algorithms", "engine", "flower", "imagery", "models", "options", "ui")
_SUFFIXES = (".py", ".csv", ".json", ".model3", ".txt")
_MANUAL_SUFFIXES = (".md", ".png", ".jpg")
_PUBLISHER = ("email", "homepage", "tracker", "repository")
_TOP_FILES = ("LICENSE", "README.md", "api.pyi", "py.typed", "pyproject.toml")


def resources() -> list[Path]:
    listing = ElementTree.parse(ROOT / "resources.qrc")  # noqa: S314 - our own file
    return [ROOT / str(entry.text) for entry in listing.iter("file")]


def write_zip(folder: Path, publisher: Mapping[str, str] | None = None) -> Path:
    """`publisher` adds entries to the metadata."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.optionxform = str  # type: ignore[assignment,method-assign]
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    # QGIS and the repository read a single per cent sign, as in an address, as a placeholder.
    metadata["general"].update({n: v.replace("%", "%%") for n, v in (publisher or {}).items()})
    metadata.write(text := io.StringIO(), space_around_delimiters=False)
    files = [
        *(ROOT / name for name in _TOP_FILES),
        *(file for file in ROOT.glob("*.py") if file.name != "dev.py"),
        *(f for package in _PACKAGES for f in (ROOT / package).rglob("*") if f.suffix in _SUFFIXES),
        *(file for file in (ROOT / "docs").rglob("*") if file.suffix in _MANUAL_SUFFIXES),
        *resources(),
    ]
    path = folder / f"landsift-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("landsift/metadata.txt", text.getvalue())
        for file in sorted(files):
            archive.write(file, "landsift" / file.relative_to(ROOT))
    return path


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a web address; start it with https://')
    return text


def main() -> None:
    parser = argparse.ArgumentParser("dev.py package", description=__doc__)
    for name in _PUBLISHER:
        kind = str if name == "email" else _web_address
        parser.add_argument(
            f"--{name}", type=kind, help=f"the publisher's {name}, for the plugin repository"
        )
    publisher = {name: value for name, value in vars(parser.parse_args()).items() if value}
    folder = ROOT / "dist"
    folder.mkdir(exist_ok=True)
    plugin = write_zip(folder, publisher)
    # Built from the ZIP, so that setuptools leaves nothing in the checkout.
    with tempfile.TemporaryDirectory() as source:
        shutil.unpack_archive(plugin, source)
        build = ["-m", "build", "--wheel", "--outdir", str(folder), str(Path(source, "landsift"))]
        subprocess.run([sys.executable, *build], check=True, stdout=subprocess.DEVNULL)
    print(*sorted(folder.iterdir()), sep="\n")
    if absent := [f"--{name}" for name in _PUBLISHER if name not in publisher]:
        print(
            f"The ZIP installs, but the plugin repository rejects it without {', '.join(absent)}."
        )


if __name__ == "__main__":
    main()
