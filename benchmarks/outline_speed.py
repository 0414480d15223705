"""The speed of outlines: a Sentinel-2 tile, the dense features, a click, and the Banepa mosaic.

LANDSIFT_BENCH_SIDE shrinks the tile and the part of the mosaic, to rehearse.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
from rasterio.windows import Window

from .. import api
from ..cache import clear_caches
from ..imagery.sources.describe import describe_image
from ..models.cores import core_count
from ..models.dense import dino
from ..models.dense.features import STRIDE, DenseFeatures, picture_of
from ..models.encoders.identity import find_weights, identify
from ..models.encoders.loading import load_encoder
from ..progress import silent
from .common import BANEPA, data, header, median_ms, row, run_process
from .outline_sites import site
from .scene import repeated

_SIDE = int(os.getenv("LANDSIFT_BENCH_SIDE", "10980"))
_TOOL = ("qgis_process", "run", "landsift:fewshotsegment")
_WINDOWS_PER_SIDE = 4


def main() -> None:
    for part in (tile, dense, click, mosaic):
        with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, LANDSIFT_CACHE=name):
            part(Path(name))
        print()


def tile(folder: Path) -> None:
    """Both learn the classes of Chiapas from its polygons, and map it tiled up to size."""
    bands = [str(_chiapas_in_bytes(folder / "chiapas.tif"))]
    image = repeated(bands, bands[0], folder / "tile.tif", _SIDE)
    polygons = data("landcover/chiapas/training_data.shp")
    ours = [*_TOOL, f"--INPUT={image}", f"--OUTPUT={folder / 'map.tif'}"]
    ours += [f"--AREAS={folder / 'areas.csv'}"]
    commands = {
        "LandSift, whole job: five classes": [*ours, f"--EXAMPLES={polygons}", "--CLASS_FIELD=id"],
        "LandSift, whole job: water by name": [*ours, "--CLASSES=water"],
    }
    if has_orfeo := shutil.which("otbcli_ImageClassifier"):
        # Orfeo ToolBox has a GDAL of its own, which this environment's variables would upset.
        otb, model = ["env", "-i", f"PATH={os.defpath}"], folder / "forest.txt"
        small = repeated(bands, bands[0], folder / "small.tif", 512)
        training = ["-io.il", small, "-io.vd", polygons, "-sample.vfn", "id", "-sample.bm", "0"]
        run_process(
            [*otb, "otbcli_TrainImagesClassifier", *training, "-classifier", "rf", "-io.out", model]
        )
        applying = ["-in", image, "-model", model, "-out", folder / "otb.tif"]
        commands["Orfeo ToolBox: classifying only"] = [*otb, "otbcli_ImageClassifier", *applying]
    else:
        print("The comparison needs Orfeo ToolBox (Debian: otb-bin, libotb-apps).", file=sys.stderr)
    runs = [run_process(command)[:2] for command in commands.values()]
    header(f"{_SIDE**2 / 1e6:.0f} Mpx, six bands", "seconds", "times as fast", "peak memory")
    for title, (seconds, memory) in zip(commands, runs, strict=True):
        ratio = f"{runs[-1][0] / seconds:.1f}x" if has_orfeo else ""
        row(title, f"{seconds:.1f}", ratio, f"{memory:.2f} GB")


def _chiapas_in_bytes(path: Path) -> Path:
    with rasterio.open(data("landcover/chiapas/LE70220491999322EDC01_stack.gtif")) as stack:
        pixels = (stack.read(range(1, 7)) // 40).clip(1, 255).astype(np.uint8)
        profile = stack.profile | {"count": 6, "dtype": "uint8", "nodata": 0}
    with rasterio.open(path, "w", **profile) as image:
        image.write(pixels)
    return path


def dense(folder: Path) -> None:
    """Both get the same windows of a forest, with their network loaded and warm."""
    import torch

    picture = picture_of(describe_image(api.ImageInput.of(data("objects/neon_yell/image.tif"))))
    count, side = _WINDOWS_PER_SIDE, dino.SIDE * dino.PATCH
    starts = [STRIDE * dino.PATCH * n for n in range(count)]
    plain = dino.torch_network(find_weights(dino.IDENTITY, silent), "cpu")
    torch.set_num_threads(core_count())
    for network in (plain, dino.load_dino(silent)):
        network(np.zeros((1, side, side, 3), np.uint8))
    start = time.perf_counter()
    with rasterio.open(picture.path) as dataset:
        for top in starts:
            windows = [dataset.read(window=Window(left, top, side, side)) for left in starts]
            plain(np.moveaxis(windows, 1, -1))
    theirs, start = time.perf_counter() - start, time.perf_counter()
    cells = [Window(STRIDE * x, STRIDE * y, STRIDE, STRIDE) for y, x in np.ndindex(count, count)]
    with DenseFeatures(picture, dino.PATCH) as features, ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(features.read, cells))
    ours = time.perf_counter() - start
    header("dense features", "windows/s", "times as fast")
    row(
        "LandSift: read, encoded, blended and cached",
        f"{count**2 / ours:.1f}",
        f"{theirs / ours:.1f}x",
    )
    row("timm, fp32", f"{count**2 / theirs:.1f}", "1.0x")


def click(folder: Path) -> None:
    encoder = load_encoder(identify(api.EncoderOptions()))
    chips = np.zeros((10, encoder.size, encoder.size, 3), np.uint8)
    ten = median_ms([partial(encoder.embed, chips)] * 9)
    header("a further click", "first map", "each click", "encoding ten tiles", "ratio")
    for name in ("spain_s2", "albania", "landslides_a", "banepa"):
        clear_caches()
        labelled = site(name)
        order = np.array(labelled.draw(10, 0)).reshape(2, -1).T.ravel().tolist()
        calls = [  # As in the dock, each map goes to a new file.
            partial(
                api.preview_outlines,
                labelled.scene,
                folder / f"{name}{n}.tif",
                labelled.places(order[:n]),
            )
            for n in range(10, 20)
        ]
        first, each = median_ms(calls[:1]), median_ms(calls[1:])
        row(name, f"{first / 1000:.1f} s", f"{each:.0f} ms", f"{ten:.0f} ms", f"{each / ten:.2f}")


def mosaic(folder: Path) -> None:
    places, image = site("banepa").places(site("banepa").draw(5, 0)), data(BANEPA)
    features = [
        {"type": "Feature", "geometry": region.geometry, "properties": {"class": label}}
        for region, label in zip(places.regions, places.labels, strict=True)
    ]
    (points := folder / "points.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    command = [*_TOOL, f"--INPUT={image}", f"--EXAMPLES={points}", f"--OUTPUT={folder / 'map.tif'}"]
    if "LANDSIFT_BENCH_SIDE" in os.environ:
        with rasterio.open(image) as dataset:
            left, bottom, right, top = dataset.window_bounds(Window(4096, 4096, _SIDE, _SIDE))
        command.append(f"--AREA={left},{right},{bottom},{top} [EPSG:4326]")
    seconds, memory, _ = run_process([*command, "--FEATURES=spectra-and-encoder"])
    header("Banepa", "seconds", "peak memory")
    row("with the encoder, nothing cached", f"{seconds:.0f}", f"{memory:.2f} GB")
