"""Stratified random points: to label as a reference, or to train another classifier."""

from __future__ import annotations

import numpy as np

from ...options.inputs import RasterInput
from ...options.landcover import POINTS_PER_CLASS
from ...options.results import Points
from ...progress import Progress, silent
from .legend import NO_LEGEND
from .study_area import StudyArea


def draw_points(
    class_map: RasterInput, per_class: int, seed: int = 0, progress: Progress = silent
) -> Points:
    """Draw pixels of each class at random, without repeats, and shuffle them all.

    In shuffled order, whoever stops labelling early still has a random sample.
    """
    POINTS_PER_CLASS.check(per_class)
    rng, drawn = np.random.default_rng(seed), []
    with StudyArea(progress, {"map": class_map}, {}) as area:
        # Each class's chosen pixels, by their place among that class's pixels still to come.
        ahead = {
            code: rng.choice(count, min(per_class, count), replace=False)
            for code, count in area.pixel_counts.items()
        }
        for window, layers in area.stream(lambda block: dict(block.maps), halo=0):
            for code, ranks in ahead.items():
                pixels = np.argwhere(layers["map"] == code)
                rows, columns = pixels[ranks[ranks < len(pixels)]].T + 0.5
                places = area.grid.transform @ (columns + window.col_off, rows + window.row_off)
                drawn += [(place, code) for place in np.column_stack(places).tolist()]
                ahead[code] = ranks[ranks >= len(pixels)] - len(pixels)
    names = {entry.code: entry.name for entry in NO_LEGEND.classes(ahead, area.maps["map"])}
    shuffled = [drawn[number] for number in rng.permutation(len(drawn))]
    codes = [code for _, code in shuffled]
    return Points([place for place, _ in shuffled], codes, [names[c] for c in codes], area.grid.crs)
