"""Install the worker's GPU build, as Set up does, and run `benchmarks/gpu.py` with it."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from ..engine.environment import worker_variables
from ..engine.installer import Installer, installed_python
from . import CACHE, samples


def main() -> int:
    home, plugins = CACHE / "gpu", os.environ["PYTHONPATH"].split(os.pathsep)[0]
    variables = worker_variables(os.environ, home, (Path(sys.prefix),))
    if not installed_python(home):
        Installer(home, variables, Path(sys.executable), _say, lambda: False).install("gpu")
    samples.AERIAL.fetch()  # That Python has no pip to fetch it with.
    command = [str(installed_python(home)), "-m", "landsift.benchmarks.gpu"]
    return subprocess.call(command, env={**variables, "PYTHONPATH": plugins})


def _say(fraction: float, note: str = "") -> None:
    print(note, flush=True)


if __name__ == "__main__":
    sys.exit(main())
