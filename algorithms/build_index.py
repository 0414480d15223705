"""The `buildindex` tool."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterString,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..errors import LandSiftError
from ..options import grid
from ..options.encoder import PRESETS, EncoderOptions
from ..options.grid import GridOptions
from ..options.results import IndexSummary
from ..options.search import INDEX_SUFFIX, IndexOptions
from .base import Parameters, Tool, number_parameter
from .host import icon, tr
from .index_location import remember_index
from .inputs import feature_regions, layers_or_paths, raster_input


class BuildIndex(Tool):
    def name(self) -> str:
        return "buildindex"

    def displayName(self) -> str:
        return tr("Build index")

    def group(self) -> str:
        return tr("Search")

    def groupId(self) -> str:
        return "search"

    def icon(self) -> QIcon:
        return icon("index")

    def tags(self) -> list[str]:
        return tr("search,tiles,embedding,hash,encode,clip").split(",")

    def shortHelpString(self) -> str:
        return tr(
            "Prepares imagery for Find similar patches: cuts it into overlapping tiles of several "
            "sizes and encodes each once.\n"
            "Only the imagery is required. The log says how many tiles are planned and how long "
            "they will take. After a cancel or a crash, run with the same settings to resume.\n"
            "Keep the index file and its .data folder together."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self._add_imagery()
        self._add_grid()
        self._add_encoder()
        file_filter = tr("LandSift index (*{})").format(INDEX_SUFFIX)
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Index"), file_filter))
        self.addOutput(QgsProcessingOutputNumber("TILES", tr("Number of tiles")))

    def _add_imagery(self) -> None:
        kinds, folder = Qgis.ProcessingSourceType, Qgis.ProcessingFileParameterBehavior.Folder
        self.add(
            QgsProcessingParameterMultipleLayers(
                "INPUT", tr("Rasters"), kinds.Raster, optional=True
            )
        )
        self.add(
            QgsProcessingParameterFile("FOLDER", tr("Folder of images"), folder, optional=True),
            tr("Every image in it and in its subfolders is indexed."),
        )
        self.add(
            QgsProcessingParameterString("BANDS", tr("Bands, such as 4,3,2"), optional=True),
            tr("Three for red, green and blue, or one for grey. Empty means true colour."),
        )
        self.add(QgsProcessingParameterExtent("AREA", tr("Only this area"), optional=True))
        self.add(
            QgsProcessingParameterFeatureSource(
                "BOUNDARY", tr("Only these polygons"), [kinds.VectorPolygon], optional=True
            ),
            advanced=True,
        )

    def _add_grid(self) -> None:
        defaults = GridOptions()
        self.add(
            number_parameter("TILE_SIZE", tr("Tile size (pixels)"), grid.TILE_SIZE, None),
            tr("A little larger than the smallest thing to find. Unset suits it to the image."),
        )
        self.add(
            number_parameter(
                "OVERLAP", tr("Overlap (%)"), grid.OVERLAP, defaults.overlap, whole=False
            ),
            tr("0 builds four times as fast as 50, but cuts more objects in two."),
        )
        self.add(
            number_parameter("LEVELS", tr("Levels"), grid.LEVELS, defaults.levels),
            tr("Each level doubles the tile size."),
        )

    def _add_encoder(self) -> None:
        hint = tr("Its weights are downloaded from huggingface.co on first use.")
        self.add_choice("ENCODER", tr("Encoder"), list(PRESETS), advanced=True, hint=hint)
        self.add(
            QgsProcessingParameterFile("CHECKPOINT", tr("Local checkpoint"), optional=True),
            tr("Weights to use instead of downloading, such as RemoteCLIP's."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterString(
                "ARCHITECTURE", tr("Architecture of the checkpoint"), optional=True
            ),
            tr("An open_clip or timm model name, such as ViT-B-32. Empty means the encoder's."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterBoolean("FULL_PRECISION", tr("Full precision (slower)"), False),
            advanced=True,
        )

    def checkParameterValues(
        self, parameters: Parameters, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        # QGIS would load every raster to check it, and not say which one failed.
        valid, message = super().checkParameterValues({**parameters, "INPUT": None}, context)
        return valid, message

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        bands = _parse_bands(self.parameterAsString(parameters, "BANDS", context))
        folder = self.parameterAsFile(parameters, "FOLDER", context)
        rasters = list(layers_or_paths([parameters.get("INPUT"), folder], context))
        self._rasters = [raster_input(raster, bands) for raster in rasters]
        self._layer_ids = [raster.id() for raster in rasters if isinstance(raster, QgsRasterLayer)]

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        self._index = Path(self.parameterAsFileOutput(parameters, "OUTPUT", context))
        options = self._options(parameters, context)
        summary: IndexSummary = self.run_job(
            "build_index", feedback, rasters=self._rasters, output=self._index, options=options
        )
        return {"OUTPUT": summary.path, "TILES": summary.tiles}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        project = context.project()
        for layer_id in self._layer_ids if project else ():
            if layer := project.mapLayer(layer_id):
                remember_index(layer, self._index.absolute())
        return {}

    def _options(self, parameters: Parameters, context: QgsProcessingContext) -> IndexOptions:
        extent = self.extent(parameters, "AREA", context)
        polygons = feature_regions(self.parameterAsSource(parameters, "BOUNDARY", context))
        if extent and polygons:
            raise LandSiftError(tr("Both an area and polygons were given; keep one of them."))
        tiles = GridOptions(
            self.parameterAsInt(parameters, "TILE_SIZE", context) or None,
            self.parameterAsDouble(parameters, "OVERLAP", context),
            self.parameterAsInt(parameters, "LEVELS", context),
        )
        encoder = EncoderOptions(
            self.parameterAsEnumString(parameters, "ENCODER", context),
            self.parameterAsFile(parameters, "CHECKPOINT", context) or None,
            self.parameterAsString(parameters, "ARCHITECTURE", context).strip() or None,
            self.parameterAsBool(parameters, "FULL_PRECISION", context),
        )
        return IndexOptions(tiles, encoder, extent or polygons)


def _parse_bands(text: str) -> tuple[int, ...] | None:
    words = re.findall(r"[^\s,;，、/-]+", text)  # noqa: RUF001 - the commas of a Chinese keyboard
    if not all(word.isdecimal() for word in words):
        raise LandSiftError(
            tr('The bands "{}" are not numbers; give their positions, such as 4,3,2.').format(text)
        )
    return tuple(map(int, words)) or None
