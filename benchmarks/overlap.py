"""What the default grid's overlap buys: searches in a mosaic whose chips ignore the grid."""

import tempfile
from pathlib import Path

import numpy as np

from .. import api
from ..models.index.store import open_index
from .common import header, row
from .mosaics import COLUMNS, chip_files, write_mosaic

# Chips are no multiple of any step, so they lie on the grid in every way.
_CHIP, _TILE, _TOP = 277, 256, 10


def main() -> None:
    files, queries = chip_files(slice(80, None)), chip_files(slice(0, 50, 10))
    labels = np.array([file.parent.name for file in files])
    header("overlap", "tiles", f"precision@{_TOP}")
    with tempfile.TemporaryDirectory() as folder:
        image = write_mosaic(files, _CHIP, Path(folder))
        for overlap in (50, 33, 0):
            path = Path(folder, f"{overlap}.landsift")
            api.build_index(
                [str(image)], path, api.IndexOptions(api.GridOptions(_TILE, overlap, 1))
            )
            index, right = open_index(path), []
            for query in queries:
                hits = api.search_similar(path, api.Query(image=str(query), count=_TOP)).hits
                tiles = index.tiles(np.array([hit.tile for hit in hits]))
                rows, columns = ((tiles[edge] + _TILE // 2) // _CHIP for edge in ("top", "left"))
                # A chip that is hit twice counts once.
                chips = np.unique(rows * COLUMNS + columns)
                right.append((labels[chips] == query.parent.name).sum() / _TOP)
            row(f"{overlap} %", f"{len(index):,}", f"{np.mean(right):.2f}")
        api.close_indexes()
