"""The `prepareimage` tool."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsProcessingContext,
)

from ...errors import LandSiftError
from ...options.inputs import ImageInput
from ..guarded import Parameters
from ..host import tr
from ..inputs import layers_or_paths, raster_input, split_roles
from ..raster_parameters import RastersParameter
from .base import LandCoverTool


class PrepareImage(LandCoverTool):
    def name(self) -> str:
        return "prepareimage"

    def displayName(self) -> str:
        return tr("Prepare image")

    def shortHelpString(self) -> str:
        return tr(
            "Turns a Landsat or Sentinel-2 product, a file per band, or a stack into one raster "
            "with named bands, scaled to reflectance where the metadata allows, and with cloud "
            "and fill as no data.\n"
            "Use it when your image is not one raster yet. The other land-cover tools take its "
            "output without further settings."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        hint = tr("A Landsat MTL file or a Sentinel-2 MTD_MSIL file, with its bands beside it.")
        self.add_file("PRODUCT", tr("Product metadata"), hint=hint)
        self.add(
            RastersParameter(
                "INPUT", tr("Band files, or a stack"), Qgis.ProcessingSourceType.Raster, None, True
            )
        )
        self.add_roles_and_mask()
        self.add_output("OUTPUT", tr("Prepared image"))

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        super().read_layers(parameters, context)
        given = [self.parameterAsFile(parameters, "PRODUCT", context), parameters.get("INPUT")]
        self._image_files = tuple(map(raster_input, layers_or_paths(given, context)))

    def compute(self) -> Parameters:
        if self.text("PRODUCT") and len(self._image_files) > 1:
            raise LandSiftError(tr("Both a product and band files were given; keep one of them."))
        image = ImageInput(
            self._image_files, split_roles(self.text("ROLES")), self.rasters.get("MASK")
        )
        return self.outputs(
            self.jobs.prepare_image(image=image, output=self.required_output("OUTPUT"))
        )
