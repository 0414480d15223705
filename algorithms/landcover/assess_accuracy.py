"""The `assessaccuracy` tool."""

from __future__ import annotations

import json
from dataclasses import asdict

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterString,
    QgsRasterLayer,
)

from ..guarded import Parameters
from ..host import tr
from ..inputs import labelled_regions, raster_input
from .base import LandCoverTool


class AssessAccuracy(LandCoverTool):
    def name(self) -> str:
        return "assessaccuracy"

    def displayName(self) -> str:
        return tr("Assess accuracy")

    def shortHelpString(self) -> str:
        return tr(
            "Compares a map with reference points, polygons or a raster. Reports the confusion "
            "matrix, overall, user's and producer's accuracy, kappa, and class areas with 95 % "
            "intervals (Olofsson et al. 2014). Features without a class are left out."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_raster("MAP", tr("Land-cover map"))
        kinds = Qgis.ProcessingSourceType
        types = [kinds.Raster, kinds.VectorPoint, kinds.VectorPolygon]
        self.add(QgsProcessingParameterMapLayer("REFERENCE", tr("Reference"), types=types))
        self.add(
            QgsProcessingParameterString(
                "CLASS_FIELD", tr("Field with the true class"), "reference"
            ),
            tr("For points or polygons. It holds the map's codes or class names."),
        )
        self.add_report()
        self.addOutput(QgsProcessingOutputNumber("OVERALL_ACCURACY", tr("Overall accuracy")))
        self.addOutput(QgsProcessingOutputNumber("KAPPA", tr("Kappa")))
        self.addOutput(
            QgsProcessingOutputString("CLASSES", tr("Accuracy and area by class (JSON)"))
        )

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        super().read_layers(parameters, context)
        layer = self.parameterAsLayer(parameters, "REFERENCE", context)
        self._reference = raster_input(layer) if isinstance(layer, QgsRasterLayer) else None

    def compute(self) -> Parameters:
        found = self.jobs.assess_accuracy(
            class_map=self.rasters["MAP"],
            reference=self._reference
            or labelled_regions(self.source("REFERENCE"), self.text("CLASS_FIELD")),
            report=self.file("REPORT"),
        )
        classes = json.dumps([asdict(entry) for entry in found.classes], ensure_ascii=False)
        return {"OVERALL_ACCURACY": found.overall, "KAPPA": found.kappa, "CLASSES": classes}
