"""What all tools share: reading parameters, running a job, and failing in one sentence."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterNumber,
)

from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.inputs import Region
from ..options.ranges import Range
from .destinations import checked_destinations
from .host import tr
from .inputs import extent_regions

Parameters = dict[str, Any]


class Tool(QgsProcessingAlgorithm):
    """Subclasses read layers in `read_layers`, on the main thread, and work in `execute`."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self._engine = engine
        self._refusal: LandSiftError | None = None

    def createInstance(self) -> Tool:
        return type(self)(self._engine)

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        raise NotImplementedError

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        raise NotImplementedError

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        try:
            self.output_files = checked_destinations(self, parameters, context)
            self.read_layers(parameters, context)
        except LandSiftError as error:
            self._refusal = error  # Raised here, its message would not reach a calling script.
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        try:
            if self._refusal:
                raise self._refusal
            return self.execute(parameters, context, feedback or QgsProcessingFeedback())
        except LandSiftError as error:
            raise QgsProcessingException(str(error)) from None

    def run_job(self, job: str, feedback: QgsProcessingFeedback, **arguments: Any) -> Any:
        def report(fraction: float, note: str) -> None:
            feedback.setProgress(100 * fraction)
            if note:
                feedback.setProgressText(note)

        return self._engine.run(job, report, feedback.isCanceled, **arguments)

    def fill_sink(
        self,
        parameters: Parameters,
        name: str,
        context: QgsProcessingContext,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        features: list[QgsFeature],
    ) -> str:
        """Write a vector output. Call this last: opening a sink empties the file that is there."""
        sink, destination = self.parameterAsSink(parameters, name, context, fields, kind, crs)
        if not sink.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
            raise LandSiftError(self.writeFeatureError(sink, parameters, name))
        return str(destination)

    def extent(
        self, parameters: Parameters, name: str, context: QgsProcessingContext
    ) -> tuple[Region, ...]:
        text, crs = parameters.get(name), self.parameterAsExtentCrs(parameters, name, context)
        if isinstance(text, str) and re.search(r"\[.+\]\s*$", text) and not crs.isValid():
            raise LandSiftError(tr('The CRS of "{}" is unknown; check its code.').format(text))
        return extent_regions(self.parameterAsExtent(parameters, name, context), crs)

    def add_choice(
        self, name: str, label: str, choices: Sequence[str], advanced: bool, hint: str = ""
    ) -> None:
        """Add a choice by name, not by position. The first is the default."""
        parameter = QgsProcessingParameterEnum(
            name, label, list(choices), defaultValue=choices[0], usesStaticStrings=True
        )
        self.add(parameter, hint, advanced)

    def add(
        self, parameter: QgsProcessingParameterDefinition, hint: str = "", advanced: bool = False
    ) -> None:
        parameter.setHelp(hint)
        if advanced:
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        self.addParameter(parameter)


def number_parameter(
    name: str, label: str, allowed: Range, default: float | None, whole: bool = True
) -> QgsProcessingParameterNumber:
    kinds = Qgis.ProcessingNumberParameterType
    kind = kinds.Integer if whole else kinds.Double
    optional = default is None
    return QgsProcessingParameterNumber(
        name, label, kind, default, optional, allowed.low, allowed.high
    )
