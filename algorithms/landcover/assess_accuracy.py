"""The `assessaccuracy` tool."""

from __future__ import annotations

import json
from dataclasses import asdict

from qgis.core import (
    NULL,
    Qgis,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterString,
    QgsRasterLayer,
)

from ...errors import LandSiftError
from ...options.inputs import LabelledRegions
from ...options.results import Accuracy
from ..base import Parameters
from ..host import tr
from ..inputs import feature_regions, raster_input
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
        found: Accuracy = self.run_job(
            "assess_accuracy",
            self.feedback,
            class_map=self.rasters["MAP"],
            reference=self._reference or self._labelled_regions(),
            report=self.file("REPORT"),
        )
        classes = json.dumps([asdict(entry) for entry in found.classes], ensure_ascii=False)
        return {"OVERALL_ACCURACY": found.overall, "KAPPA": found.kappa, "CLASSES": classes}

    def _labelled_regions(self) -> LabelledRegions:
        source = self.parameterAsSource(self.values, "REFERENCE", self.context)
        field = self.text("CLASS_FIELD")
        if (column := source.fields().lookupField(field)) < 0:
            message = tr('The reference has no field "{}"; choose one of {}.')
            raise LandSiftError(message.format(field, ", ".join(source.fields().names())))
        values = {feature.id(): feature[column] for feature in source.getFeatures()}
        labels = {key: str(value) for key, value in values.items() if value != NULL}
        regions = [r for r in feature_regions(source) if labels.get(r.id, "").strip()]
        if not regions:
            message = tr('The field "{}" is empty; enter the true class of each feature.')
            raise LandSiftError(message.format(field))
        return LabelledRegions(tuple(regions), tuple(labels[region.id] for region in regions))
