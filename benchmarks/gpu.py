"""Check every GPU path, and time a build beside the plain fp32 loop on the same card.

It needs neither QGIS nor the benchmarks' data. With LANDSIFT_DEVICE=cpu it rehearses on the CPU.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
import torch
from affine import Affine
from PIL import Image

from .. import api
from ..devtools import samples
from ..models.encoders.device import best_device
from ..models.encoders.hub import download
from ..models.index.store import open_index
from ..options.encoder import PRESETS
from ..options.setup import DEVICE_VARIABLE
from . import plain_loop
from .common import header, row
from .gpu_dense import check_dense, stay_on_the_gpu

_OPTIONS = api.IndexOptions(api.GridOptions(192))
_PLAIN_TILES, _TARGET = 2048, 3
_NEAR_TIE = 0.01


def main() -> None:
    if (device := best_device(stay_on_the_gpu)) == "cpu" and os.getenv(DEVICE_VARIABLE) != "cpu":
        sys.exit("There is no GPU.")
    pixels = np.asarray(Image.open(samples.AERIAL.fetch()).convert("RGB"))
    header(torch.cuda.get_device_name() if device == "cuda" else device, "result")
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, LANDSIFT_CACHE=name):
        folder = Path(name)
        small = _write(folder / "small.tif", pixels[:1200, :1200])
        _ranking(small, folder / "small.landsift")
        _training(pixels, folder)
        later = _write(folder / "later.tif", _swapped(pixels[:1200, :1200]))
        check_dense(small, later, folder, device)
        repeats = 1 if device == "cpu" else 6
        _speed(_write(folder / "large.tif", np.tile(pixels, (repeats, repeats, 1))), device)
        if device == "cuda":  # Last, as the encoder keeps its smaller batch.
            _little_memory(small, folder / "tight.landsift")
        api.close_indexes()


def _write(path: Path, pixels: np.ndarray) -> str:
    height, width, count = pixels.shape
    place = {"crs": "EPSG:32612", "transform": Affine.scale(0.1, -0.1), "dtype": "uint8"}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", width, height, count, **place, **layout) as dataset:
        dataset.write(pixels.transpose(2, 0, 1))
    return str(path)


def _ranking(image: str, index: Path) -> None:
    def scores() -> list[float]:
        boxes = (api.Region.box(x, -x - 20, x + 20, -x) for x in range(5, 95, 10))
        query = api.Query(tuple(boxes), count=10, each=True)
        return [hit.score for hit in api.search_similar(index, query, stay_on_the_gpu).hits]

    api.build_index([image], index, _OPTIONS, stay_on_the_gpu)
    there = scores()
    with patch.dict(os.environ, {DEVICE_VARIABLE: "cpu"}):
        gap = np.quantile(np.abs(np.subtract(there, scores())), 0.95)
    row("a query on the CPU: scores differ by (95th percentile)", f"{gap:.4f}")
    if gap > _NEAR_TIE:
        sys.exit("The CPU ranks this index differently.")


def _swapped(pixels: np.ndarray) -> np.ndarray:
    """Return a later date, on which the northern third is other ground."""
    return np.vstack([pixels[:-401:-1], pixels[400:]])


def _little_memory(image: str, index: Path) -> None:
    """Leave room for the weights and for a fraction of the usual batch."""
    api.build_index([image], index.with_stem("warm"), _OPTIONS, stay_on_the_gpu)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 100 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    api.build_index([image], index, _OPTIONS, stay_on_the_gpu)
    torch.cuda.set_per_process_memory_fraction(1.0)
    if not (errors := torch.cuda.memory_stats()["num_ooms"]):
        sys.exit("The memory never ran out, so the smaller batch was not checked.")
    row("a build in 100 MB of free memory", f"finished after {errors} out-of-memory errors")


def _training(pixels: np.ndarray, folder: Path) -> None:
    for number, name in enumerate(("meadow", "forest", "river", "desert")):
        (chips := folder / "chips" / name).mkdir(parents=True)
        for left in range(0, 768, 128):
            chip = pixels[500 * number :, left:][:128, :128]
            Image.fromarray(chip).save(chips / f"{left}.png")
    given = (api.Examples(folder=str(folder / "chips")), folder / "model.safetensors")
    episodes = api.EpisodeOptions(episodes=2, test_episodes=2, unfreeze=True)
    for name, train, options in (
        ("a hash", api.train_hash, api.HashOptions()),
        ("a VQ-VAE", api.train_hash, api.HashOptions("vqvae")),
        ("a few-shot module", api.train_few_shot, episodes),
        ("a local network", api.train_local_model, api.LocalOptions("network", epochs=1)),
    ):
        start = time.perf_counter()
        train(*given, options=options, progress=stay_on_the_gpu)
        row(f"training {name}", f"{time.perf_counter() - start:.1f} s")


def _speed(image: str, device: str) -> None:
    """Both are timed with their network loaded and warm."""
    path, name = Path(image).with_suffix(".landsift"), _OPTIONS.encoder.name
    warm_up = api.IndexOptions(_OPTIONS.grid, area=(api.Region.box(0, -99, 99, 0),))
    api.build_index([image], path, warm_up, stay_on_the_gpu)
    start = time.perf_counter()
    count = api.build_index([image], path, _OPTIONS, stay_on_the_gpu).tiles
    ours = count / (time.perf_counter() - start)
    some = open_index(path).tiles(np.arange(min(count, _PLAIN_TILES)))
    windows = some[["left", "top", "width", "height"]].tolist()
    weights = str(download(name, stay_on_the_gpu))
    embed = plain_loop.load(PRESETS[name].architecture, weights, device)
    plain_loop.seconds(embed, image, windows[:32], 32)
    plain = len(windows) / plain_loop.seconds(embed, image, windows, 32)
    row(f"building {count:,} tiles", f"{ours:,.0f} tiles/s")
    row("the plain loop, fp32, batch 32", f"{plain:,.0f} tiles/s")
    row(f"faster by (the aim is {_TARGET}x)", f"{ours / plain:.1f}x")


if __name__ == "__main__":
    main()
