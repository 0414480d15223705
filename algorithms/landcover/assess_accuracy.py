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

from ...errors import LandSiftError
from ..guarded import Parameters
from ..host import tr
from .map_tool import MapTool


class AssessAccuracy(MapTool):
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
        self.add_map(tr("Land-cover map"), polygons=False)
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
        if isinstance(layer, QgsRasterLayer) and not layer.source().lower().endswith(".csv"):
            self.take_raster("REFERENCE", layer, context)

    def compute(self) -> Parameters:
        reference = self.rasters.get("REFERENCE") or self.labelled(
            "REFERENCE", self.text("CLASS_FIELD")
        )
        if reference is None:
            raise LandSiftError(tr("The reference cannot be opened; check its path."))
        found = self.jobs.assess_accuracy(
            class_map=self.class_map(),
            reference=reference,
            report=self.file("REPORT"),
        )
        classes = json.dumps([asdict(entry) for entry in found.classes], ensure_ascii=False)
        return {"OVERALL_ACCURACY": found.overall, "KAPPA": found.kappa, "CLASSES": classes}
