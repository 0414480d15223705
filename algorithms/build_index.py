"""The `buildindex` tool."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..options.grid import GridOptions
from ..options.results import IndexSummary
from ..options.search import INDEX_SUFFIX, IndexOptions
from .base import Parameters
from .host import icon, tr
from .index_location import remember_index
from .inputs import layers_or_paths, raster_input
from .tile_tool import TileTool, parse_bands


class BuildIndex(TileTool):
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
        self.add_grid(
            GridOptions(),
            tr("A little larger than the smallest thing to find. Unset suits it to the image."),
            tr("0 builds four times as fast as 50, but cuts more objects in two."),
        )
        self.add_encoder()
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
        self.add_bands_and_area()

    def checkParameterValues(
        self, parameters: Parameters, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        # QGIS would load every raster to check it, and not say which one failed.
        valid, message = super().checkParameterValues({**parameters, "INPUT": None}, context)
        return valid, message

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        bands = parse_bands(self.parameterAsString(parameters, "BANDS", context))
        folder = self.parameterAsFile(parameters, "FOLDER", context)
        rasters = list(layers_or_paths([parameters.get("INPUT"), folder], context))
        self._rasters = [raster_input(raster, bands) for raster in rasters]
        self._layer_ids = [raster.id() for raster in rasters if isinstance(raster, QgsRasterLayer)]

    def compute(self) -> Parameters:
        self._index = Path(self.parameterAsFileOutput(self.values, "OUTPUT", self.context))
        options = IndexOptions(self.grid(), self.encoder(), self.area())
        summary: IndexSummary = self.run_job(
            "build_index", rasters=self._rasters, output=self._index, options=options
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
