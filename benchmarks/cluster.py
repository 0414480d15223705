"""An index and outlines on one and on two single-threaded Dask workers, beside local threads."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from .. import api
from ..cache import clear_caches
from ..devtools.services import DaskCluster
from ..models.dense.dino import load_dino
from ..progress import silent
from .common import BANEPA, data, header, row
from .outline_sites import site

_GRID = api.GridOptions(192, 0, 3)


def main() -> None:
    header("workers", "tiles", "tiles/s", "of as many times one worker's", "outlines (s)")
    load_dino(silent)
    with tempfile.TemporaryDirectory() as name, DaskCluster(folder := Path(name)) as cluster:
        cluster.start_scheduler()
        rates = []
        for count in (1, 2):
            cluster.start_worker()
            tiles, rate = _build(folder / f"{count}.landsift", cluster.address)
            rates.append(rate)
            share = f"{rate / (count * rates[0]):.0%}"
            row(count, f"{tiles:,}", f"{rate:.1f}", share, f"{_outline(cluster.address):.1f}")
        tiles, rate = _build(folder / "local.landsift", None)
        row("no cluster", f"{tiles:,}", f"{rate:.1f}", "", f"{_outline(None):.1f}")
        api.close_indexes()


def _build(path: Path, scheduler: str | None) -> tuple[int, float]:
    """The time includes the new worker's start, and its loading of the encoder."""
    start = time.perf_counter()
    tiles = api.build_index(
        [data(BANEPA)], path, api.IndexOptions(_GRID, scheduler=scheduler)
    ).tiles
    return tiles, tiles / (time.perf_counter() - start)


def _outline(scheduler: str | None) -> float:
    """Time the whole job on the middle of Banepa, with the encoder and nothing cached."""
    place, options = site("banepa"), api.OutlineOptions(scheduler=scheduler)
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, LANDSIFT_CACHE=name):
        clear_caches()
        start = time.perf_counter()
        api.segment_few_shot(
            place.scene, Path(name, "map.tif"), place.places(place.draw(5, 0)), options
        )
        return time.perf_counter() - start
