"""The parameters of the tools that cut imagery into tiles and encode them."""

from __future__ import annotations

import re

from qgis.core import (
    Qgis,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterString,
)

from ..errors import LandSiftError
from ..options import grid
from ..options.encoder import PRESETS, EncoderOptions
from ..options.grid import GridOptions
from ..options.inputs import Region
from .base import number_parameter
from .host import tr
from .raster_tool import RasterTool


class TileTool(RasterTool):
    def add_bands_and_area(self) -> None:
        self.add(
            QgsProcessingParameterString("BANDS", tr("Bands, such as 4,3,2"), optional=True),
            tr("Three for red, green and blue, or one for grey. Empty means true colour."),
        )
        self.add_area()

    def add_area(self) -> None:
        self.add(QgsProcessingParameterExtent("AREA", tr("Only this area"), optional=True))
        polygons = [Qgis.ProcessingSourceType.VectorPolygon]
        self.add(
            QgsProcessingParameterFeatureSource(
                "BOUNDARY", tr("Only these polygons"), polygons, optional=True
            ),
            advanced=True,
        )

    def area(self) -> tuple[Region, ...]:
        extent = super().area()
        polygons = self.regions("BOUNDARY") if self.parameterDefinition("BOUNDARY") else ()
        if extent and polygons:
            raise LandSiftError(tr("Both an area and polygons were given; keep one of them."))
        return extent or polygons

    def add_grid(self, defaults: GridOptions, size_hint: str, overlap_hint: str) -> None:
        size = number_parameter("TILE_SIZE", tr("Tile size (pixels)"), grid.TILE_SIZE, None)
        self.add(size, size_hint)
        self.add(
            number_parameter(
                "OVERLAP", tr("Overlap (%)"), grid.OVERLAP, defaults.overlap, integer=False
            ),
            overlap_hint,
        )
        self.add(
            number_parameter("LEVELS", tr("Levels"), grid.LEVELS, defaults.levels),
            tr("Each level doubles the tile size."),
        )

    def grid(self) -> GridOptions:
        size = self.integer("TILE_SIZE") or None
        return GridOptions(size, self.number("OVERLAP"), self.integer("LEVELS"))

    def add_scheduler(self) -> None:
        self.add(
            QgsProcessingParameterString("SCHEDULER", tr("Dask scheduler"), optional=True),
            tr("Such as tls://head:8786. Its workers must see the imagery at the same paths."),
            advanced=True,
        )

    def scheduler(self) -> str | None:
        return self.text("SCHEDULER") or None

    def add_encoder(self) -> None:
        hint = tr("Its weights are downloaded from huggingface.co on first use.")
        self.add_choice("ENCODER", tr("Encoder"), list(PRESETS), advanced=True, hint=hint)
        hint = tr("Weights to use instead of downloading, such as RemoteCLIP's.")
        self.add_file("CHECKPOINT", tr("Local checkpoint"), hint=hint, advanced=True)
        self.add(
            QgsProcessingParameterString(
                "ARCHITECTURE", tr("Architecture of the checkpoint"), optional=True
            ),
            tr("An open_clip or timm model name, such as ViT-B-32. Empty means the encoder's."),
            advanced=True,
        )
        self.add_flag("FULL_PRECISION", tr("Full precision (slower)"), False)

    def encoder(self) -> EncoderOptions:
        return EncoderOptions(
            self.choice("ENCODER"),
            self.path("CHECKPOINT"),
            self.text("ARCHITECTURE") or None,
            self.flag("FULL_PRECISION"),
        )


def parse_bands(text: str) -> tuple[int, ...] | None:
    words = re.findall(r"[^\s,;，、/-]+", text)  # noqa: RUF001 - the commas of a Chinese keyboard
    if not all(word.isdecimal() for word in words):
        raise LandSiftError(
            tr('The bands "{}" are not numbers; give their positions, such as 4,3,2.').format(text)
        )
    return tuple(map(int, words)) or None
