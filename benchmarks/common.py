"""Data, timing and tables for the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..api import RasterInput, build_index
from ..devtools import CACHE, ROOT

BANEPA = "ortho/banepa/mosaic.vrt"
# Without overlap there are few tiles, so start-up and reading weigh more than by default.
SHORT_GRID = ("--TILE_SIZE=256", "--OVERLAP=0", "--LEVELS=3")


def data(name: str) -> Path:
    path = Path(os.getenv("LANDSIFT_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        sys.exit(f"{path} is missing; point LANDSIFT_DATA at the data of docs/benchmarks.md.")
    return path


def banepa_index() -> Path:
    """Return Banepa's index with default settings, building it the first time."""
    path = CACHE / "benchmarks" / "banepa.landsift"
    build_index([RasterInput(str(data(BANEPA)))], path)
    return path


def build_command(image: Path, index: Path) -> list[str]:
    tool = ["qgis_process", "run", "landsift:buildindex"]
    return [*tool, f"--INPUT={image}", f"--OUTPUT={index}", *SHORT_GRID]


def run_process(command: Sequence[str]) -> tuple[float, float, str]:
    """Return the seconds, the peak gigabytes of the process with its children, and its output."""
    os.sync()  # Writing out the inputs that were just made would be charged to whoever runs first.
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=0.2)
            break
    if process.returncode:
        sys.exit(output)
    return time.perf_counter() - start, peak / 1e9, output


def median_ms(calls: Iterable[Callable[[], object]]) -> float:
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))
