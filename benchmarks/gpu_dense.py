"""The GPU paths of the dense features: the networks, and outlines, features and objects on them."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
import shapely
import torch
from distributed import Client

from .. import api
from ..cache import clear_caches
from ..devtools.services import DaskCluster
from ..models.dense import dino
from ..models.encoders.device import best_device
from ..models.encoders.hub import download
from ..models.encoders.identity import find_weights
from ..models.sam import network
from ..models.sam.image_encoder import PATCH, SIDE, encode_picture
from ..models.sam.mask_decoder import decode_masks, embed_places, embed_prompts
from ..models.vectors import unit
from ..options.setup import DEVICE_VARIABLE
from ..progress import Progress, silent
from .common import median_ms, row

# Of a network with itself in full precision on the CPU.
_LIKENESS = 0.99
# Of a job with the CPU's 8-bit networks. Objects near the threshold come and go with those.
_AGREEMENT, _OVERLAP = 0.95, 0.8
_CROWN = (60, -61, 68, -53)
_SPOTS = {"meadow": [(20, -60), (25, -25)], "forest": [(100, -30), (110, -90)]}

Job = Callable[..., np.ndarray]
"""Takes the progress callback, and perhaps a scheduler."""


def stay_on_the_gpu(fraction: float, note: str = "") -> None:
    if note.startswith("The GPU"):
        sys.exit(note)


def check_dense(before: str, after: str, folder: Path, device: str) -> None:
    with rasterio.open(before) as image:
        _networks(np.moveaxis(image.read(), 0, 2), device)
    outlines, features = partial(_outlines, before, folder), partial(_features, before, after)
    jobs = {
        "outlines": (outlines, _same_share, _AGREEMENT),
        "the dock's outlines": (partial(_preview, before, folder), _same_share, _AGREEMENT),
        "features": (features, _same_share, _AGREEMENT),
        "objects": (partial(_objects, before), _overlap, _OVERLAP),
    }
    on_the_cpu = {}
    for name, (job, *_) in jobs.items():
        with patch.dict(os.environ, {DEVICE_VARIABLE: "cpu"}):
            on_the_cpu[name] = _afresh(f"{name} on the CPU", job, folder)

    def check(name: str, how: str, progress: Progress = stay_on_the_gpu, **options: str) -> None:
        job, measure, least = jobs[name]
        found = _afresh(f"{name} {how}", partial(job, **options), folder, progress)
        _require("agreement with the CPU", measure(found, on_the_cpu[name]), least)

    for name in jobs:
        allocations = _allocations(device)
        check(name, "here")
        if device == "cuda" and _allocations(device) == allocations:
            sys.exit(f"The GPU was not used for {name}.")
    _on_a_worker(check, folder, device)
    for name in jobs if device == "cuda" else ():
        _without_memory(partial(check, name, "as the GPU's memory runs out"))


def _networks(pixels: np.ndarray, device: str) -> None:
    weights, side = find_weights(dino.IDENTITY, silent), dino.SIDE * dino.PATCH
    window, picture = pixels[None, :side, :side], pixels[None, : SIDE * PATCH, : SIDE * PATCH]
    exact, encode = (dino.torch_network(weights, name) for name in ("cpu", device))
    _require("DINO's tokens: likeness", _likeness(encode(window), exact(window)), _LIKENESS)
    row("a window of DINO", f"{median_ms([partial(encode, window)] * 5):.0f} ms")

    path, picture = download(network.NAME, silent, network.PRESET), picture.astype(np.float32)
    exact, encode = (network.torch_runner(path, encode_picture, {}, n) for n in ("cpu", device))
    [tokens] = exact(picture)
    _require("SAM's tokens: likeness", _likeness(encode(picture)[0], tokens), _LIKENESS)
    row("a window of SAM", f"{median_ms([partial(encode, picture)] * 5):.0f} ms")

    prompting = network.read_weights(path, network.PROMPT_WEIGHTS)
    places = embed_places(prompting, np.argwhere(np.ones((10, 10)))[None, :, ::-1] - 4.5)
    box = embed_prompts(prompting, np.array([[[-2, -2], [2, 2]]]))
    inputs = tokens[3:13, 7:17].reshape(1, 100, -1), places, box
    masks = (network.torch_runner(path, decode_masks, {}, n)(*inputs)[0] for n in ("cpu", device))
    _require("SAM's masks: overlap", _overlap(*(logits > 0 for logits in masks)), _AGREEMENT)


def _on_a_worker(check: Callable[..., None], folder: Path, device: str) -> None:
    """Outlines send a worker the same tasks as features do."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.getenv("PATH", "")])
    with DaskCluster(folder, variables={**os.environ, "PATH": path}) as cluster:
        cluster.start_scheduler()
        cluster.start_worker()
        for name in ("features", "objects"):
            check(name, "on a Dask worker", scheduler=cluster.address)
        with Client(cluster.address) as client:
            if [*client.run(best_device).values()] != [device]:
                sys.exit("The worker does not use the GPU.")


def _without_memory(check: Callable[[Progress], None]) -> None:
    """A real failure of the card, after which the job must go on with the CPU."""
    notes = []
    dino.torch_network.cache_clear(), network._sam.cache_clear()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**20 / torch.cuda.mem_get_info()[1])
    check(lambda _, note="": notes.append(note))
    torch.cuda.set_per_process_memory_fraction(1.0)
    if not any(note.startswith("The GPU failed") for note in notes):
        sys.exit("The memory never ran out, so the fallback was not checked.")


def _outlines(image: str, folder: Path, progress: Progress) -> np.ndarray:
    return _map(api.segment_few_shot, image, folder, progress)


def _preview(image: str, folder: Path, progress: Progress) -> np.ndarray:
    preview = partial(api.preview_outlines, view=api.Region.box(10, -100, 115, -20))
    return _map(preview, image, folder, progress)


def _map(job: Callable[..., object], image: str, folder: Path, progress: Progress) -> np.ndarray:
    rows = [(name, spot) for name, some in _SPOTS.items() for spot in some]
    regions = tuple(api.Region({"type": "Point", "coordinates": spot}) for _, spot in rows)
    places = api.LabelledRegions(regions, tuple(name for name, _ in rows))
    scene, output = api.OutlineScene(api.ImageInput.of(image)), folder / "outlines.tif"
    options = api.OutlineOptions(features="spectra-and-encoder")
    job(scene, output, places, options, progress=progress)
    with rasterio.open(output) as dataset:
        return dataset.read(1)


def _features(
    before: str, after: str, progress: Progress, scheduler: str | None = None
) -> np.ndarray:
    scene = api.OutlineScene(api.ImageInput.of(after), api.ImageInput.of(before))
    boxes = [
        api.Region.box(10 * x, -10 * y - 8, 10 * x + 8, -10 * y) for x, y in np.ndindex(12, 12)
    ]
    options = api.FeatureOptions(scheduler=scheduler)
    return np.array(api.classify_features(scene, boxes, options=options, progress=progress).labels)


def _objects(image: str, progress: Progress, scheduler: str | None = None) -> np.ndarray:
    """Tell for each square metre whether it lies in an object other than the example."""
    examples, options = [api.Region.box(*_CROWN)], api.ObjectOptions(scheduler=scheduler)
    found = api.find_objects(api.ImageInput.of(image), examples, options=options, progress=progress)
    outlines = shapely.from_wkb([each.wkb for each in found.objects if not each.is_example])
    places = shapely.points(np.argwhere(np.ones((120, 120))) * (1, -1))
    return shapely.union_all(outlines).contains(places)


def _afresh(title: str, job: Job, folder: Path, progress: Progress = silent) -> np.ndarray:
    """Run a job with a cache of its own. The time includes loading the networks."""
    clear_caches()
    start = time.perf_counter()
    with patch.dict(os.environ, LANDSIFT_CACHE=str(folder / title)):
        result = job(progress)
    row(title, f"{time.perf_counter() - start:.1f} s")
    return result


def _allocations(device: str) -> int:
    return torch.cuda.memory_stats()["allocation.all.allocated"] if device == "cuda" else 0


def _likeness(tokens: np.ndarray, exact: np.ndarray) -> float:
    """The mean cosine, without what all tokens have in common."""
    mean = exact.reshape(-1, exact.shape[-1]).mean(axis=0)
    return (unit(tokens - mean) * unit(exact - mean)).sum(axis=-1).mean()


def _same_share(found: np.ndarray, wanted: np.ndarray) -> float:
    return np.mean(found == wanted)


def _overlap(found: np.ndarray, wanted: np.ndarray) -> float:
    return (found & wanted).sum() / max((found | wanted).sum(), 1)


def _require(title: str, value: float, least: float) -> None:
    row(title, f"{value:.3f}")
    if not value >= least:
        sys.exit(f"That is under {least}: the GPU gives other results than the CPU.")
