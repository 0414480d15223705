"""How much of each tile shows the ground."""

from __future__ import annotations

import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.windows import Window

from ..progress import Progress
from .files import open_raster
from .pixels import read_picture
from .spectra import MaskReader
from .view import View

SURVEY = np.dtype([("masked", "<f4"), ("missing", "<f4"), ("white", "<f4")])
"""The shares of a tile that are under a cloud mask, without data, and as bright as cloud."""

_SAMPLES_PER_SIDE = 32
_WHITE = 215


def survey(view: View, tiles: NDArray[np.void], progress: Progress) -> NDArray[np.void]:
    """Survey windows with the fields left, top, width and height, a coarse strip at a time."""
    scene, shares = view.scene, np.zeros(len(tiles), SURVEY)
    shrink = max(1, int(tiles["height"].min()) // _SAMPLES_PER_SIDE)
    coarse = replace(
        scene.frame,
        transform=scene.transform @ Affine.scale(shrink),
        width=math.ceil(scene.width / shrink),
        height=math.ceil(scene.height / shrink),
    )
    breaks = np.flatnonzero(np.diff(tiles["top"]) | np.diff(tiles["height"])) + 1
    with ExitStack() as closer:
        dataset = closer.enter_context(open_raster(scene.path))
        masks = MaskReader(view.masks, coarse, closer)
        for numbers in np.split(np.arange(len(tiles)), breaks):
            progress(numbers[0] / len(tiles))
            row = tiles[numbers]
            lefts, rights = row["left"], row["left"] + row["width"]
            left, top = int(lefts.min()), int(row["top"][0])
            strip = Window(left, top, int(rights.max()) - left, int(row["height"][0]))
            picture = read_picture(dataset, scene, strip, shrink)
            height, width = picture.valid.shape
            white = picture.valid & (picture.colours.min(axis=0) >= _WHITE)
            masked = masks.obscured(Window(left // shrink, top // shrink, width, height))
            starts, stops = (lefts - left) // shrink, -((left - rights) // shrink)
            for name, plane in (
                ("masked", masked),
                ("missing", ~picture.content),
                ("white", white),
            ):
                sums = np.append(0, plane.mean(axis=0).cumsum())
                shares[name][numbers] = (sums[stops] - sums[starts]) / (stops - starts)
    return shares
