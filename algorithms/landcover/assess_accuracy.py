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
from ...options.assessment import Assessment, AssessmentTables
from ..guarded import Parameters
from ..host import tr
from .map_tool import MapTool
from .points import BEFORE_FIELD, REFERENCE_FIELD, reference_of


class AssessAccuracy(MapTool):
    def name(self) -> str:
        return "assessaccuracy"

    def title(self) -> str:
        return tr("Assess accuracy")

    def shortHelpString(self) -> str:
        return tr(
            "Compares a map with reference points, polygons or a raster. Reports the error "
            "matrix, overall, user's and producer's accuracy, kappa, and class areas with 95 % "
            "intervals (Olofsson et al. 2014). A polygon is one sample. Features without a class "
            "are left out.\n"
            "Points with a class at both dates also give the area that changed."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_map(tr("Land-cover map"), polygons=False)
        kinds = Qgis.ProcessingSourceType
        types = [kinds.Raster, kinds.VectorPoint, kinds.VectorPolygon]
        self.add(QgsProcessingParameterMapLayer("REFERENCE", tr("Reference"), types=types))
        self.add(
            QgsProcessingParameterString(
                "CLASS_FIELD", tr("Field with the true class"), REFERENCE_FIELD
            ),
            tr("For points or polygons. It holds the map's codes or class names."),
        )
        label = tr("Field with the class at the old date")
        self.add(
            QgsProcessingParameterString("BEFORE_FIELD", label, BEFORE_FIELD, optional=True),
            advanced=True,
        )
        hint = tr("To assess the mapped change. The reference needs a class at both dates.")
        self.add_raster("OLD_MAP", tr("Old map"), hint, optional=True)
        self.add_report()
        self.add_table("TABLE", tr("Accuracy and area by class"))
        self.add_table("MATRIX", tr("Error matrix in samples"))
        self.add_table("AREA_MATRIX", tr("Error matrix in km²"))
        self.add_table("CHANGE_AREAS", tr("Areas of change"))
        for name, label in (
            ("OVERALL_ACCURACY", tr("Overall accuracy")),
            ("OVERALL_MARGIN", tr("Margin of the overall accuracy")),
            ("KAPPA", tr("Kappa")),
            ("CHANGED_KM2", tr("Changed area (km²)")),
            ("CHANGED_MARGIN_KM2", tr("Margin of the changed area (km²)")),
        ):
            self.addOutput(QgsProcessingOutputNumber(name, label))
        self.addOutput(
            QgsProcessingOutputString("CLASSES", tr("Accuracy and area by class (JSON)"))
        )

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        super().read_layers(parameters, context)
        layer = self.parameterAsLayer(parameters, "REFERENCE", context)
        if isinstance(layer, QgsRasterLayer) and not layer.source().lower().endswith(".csv"):
            self.take_raster("REFERENCE", layer, context)

    def compute(self) -> Parameters:
        field, before = self.text("CLASS_FIELD"), self.text("BEFORE_FIELD") or BEFORE_FIELD
        needs_before = before != BEFORE_FIELD or "OLD_MAP" in self.rasters
        reference = self.rasters.get("REFERENCE") or reference_of(
            self, "REFERENCE", field, before, needs_before
        )
        if reference is None:
            raise LandSiftError(tr("The reference cannot be opened; check its path."))
        tables = map(self.file, ("TABLE", "MATRIX", "AREA_MATRIX", "CHANGE_AREAS"))
        found = self.jobs.assess_accuracy(
            class_map=self.class_map(),
            reference=reference,
            report=self.file("REPORT"),
            old_map=self.rasters.get("OLD_MAP"),
            tables=AssessmentTables(*tables),
        )
        self.feedback.pushInfo(describe_assessment(found))
        change = found.changes[0] if found.changes else None
        return {
            "OVERALL_ACCURACY": found.overall,
            "OVERALL_MARGIN": found.overall_margin,
            "KAPPA": found.kappa,
            "CHANGED_KM2": change and change.estimated_km2,
            "CHANGED_MARGIN_KM2": change and change.estimated_margin_km2,
            "CLASSES": json.dumps([asdict(entry) for entry in found.classes], ensure_ascii=False),
        }


def describe_assessment(found: Assessment) -> str:
    text = tr("Overall accuracy {:.1%} ± {:.1%}.").format(found.overall, found.overall_margin)
    for change in found.changes[:1]:
        area = change.estimated_km2, change.estimated_margin_km2
        text += " " + tr("Changed: {:,.2f} ± {:,.2f} km².").format(*area)
    return text
