"""What the tools that put imagery into an index share."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFile,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QIcon

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ...options.results import IndexSummary
from ...options.search import INDEX_SUFFIX
from ..drawn_layer import DrawnLayer, drawn_layer
from ..guarded import Parameters
from ..host import icon, tr
from ..index_location import remember_index
from ..inputs import layers_or_paths, raster_input
from ..raster_parameters import RastersParameter
from ..tile_tool import parse_bands
from .base import SearchTool


class IndexTool(SearchTool):
    def icon(self) -> QIcon:
        return icon("index")

    def add_imagery(self, label: str) -> None:
        kinds, folder = Qgis.ProcessingSourceType, Qgis.ProcessingFileParameterBehavior.Folder
        self.add(
            RastersParameter("INPUT", label, kinds.Raster, optional=True),
            tr("Files, or XYZ, WMS, WMTS and other layers that only QGIS can draw."),
        )
        self.add(
            QgsProcessingParameterFile("FOLDER", tr("Folder of images"), folder, optional=True),
            tr("Every image in it and in its subfolders is indexed."),
        )
        self.add_bands_and_area()
        self.add_online_options(advanced=False)

    def add_hash(self) -> None:
        hint = tr("planes, radon, integer, or a file from Train hash. Without labels, keep planes.")
        self.add_file("HASH", tr("Hash"), hint=hint, advanced=True)

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        bands = parse_bands(self.parameterAsString(parameters, "BANDS", context))
        folder = self.parameterAsFile(parameters, "FOLDER", context)
        rasters = list(layers_or_paths([parameters.get("INPUT"), folder], context))
        self._imagery = [
            drawn_layer(raster, context) or raster_input(raster, bands) for raster in rasters
        ]
        self._layer_ids = [raster.id() for raster in rasters if isinstance(raster, QgsRasterLayer)]

    def imagery(self, index: Path) -> list[RasterInput]:
        """Return the rasters, having saved beside `index` the layers that only QGIS can draw."""
        self._index = index
        return [self._save(r) if isinstance(r, DrawnLayer) else r for r in self._imagery]

    def outputs(self, summary: IndexSummary) -> Parameters:
        return {"OUTPUT": summary.path, "TILES": summary.tiles}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        project = context.project()
        for layer_id in self._layer_ids if project else ():
            if layer := project.mapLayer(layer_id):
                remember_index(layer, self._index.absolute())
        return super().postProcessAlgorithm(context, feedback)

    def _save(self, layer: DrawnLayer) -> RasterInput:
        if self._index.suffix.lower() != INDEX_SUFFIX:
            raise LandSiftError(tr("The index is no {} file; choose one.").format(INDEX_SUFFIX))
        return self.save(
            layer, self._index.with_name(f"{self._index.name}.data"), with_values=False
        )
