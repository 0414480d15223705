"""How long a warm worker takes to answer a rectangle on Banepa, in single-tile encoder passes."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from ..api import Query, Region
from ..engine.client import Engine
from ..models.encoders.loading import load_encoder
from ..models.index.store import open_index
from .common import banepa_index, header, median_ms, row

_RECTANGLES = ((80, 80), (200, 200), (600, 150), (900, 900), (3000, 1500))


def main() -> None:
    index, random = open_index(banepa_index()), np.random.default_rng(0)
    grid, encoder = index.sources[0].scene.grid, load_encoder(index.contents.encoder)
    patches = random.integers(256, size=(40, 1, encoder.size, encoder.size, 3), dtype=np.uint8)
    one_pass = median_ms(partial(encoder.embed, patch) for patch in patches)
    engine = Engine(lambda: Path(sys.executable))
    engine.jobs().prepare_search(index=index.path)
    header("rectangle", "answer, through the pipe", f"passes of {one_pass:.0f} ms")
    for width, height in _RECTANGLES:
        queries = []
        for column, line in random.integers(6000, size=(40, 2)).tolist():
            left, top = grid.transform @ (column, line)
            right, bottom = grid.transform @ (column + width, line + height)
            queries.append(Query((Region.box(left, bottom, right, top, "EPSG:4326"),)))
        search = partial(engine.jobs().search_similar, index=index.path)
        answer = median_ms(partial(search, query=query) for query in queries)
        row(f"{width} x {height} px", f"{answer:.0f} ms", f"{answer / one_pass:.1f}")
    engine.close()
