"""The fast preset at 50 % overlap: its speed on Banepa, its quality on a UC Merced mosaic."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from .. import api
from ..models.encoders.hub import download
from ..models.index.store import open_index
from ..models.search.evaluation import mean_ap
from ..options.encoder import PRESETS
from ..progress import silent
from .common import BANEPA, data, header, row, run_process
from .mosaics import COLUMNS, chip_files, write_mosaic

_SIDE = 256
_PLAIN_SAMPLE = 12


def main() -> None:
    header("fast preset", "tiles/s", "open_clip loop", "faster by", "peak memory", "mAP@20")
    with tempfile.TemporaryDirectory() as folder:
        row(*_speed(Path(folder)), f"{_quality(Path(folder)):.3f}")
        api.close_indexes()


def _speed(folder: Path) -> list[str]:
    image, path, listing = data(BANEPA), folder / "banepa.landsift", folder / "windows.npy"
    download("fast", silent)
    tool = ["qgis_process", "run", "landsift:buildindex", "--ENCODER=fast", "--OVERLAP=50"]
    seconds, memory, _ = run_process([*tool, f"--INPUT={image}", f"--OUTPUT={path}"])
    index = open_index(path)
    some = index.tiles(np.arange(0, len(index), _PLAIN_SAMPLE))
    np.save(listing, some[["left", "top", "width", "height"]].tolist())
    name = "clip-vit-b32"
    arguments = map(str, (PRESETS[name].architecture, download(name, silent), 32, image, listing))
    output = run_process([sys.executable, "-m", "landsift.benchmarks.plain_loop", *arguments])[2]
    ours, plain = len(index) / seconds, len(some) / float(output.split()[-1])
    return [
        f"{len(index):,} tiles",
        f"{ours:.0f}",
        f"{plain:.1f}",
        f"{ours / plain:.1f}x",
        f"{memory:.2f} GB",
    ]


def _quality(folder: Path) -> float:
    """Shuffle the last 40 % of each class into a mosaic. Only tiles that are one chip count."""
    files = chip_files(slice(60, None))
    image = write_mosaic(files, _SIDE, folder)
    options = api.IndexOptions(api.GridOptions(_SIDE, 50, 1), api.EncoderOptions("fast"))
    index = open_index(api.build_index([str(image)], folder / "mosaic.landsift", options).path)
    tiles = index.tiles(np.arange(len(index)))
    whole = np.flatnonzero((tiles["left"] % _SIDE == 0) & (tiles["top"] % _SIDE == 0))
    chips = tiles["top"][whole] // _SIDE * COLUMNS + tiles["left"][whole] // _SIDE
    labels = np.array([file.parent.name for file in files])[chips]
    directions = index.centred(index.embeddings(whole))
    return mean_ap(labels[np.argsort(-directions @ directions.T)[:, 1:21]] == labels[:, None])
