"""Join the pictures that QGIS has drawn of a layer into one GeoTIFF."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.windows import Window

from ...errors import LandSiftError
from ...options.drawing import Drawing
from ...progress import Progress, counted, silent
from ..coordinates import parse_crs
from ..datasets import gdal_settings
from ..outputs import GEOTIFF, check_complete, failing_as
from ..writing import replacing


def join_blocks(drawing: Drawing, folder: Path, output: Path, progress: Progress = silent) -> None:
    """Write `output` from the PNG in `folder` of each of the drawing's blocks, and delete them."""
    blocks, is_blank = drawing.blocks(), True
    profile = {
        "transform": Affine(drawing.step_x, 0, drawing.left, 0, -drawing.step_y, drawing.top),
        "crs": parse_crs(drawing.crs) if drawing.crs else None,
        "photometric": "RGB",
        "alpha": "yes",
        "predictor": 2,
        **GEOTIFF,
    }
    with replacing(output) as temporary, failing_as(output), gdal_settings():
        shape = (drawing.width, drawing.height, 4)
        with rasterio.open(temporary, "w", "GTiff", *shape, dtype="uint8", **profile) as dataset:
            for block in counted(blocks, len(blocks), "blocks joined", progress):
                with Image.open(folder / block.name) as picture:
                    pixels = np.moveaxis(np.asarray(picture.convert("RGBA")), -1, 0)
                is_blank &= not pixels[3].any()
                dataset.write(
                    pixels, window=Window(block.left, block.top, block.width, block.height)
                )
        check_complete(temporary)
        for block in blocks:
            (folder / block.name).unlink()
        if is_blank:
            raise LandSiftError("The layer shows nothing there; check the area and the resolution.")
