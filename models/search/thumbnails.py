"""Small pictures of tiles, as the encoder saw them."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from rasterio.windows import Window

from ...imagery.patches import cut_window
from ...progress import Progress, silent
from ..index.store import open_index


def render_thumbnails(
    index: Path, tiles: Sequence[int], size: int = 128, progress: Progress = silent
) -> list[str]:
    """Return a base64-encoded JPEG for each of these `Hit.tile` numbers."""
    opened = open_index(index)
    records = opened.tiles(np.array(tiles, np.intp))
    pictures: dict[int, str] = {}
    for number in np.unique(records["source"]):
        source = opened.sources[number]
        with opened.open(source) as dataset:
            for place in np.flatnonzero(records["source"] == number).tolist():
                progress(len(pictures) / len(tiles))
                window = Window(*records[["left", "top", "width", "height"]][place].tolist())
                patch = cut_window(dataset, source.scene, window, size)
                image = Image.new("RGB", (size, size)) if patch is None else Image.fromarray(patch)
                image.save(buffer := io.BytesIO(), "JPEG", quality=88)
                pictures[place] = base64.b64encode(buffer.getvalue()).decode()
    return [pictures[place] for place in range(len(tiles))]
