"""Every tool on an input and on one ten times as large, through each interface that users call.

LANDSIFT_STRESS, a regular expression, picks cases by name, and LANDSIFT_STRESS_SCALES=1 leaves out
the large input. The inputs are made once; delete their folders after a change of file formats,
or of the graphs of the networks.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

from ...devtools import CACHE, screen
from ..common import header, row, run_process
from .cases import DOCKS, START, cases
from .chat import chat_service

_COLUMNS = (
    "`qgis_process` (s)",
    "Python, cold (s)",
    "warm (s)",
    "memory (GB)",
    "in QGIS (s)",
    "stall (ms)",
)


def main() -> None:
    pattern = re.compile(os.getenv("LANDSIFT_STRESS", ""))
    scales = [int(scale) for scale in os.getenv("LANDSIFT_STRESS_SCALES", "1,10").split(",")]
    folders = [CACHE / "benchmarks" / f"stress-{scale}" for scale in scales]
    for folder, scale in zip(folders, scales, strict=True):
        # A process loads each network once, and so would leave it out of the second cache.
        run_process([sys.executable, "-m", f"{__name__}.inputs", str(folder), str(scale)])
    header(" / ".join(f"{scale}x" for scale in scales), *_COLUMNS)
    failures = []
    for name in filter(pattern.search, [*cases(Path(), Path(), 1), START, *DOCKS]):
        try:
            columns = list(zip(*map(partial(_measure, name), folders, scales), strict=True))
        except SystemExit as failure:  # The other rows take too long to be lost with it.
            print(f"{name} failed:\n{failure}", file=sys.stderr, flush=True)
            failures.append(name)
        else:
            row(name, *(" / ".join(column).strip(" /") for column in columns))
    if failures:
        sys.exit(f"These failed: {'; '.join(failures)}")


def _measure(name: str, folder: Path, scale: int) -> list[str]:
    outside = [""] * 4
    if name not in (START, *DOCKS):
        whole, peak, _ = _afresh(name, folder, scale, _through_qgis_process)
        cold_and_warm = _figures(_afresh(name, folder, scale, _through_python)[2])
        outside = [f"{whole:.1f}", *cold_and_warm, f"{peak:.2f}"]
    return [*outside, *_figures(_afresh(name, folder, scale, _through_the_desktop)[2])]


def _figures(output: str) -> tuple[str, ...]:
    if not (found := re.search(r"measured (\S+) (\S+)", output)):
        sys.exit(output)
    return found.groups()


def _afresh(name, folder, scale, command):
    """Run with new outputs, and a cache of only the networks and the catalogue's sentences."""
    with tempfile.TemporaryDirectory() as output, chat_service() as chat:
        case = cases(folder, Path(output), scale, chat).get(name, (name, {"folder": folder}))
        shutil.copytree(folder / "start", output, dirs_exist_ok=True)
        text = json.dumps(case, default=str)
        folders = {"LANDSIFT_STRESS_START": str(folder / "start"), "LANDSIFT_STRESS_OUTPUT": output}
        with patch.dict(os.environ, folders, LANDSIFT_CACHE=f"{output}/cache", LANDSIFT_CASE=text):
            return run_process(command(*json.loads(text)))


def _through_qgis_process(tool: str, values: dict) -> list[str]:
    lists = {key: value if isinstance(value, list) else [value] for key, value in values.items()}
    arguments = [f"--{key}={item}" for key, items in lists.items() for item in items]
    return ["qgis_process", "run", f"landsift:{tool}", *arguments]


def _through_python(*_: object) -> list[str]:
    return [sys.executable, "-m", "landsift.benchmarks.stress.direct"]


def _through_the_desktop(*_: object) -> list[str]:
    script = Path(__file__).with_name("desktop.py")
    return [*screen.virtual(), "qgis", "--nologo", "--noversioncheck", "--code", str(script)]
