"""The `samplereference` tool."""

from __future__ import annotations

from qgis.core import Qgis, QgsProcessingParameterFeatureSink, QgsProcessingParameterNumber

from ...options.landcover import POINTS_PER_CLASS
from ..base import number_parameter
from ..guarded import Parameters
from ..host import tr
from .map_tool import MapTool
from .points import write_points


class SampleReference(MapTool):
    def name(self) -> str:
        return "samplereference"

    def displayName(self) -> str:
        return tr("Draw reference points")

    def shortHelpString(self) -> str:
        return tr(
            "Draws random points in each class of a map, for you to label. Enter the true class "
            "code in the field reference, and then run Assess accuracy."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_map(tr("Land-cover map"), polygons=False)
        self.add(number_parameter("COUNT", tr("Points per class"), POINTS_PER_CLASS, 50))
        self.add(
            QgsProcessingParameterNumber("SEED", tr("Random seed"), defaultValue=0, minValue=0),
            advanced=True,
        )
        kind = Qgis.ProcessingSourceType.VectorPoint
        self.add(QgsProcessingParameterFeatureSink("OUTPUT", tr("Reference points"), kind))

    def compute(self) -> Parameters:
        points = self.jobs.draw_points(
            class_map=self.class_map(),
            per_class=round(self.number("COUNT")),
            seed=round(self.number("SEED")),
        )
        return {"OUTPUT": write_points(self, "OUTPUT", points, "reference")}
