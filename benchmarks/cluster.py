"""An index build on one and on two single-threaded Dask workers, beside this machine's threads."""

import tempfile
import time
from pathlib import Path

from .. import api
from ..devtools.services import DaskCluster
from .common import BANEPA, data, header, row

_GRID = api.GridOptions(192, 0, 3)


def main() -> None:
    header("workers", "tiles", "tiles/s", "of as many times one worker's")
    with tempfile.TemporaryDirectory() as name, DaskCluster(folder := Path(name)) as cluster:
        cluster.start_scheduler()
        rates = []
        for count in (1, 2):
            cluster.start_worker()
            tiles, rate = _build(folder / f"{count}.landsift", cluster.address)
            rates.append(rate)
            row(count, f"{tiles:,}", f"{rate:.1f}", f"{rate / (count * rates[0]):.0%}")
        tiles, rate = _build(folder / "local.landsift", None)
        row("no cluster", f"{tiles:,}", f"{rate:.1f}", "")
        api.close_indexes()


def _build(path: Path, scheduler: str | None) -> tuple[int, float]:
    """The time includes the new worker's start, and its loading of the encoder."""
    start = time.perf_counter()
    tiles = api.build_index(
        [data(BANEPA)], path, api.IndexOptions(_GRID, scheduler=scheduler)
    ).tiles
    return tiles, tiles / (time.perf_counter() - start)
