"""Retrieval without labels: the last 40 % of each class searches itself, the query left out."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from .. import api
from ..models.encoders.hub import download
from ..models.search.evaluation import mean_ap
from ..models.vectors import unit
from ..options.encoder import PRESETS
from ..progress import silent
from . import plain_loop
from .common import data, header, row

_SETS = ("ucmerced", "resisc12", "eurosat", "anomaly5")


def main() -> None:
    header("mAP@20 (full-list mAP)", "LandSift", "in full precision", "open_clip, centred cosine")
    for name in _SETS:
        classes = [sorted(folder.iterdir()) for folder in sorted(data(f"scenes/{name}").glob("*/"))]
        images = [image for members in classes for image in members[len(members) * 6 // 10 :]]
        labels = np.array([image.parent.name for image in images])
        rankings = (_landsift(images, False), _landsift(images, True), _plain(images))
        row(f"{name}, {len(images)} images", *(_score(ranking, labels) for ranking in rankings))


def _landsift(images: list[Path], full_precision: bool) -> np.ndarray:
    numbers = {str(image): number for number, image in enumerate(images)}
    grid = api.GridOptions(tile_size=8192, levels=1)  # One tile for each image, whatever its size.
    options = api.IndexOptions(grid, api.EncoderOptions(full_precision=full_precision))
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "scenes.landsift")
        api.build_index([api.RasterInput(path) for path in numbers], index, options)
        results = (api.search_similar(index, api.Query(image=path, count=9999)) for path in numbers)
        return np.array(
            [list(dict.fromkeys(numbers[hit.source] for hit in found.hits)) for found in results]
        )


def _plain(images: list[Path]) -> np.ndarray:
    name = "clip-vit-b32"
    embed = plain_loop.load(PRESETS[name].architecture, str(download(name, silent)))
    vectors = embed(map(Image.open, images), 32)
    centred = unit(vectors - vectors.mean(axis=0))
    return np.argsort(-centred @ centred.T)


def _score(rankings: np.ndarray, labels: np.ndarray) -> str:
    others = rankings[rankings != np.arange(len(rankings))[:, None]].reshape(len(rankings), -1)
    relevant = labels[others] == labels[:, None]
    return f"{mean_ap(relevant[:, :20]):.3f} ({mean_ap(relevant):.3f})"
