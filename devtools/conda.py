"""Install the packages of `environment.yml` into a prefix."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from pathlib import Path

from . import CACHE

_RATTLER = "py-rattler==0.30.0"
_RATTLER_SCRIPT = """
import asyncio, sys
sys.path.insert(0, sys.argv[1])
from rattler import VirtualPackage, install, solve

async def main(prefix, *specs):
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix)

asyncio.run(main(*sys.argv[2:]))
"""


def python_in(prefix: Path) -> Path:
    return prefix / ("python.exe" if sys.platform == "win32" else "bin/python")


def install(specification: str, prefix: Path) -> None:
    """Install with the user's conda tool, or with py-rattler from PyPI where there is none."""
    conda_part, pip_part = specification.split("dependencies:")[1].split("- pip:")
    tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if tool:
        channel = ("--override-channels", "--channel", "conda-forge")
        _call(tool, "create", "--quiet", "--yes", "--prefix", prefix, *channel, *_items(conda_part))
    else:
        library = CACHE / "rattler"
        _pip(sys.executable, "--upgrade", "--target", library, _RATTLER)
        _call(sys.executable, "-c", _RATTLER_SCRIPT, library, prefix, *_items(conda_part))
    if _items(pip_part):
        _pip(python_in(prefix), *_items(pip_part))


def _items(yaml_list: str) -> list[str]:
    return re.findall(r"^ *- (\S+)", yaml_list, flags=re.MULTILINE)


def _pip(python: str | Path, *arguments: str | Path) -> None:
    _call(python, "-I", "-m", "pip", "install", "--quiet", *arguments)


def _call(*command: str | Path) -> None:
    # Standard input and output belong to the command that the user asked for.
    words = [str(word) for word in command]
    subprocess.run(words, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
