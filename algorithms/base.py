"""What all tools share: reading parameters, running a job, and failing in one sentence."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingUtils,
)

from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.inputs import RasterInput, Region
from ..options.ranges import Range
from .destinations import checked_destinations, reload_layers, replaced_file, replaced_table
from .geopackage import drafting
from .host import tr
from .inputs import extent_regions, layers_or_paths, raster_input
from .raster_parameters import RasterParameter, is_plain_file
from .sinks import fill, keeping_old

Parameters = dict[str, Any]

_failures: list[QgsProcessingException] = []


def forget_failures() -> None:
    """QGIS never frees a tool's exception, whose frames would keep the inputs open past its end."""
    while _failures:
        _failures.pop().__traceback__ = None


class Tool(QgsProcessingAlgorithm):
    """Subclasses work in `compute`, in the background, where the readers below know the values."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self._engine = engine
        self._refusal = ""

    def createInstance(self) -> Tool:
        return type(self)(self._engine)

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Runs on the main thread, which layers belong to."""
        names = [d.name() for d in self.parameterDefinitions() if d.type() == "raster"]
        self.rasters: dict[str, RasterInput] = {}
        for name in names:
            if is_plain_file(value := parameters.get(name)):
                self.rasters[name] = raster_input(next(layers_or_paths(value, context)))
            elif layer := self.parameterAsRasterLayer(parameters, name, context):
                self.rasters[name] = raster_input(layer)

    def compute(self) -> Parameters:
        raise NotImplementedError

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        forget_failures()
        try:
            self.output_files = checked_destinations(self, parameters, context)
            self.read_layers(parameters, context)
        except LandSiftError as error:
            self._refusal = str(error)  # Raised here, its message would not reach a calling script.
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        self.values, self.context = parameters, context
        self.feedback = feedback or QgsProcessingFeedback()
        self._files: dict[str, str] = {}
        try:
            if self._refusal:
                raise LandSiftError(self._refusal)
            return {**self.compute(), **self._files}
        except LandSiftError as error:
            message = str(error)
        _failures.append(failure := QgsProcessingException(message))
        raise failure

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        if project := context.project():
            reload_layers(project, self.output_files)
        return {}

    def run_job(self, job: str, **arguments: Any) -> Any:
        return self._engine.run(job, self.report, self.feedback.isCanceled, **arguments)

    def report(self, fraction: float, note: str = "") -> None:
        self.feedback.setProgress(100 * fraction)
        if note:
            self.feedback.setProgressText(note)

    def fill_sink(
        self,
        name: str,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        features: Iterable[QgsFeature],
    ) -> str:
        """Write a vector output. A failure or a cancel leaves what was there."""
        value, shape = self.values.get(name), (self.context, fields, kind, crs)
        if table := replaced_table(value, self.context):
            with drafting(table) as draft:
                open_sink = partial(QgsProcessingUtils.createFeatureSink, draft.destination, *shape)
                fill(open_sink, features, table.file, self.feedback)
            self.output_files.append(table.file.resolve())
            self._load_on_completion(name, table.source)
            return table.source
        path = replaced_file(self.parameterDefinition(name), self.values, self.context)
        with keeping_old(path):
            open_sink = partial(self.parameterAsSink, self.values, name, *shape)
            return fill(open_sink, features, path, self.feedback)

    def _load_on_completion(self, name: str, source: str) -> None:
        value = self.values[name]
        if isinstance(value, QgsProcessingOutputLayerDefinition) and value.destinationProject:
            title = value.destinationName or self.parameterDefinition(name).description()
            details = QgsProcessingContext.LayerDetails(title, value.destinationProject, name)
            self.context.addLayerToLoadOnCompletion(source, details)

    def extent(self, name: str) -> tuple[Region, ...]:
        text, crs = (
            self.values.get(name),
            self.parameterAsExtentCrs(self.values, name, self.context),
        )
        if isinstance(text, str) and re.search(r"\[.+\]\s*$", text) and not crs.isValid():
            raise LandSiftError(tr('The CRS of "{}" is unknown; check its code.').format(text))
        return extent_regions(self.parameterAsExtent(self.values, name, self.context), crs)

    def text(self, name: str) -> str:
        return str(self.parameterAsString(self.values, name, self.context)).strip()

    def number(self, name: str) -> float:
        return float(self.parameterAsDouble(self.values, name, self.context))

    def whole(self, name: str) -> int:
        return int(self.parameterAsInt(self.values, name, self.context))

    def choice(self, name: str) -> str:
        return str(self.parameterAsEnumString(self.values, name, self.context))

    def flag(self, name: str) -> bool:
        return bool(self.parameterAsBool(self.values, name, self.context))

    def path(self, name: str) -> str | None:
        return self.parameterAsFile(self.values, name, self.context) or None

    def source(self, name: str) -> QgsProcessingFeatureSource | None:
        return self.parameterAsSource(self.values, name, self.context)

    def add_file(
        self,
        name: str,
        label: str,
        file_filter: str,
        hint: str = "",
        optional: bool = True,
        advanced: bool = False,
    ) -> None:
        parameter = QgsProcessingParameterFile(
            name, label, optional=optional, fileFilter=file_filter
        )
        self.add(parameter, hint, advanced)

    def add_flag(self, name: str, label: str, default: bool, hint: str = "") -> None:
        self.add(QgsProcessingParameterBoolean(name, label, default), hint, advanced=True)

    def add_mask(self, name: str, label: str, advanced: bool) -> None:
        hint = tr("A QA_PIXEL, BQA, SCL or Fmask file, or any raster that is non-zero under cloud.")
        self.add(RasterParameter(name, label, optional=True), hint, advanced)

    def add_raster(self, name: str, label: str, hint: str = "", optional: bool = False) -> None:
        self.add(RasterParameter(name, label, optional=optional), hint)

    def add_output(
        self, name: str, label: str, optional: bool = False, wanted: bool = False
    ) -> None:
        by_default = wanted or not optional
        self.add(QgsProcessingParameterRasterDestination(name, label, None, optional, by_default))

    def output(self, name: str) -> Path | None:
        path = self.parameterAsOutputLayer(self.values, name, self.context)
        return Path(path) if path else None

    def add_table(self, name: str, label: str) -> None:
        self.add_file_output(name, label, tr("CSV files (*.csv)"), wanted=False)

    def add_report(self) -> None:
        self.add_file_output("REPORT", tr("Report"), tr("HTML files (*.html)"), wanted=True)

    def file(self, name: str) -> Path | None:
        if not (path := self.parameterAsFileOutput(self.values, name, self.context)):
            return None
        self._files[name] = path
        return Path(path)

    def add_file_output(
        self, name: str, label: str, file_filter: str, wanted: bool, optional: bool = True
    ) -> None:
        self.add(
            QgsProcessingParameterFileDestination(name, label, file_filter, None, optional, wanted)
        )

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
