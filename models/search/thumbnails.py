"""Small pictures of tiles, as the encoder saw them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ...imagery.chips import as_rgb, cut_window
from ...progress import Progress, silent
from ..html import jpeg_text
from ..index.store import open_index

# More than the dock shows, so that they stay sharp on a dense screen.
_THUMBNAIL_PIXELS = 128


def render_thumbnails(
    index: Path, tiles: Sequence[int], size: int = _THUMBNAIL_PIXELS, progress: Progress = silent
) -> list[str]:
    """Return a base64-encoded JPEG for each of these `Hit.tile` numbers."""
    opened = open_index(index)
    records = opened.tiles(np.array(tiles, np.intp))
    pictures: dict[int, str] = {}
    for number in np.unique(records["source"]):
        reader = opened.reader(opened.sources[number])
        for position in np.flatnonzero(records["source"] == number).tolist():
            progress(len(pictures) / len(tiles))
            window = Window(*records[["left", "top", "width", "height"]][position].tolist())
            chip = cut_window(reader, window, size)
            pictures[position] = jpeg_text(
                np.zeros((size, size, 3), "u1") if chip is None else as_rgb(chip)
            )
    return [pictures[position] for position in range(len(tiles))]
