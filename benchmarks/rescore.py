"""One more example on 100,000 indexed tiles, beside the encoding of ten."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .. import api
from ..imagery.tile_grid import TileGrid
from ..models.encoders.loading import load_encoder
from ..models.index.shard import TILE
from ..models.index.store import Batch, open_index, write_index
from .common import banepa_index, header, median_ms, row
from .million import modelled

_TILE_SIZE = 31
_CLASSES = ("buildings", "forest", "farmland")


def main() -> None:
    random, banepa = np.random.default_rng(0), open_index(banepa_index())
    source, real = banepa.sources[0], banepa.embeddings(np.arange(len(banepa)))
    rows = TileGrid(source.scene.grid, _TILE_SIZE, 0, 1).rows()
    tiles = np.array([(0, 0, x, r.top, r.width, r.height) for r in rows for x in r.lefts], TILE)
    with tempfile.TemporaryDirectory() as folder:
        path, grid = Path(folder, "many.landsift"), api.GridOptions(_TILE_SIZE, 0, 1)
        sources = (replace(source, tile_size=_TILE_SIZE),)
        contents = replace(banepa.contents, recipe="rescore", grid=grid, sources=sources)
        write_index(path, contents, Batch(tiles, modelled(real, len(tiles), random)))
        scene = api.SceneInput(index=str(path), grid=grid)
        places = banepa.placement.boxes(banepa.tiles(random.integers(len(banepa), size=40)))
        regions = tuple(api.Region.box(*box).geometry["coordinates"][0][0] for box in places)
        regions = tuple(api.Region({"type": "Point", "coordinates": xy}) for xy in regions)

        def click(count: int) -> object:
            examples = api.Examples(
                api.LabelledRegions(regions[:count], (_CLASSES * count)[:count])
            )
            return api.preview_few_shot(scene, examples, Path(folder, "classes.tif"))

        first = median_ms([partial(click, 9)])
        mapped = sum(entry.tiles for entry in click(9).classes)
        ours = median_ms(partial(click, count) for count in range(10, 40))
        api.close_indexes()
    encoder = load_encoder(contents.encoder)
    patches = random.integers(256, size=(10, encoder.size, encoder.size, 3), dtype=np.uint8)
    ten = median_ms([partial(encoder.embed, patches)] * 9)
    header("tiles mapped", "first run", "each new example", "encoding ten tiles", "ratio")
    row(
        f"{mapped:,}",
        f"{first / 1000:.1f} s",
        f"{ours:.0f} ms",
        f"{ten:.0f} ms",
        f"{ours / ten:.2f}",
    )
