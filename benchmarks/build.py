"""Index build on Banepa, as whole processes, beside plain open_clip loops over the same tiles."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from ..models.encoders.hub import download
from ..models.encoders.identity import identify
from ..models.encoders.loading import load_encoder
from ..models.index.store import open_index
from ..options.encoder import PRESETS, EncoderOptions
from ..progress import silent
from .common import BANEPA, build_command, data, header, row, run_process

# IAMAP's settings take so long that every eighth tile has to do.
_IAMAP_SAMPLE = 8


def main() -> None:
    image = data(BANEPA)
    weights = {name: download(name, silent) for name in ("clip-vit-b32", "clip-vit-b16")}
    load_encoder(identify(EncoderOptions()))  # Its graph is made once per machine.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "banepa.landsift")
        seconds, memory, _ = run_process(build_command(image, index))
        opened = open_index(index)
        tiles = opened.tiles(np.arange(len(opened)))[["left", "top", "width", "height"]].tolist()

        def plain(name: str, batch: int, windows: list[tuple[int, ...]]) -> tuple[float, ...]:
            np.save(listing := Path(folder, "windows.npy"), windows)
            arguments = map(str, (PRESETS[name].architecture, weights[name], batch, image, listing))
            command = [sys.executable, "-m", "landsift.benchmarks.plain_loop", *arguments]
            whole, peak, output = run_process(command)
            return whole, peak, len(windows) / float(output.split()[-1])

        loop_seconds, loop_memory, _ = plain("clip-vit-b32", 32, tiles)
        _, iamap_memory, iamap_rate = plain("clip-vit-b16", 1, tiles[::_IAMAP_SAMPLE])

    rate = len(tiles) / seconds
    header(f"{len(tiles):,} tiles", "tiles/s", "LandSift is faster by", "peak memory")
    for name, other, peak in (
        ("LandSift, through qgis_process", rate, memory),
        ("open_clip loop: ViT-B/32, fp32, batch 32", len(tiles) / loop_seconds, loop_memory),
        ("IAMAP's defaults: ViT-B/16, fp32, batch 1", iamap_rate, iamap_memory),
    ):
        row(name, f"{other:.1f}", f"{rate / other:.1f}x", f"{peak:.2f} GB")
