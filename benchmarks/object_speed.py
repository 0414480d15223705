"""The speed of finding objects: the whole job, and a correction."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from .. import api
from ..cache import clear_caches
from ..models.cores import core_count
from ..models.dense.dino import load_dino
from ..models.encoders.identity import identify
from ..models.encoders.loading import load_encoder
from ..models.sam.network import load_sam
from ..progress import silent
from .common import header, median_ms, row
from .object_baseline import PlainFinder
from .object_sites import KINDS, outlines, point, site

# One image of each kind in NWPU. No choice about speed was made on the others.
_TUNED_ON = ("nwpu_047", "nwpu_324", "nwpu_345", "nwpu_429", "nwpu_505", "nwpu_536")
_CLICKS = 8


def main() -> None:
    """Both sides start with their networks loaded, and nothing of the image cached."""
    torch.set_num_threads(core_count())
    plain, encoder = PlainFinder(), load_encoder(identify(api.EncoderOptions()))
    chips = np.zeros((10, encoder.size, encoder.size, 3), np.uint8)
    ten_tiles = median_ms([partial(encoder.embed, chips)] * 9)
    load_sam(silent), load_dino(silent)
    header(
        "image",
        "plain F1",
        "F1",
        "plain",
        "LandSift",
        "times as fast",
        "in CPU time",
        "a correction",
    )
    others = [name for name in KINDS if name not in _TUNED_ON]
    for title, names in (("mean, tuned on", _TUNED_ON), ("mean, not tuned on", others)):
        _row(title, *np.mean([_compare(plain, name) for name in names], axis=0))
    print(f"\nEncoding ten tiles takes {ten_tiles:.0f} ms.")


def _compare(plain: PlainFinder, name: str) -> list[float]:
    place = site(name)
    points, theirs = _timed(partial(plain.find, place.path, place.truth[place.picks(3, 0)]))
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, LANDSIFT_CACHE=folder):
        clear_caches()
        found, ours = _timed(partial(api.find_objects, place.image, place.boxes(3, 0)))
        figures = [place.f1(points), place.f1(outlines(found)), *theirs, *ours, _correction(name)]
    _row(name, *figures)
    return figures


def _correction(name: str) -> float:
    """Clicks add and remove an object in turn, and the dock asks for the rejected ones too."""
    place, options = site(name), api.ObjectOptions(with_rejected=True)
    boxes = place.boxes(3, 0)
    clicks = [*map(point, np.delete(place.truth, place.picks(3, 0))[:_CLICKS])]
    return median_ms(
        partial(api.find_objects, place.image, boxes + clicks[:n:2], clicks[1:n:2], options)
        for n in range(1, _CLICKS + 1)
    )


def _timed(call: Callable[[], object]) -> tuple[object, tuple[float, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    return call(), (time.perf_counter() - wall, time.process_time() - cpu)


def _row(name: str, plain_f1: float, f1: float, *times: float) -> None:
    theirs, their_cpu, ours, our_cpu, click = times
    ratios = f"{theirs / ours:.1f}x", f"{their_cpu / our_cpu:.1f}x"
    scores = f"{plain_f1:.2f}", f"{f1:.2f}"
    row(name, *scores, f"{theirs:.1f} s", f"{ours:.1f} s", *ratios, f"{click:.0f} ms")
