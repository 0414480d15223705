"""Every tool on an input and on one ten times as large, through each interface that users call.

LANDSIFT_STRESS, a regular expression, picks cases by name.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from ...devtools import CACHE, screen
from ..common import header, row, run_process
from .cases import DOCKS, cases
from .chat import chat_service
from .inputs import make_inputs

_SCALES = (1, 10)


def main() -> None:
    pattern = os.getenv("LANDSIFT_STRESS", "")
    folders = [CACHE / "benchmarks" / f"stress-{scale}" for scale in _SCALES]
    for folder, scale in zip(folders, _SCALES, strict=True):
        make_inputs(folder, scale)
    header(
        "1x / 10x", "`qgis_process` (s)", "Python (s)", "memory (GB)", "in QGIS (s)", "stall (ms)"
    )
    for name in filter(re.compile(pattern).search, [*cases(Path(), Path(), 1), *DOCKS]):
        columns = zip(*map(_measure, [name] * len(_SCALES), folders, _SCALES), strict=True)
        row(name, *(" / ".join(column).strip(" /") for column in columns))


def _measure(name: str, folder: Path, scale: int) -> list[str]:
    seconds = direct = memory = ""
    if name not in DOCKS:
        whole, peak, _ = _afresh(name, folder, scale, _through_qgis_process)
        seconds, memory = f"{whole:.1f}", f"{peak:.2f}"
        direct = _afresh(name, folder, scale, _through_python)[2].split()[-1]
    output = _afresh(name, folder, scale, _through_the_desktop)[2]
    if not (found := re.search(r"measured (\S+) (\S+)", output)):
        sys.exit(output)
    return [seconds, direct, memory, *found.groups()]


def _afresh(name, folder, scale, command):
    """Run with new outputs, and with a cache that holds only the catalogue's sentences."""
    with tempfile.TemporaryDirectory() as output, chat_service() as chat:
        case = cases(folder, Path(output), scale, chat).get(name, (name, {"folder": folder}))
        shutil.copytree(folder / "start", output, dirs_exist_ok=True)
        text = json.dumps(case, default=str)
        with patch.dict(os.environ, LANDSIFT_CACHE=f"{output}/cache", LANDSIFT_CASE=text):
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
