"""What all tools share: declaring parameters, reading their values, and writing sinks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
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

from ..errors import LandSiftError
from ..options.inputs import LabelledRegions, Region
from ..options.ranges import Range
from .destinations import draft_destination, plain_value, replaced_file, replaced_table
from .feature_inputs import open_features, with_coordinates
from .geopackage import draft_table
from .guarded import Guarded, Parameters
from .host import tr
from .inputs import extent_regions, feature_regions, labelled_regions
from .manual import help_url
from .sinks import draft_of, write_sink
from .toolbox import group_of, listed_name


class Tool(Guarded, QgsProcessingAlgorithm):
    """Subclasses work in `compute`, in the background, where the readers below know the values."""

    def createInstance(self) -> Tool:
        return type(self)(self._engine)

    def title(self) -> str:
        raise NotImplementedError

    def displayName(self) -> str:
        return listed_name(self.name(), self.title())

    def group(self) -> str:
        return group_of(self.name()).title

    def groupId(self) -> str:
        return group_of(self.name()).id

    def helpUrl(self) -> str:
        return help_url(self.title())

    def compute(self) -> Parameters:
        raise NotImplementedError

    def work(self) -> Parameters:
        self._files: dict[str, str] = {}
        return {**self.compute(), **self._files}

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
            with draft_table(table) as draft:
                open_sink = partial(QgsProcessingUtils.createFeatureSink, draft.destination, *shape)
                write_sink(open_sink, features, table.file, self.feedback)
            self._load_on_completion(name, table.source)
            return table.source
        path = replaced_file(self.parameterDefinition(name), self.values, self.context)
        if path is None:
            open_sink = partial(self.parameterAsSink, self.values, name, *shape)
            return write_sink(open_sink, features, None, self.feedback)
        with draft_of(path) as file:
            destination = draft_destination(value, file, self.context)
            wanted = QgsProcessingOutputLayerDefinition(destination)
            wanted.createOptions = getattr(value, "createOptions", {})  # Such as the encoding.
            open_sink = partial(self.parameterAsSink, {name: wanted}, name, *shape)
            source = write_sink(open_sink, features, file, self.feedback)
        source = str(path) + "".join(source.partition("|")[1:])
        self._load_on_completion(name, source)
        return source

    def _load_on_completion(self, name: str, source: str) -> None:
        value = self.values.get(name)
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

    def integer(self, name: str) -> int:
        return int(self.parameterAsInt(self.values, name, self.context))

    def choice(self, name: str) -> str:
        return str(self.parameterAsEnumString(self.values, name, self.context))

    def flag(self, name: str) -> bool:
        return bool(self.parameterAsBool(self.values, name, self.context))

    def path(self, name: str) -> str | None:
        return self.parameterAsFile(self.values, name, self.context) or None

    def required_path(self, name: str) -> Path:
        return _required(name, self.path(name))

    def source(self, name: str, field: str = "") -> QgsProcessingFeatureSource | None:
        """Return all features of a parameter. `field` is to hold their class, if they need one."""
        value = plain_value(self.values.get(name), self.context)
        layer = open_features(value, field) if isinstance(value, str) else None
        source = (
            None if layer is not None else self.parameterAsSource(self.values, name, self.context)
        )
        if source is not None and source.wkbType() == Qgis.WkbType.NoGeometry:
            layer = with_coordinates(source, field)
        if layer is None:
            return source
        self.context.temporaryLayerStore().addMapLayer(layer)  # A source does not keep it alive.
        return QgsProcessingFeatureSource(layer, self.context)

    def regions(self, name: str) -> tuple[Region, ...]:
        regions = feature_regions(source := self.source(name))
        self.warn_of_unused(source, len(regions))
        return regions

    def labelled(self, name: str, field: str) -> LabelledRegions | None:
        if (source := self.source(name, field)) is None:
            return None
        places = labelled_regions(source, field)
        self.warn_of_unused(source, len(places.regions))
        return places

    def warn_of_unused(self, source: QgsProcessingFeatureSource | None, used: int) -> None:
        if source is not None and (unused := source.featureCount() - used) > 0:
            message = tr('{} features of "{}" have no class or no geometry, and are left out')
            self.feedback.pushWarning(message.format(unused, source.sourceName()))

    def add_file(
        self,
        name: str,
        label: str,
        file_filter: str = "",
        hint: str = "",
        optional: bool = True,
        advanced: bool = False,
    ) -> None:
        # QGIS's own filter for all files refuses a name without a dot.
        kinds = file_filter or tr("All files (*)")
        parameter = QgsProcessingParameterFile(name, label, optional=optional, fileFilter=kinds)
        self.add(parameter, hint, advanced)

    def add_flag(self, name: str, label: str, default: bool, hint: str = "") -> None:
        self.add(QgsProcessingParameterBoolean(name, label, default), hint, advanced=True)

    def add_output(
        self, name: str, label: str, optional: bool = False, wanted: bool = False
    ) -> None:
        by_default = wanted or not optional
        self.add(QgsProcessingParameterRasterDestination(name, label, None, optional, by_default))

    def output(self, name: str) -> Path | None:
        path = self.parameterAsOutputLayer(self.values, name, self.context)
        return Path(path) if path else None

    def required_output(self, name: str) -> Path:
        return _required(name, self.output(name))

    def add_table(self, name: str, label: str) -> None:
        self.add_file_output(name, label, tr("CSV files (*.csv)"), wanted=False)

    def add_report(self) -> None:
        self.add_file_output("REPORT", tr("Report"), tr("HTML files (*.html)"), wanted=True)

    def file(self, name: str) -> Path | None:
        if not (path := self.parameterAsFileOutput(self.values, name, self.context)):
            return None
        self._files[name] = path
        return Path(path)

    def required_file(self, name: str) -> Path:
        return _required(name, self.file(name))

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


def _required(name: str, path: str | Path | None) -> Path:
    if not path:
        raise LandSiftError(tr("{} is empty; name a file.").format(name))
    return Path(path)


def number_parameter(
    name: str, label: str, allowed: Range, default: float | None, integer: bool = True
) -> QgsProcessingParameterNumber:
    kinds = Qgis.ProcessingNumberParameterType
    kind = kinds.Integer if integer else kinds.Double
    optional = default is None
    return QgsProcessingParameterNumber(
        name, label, kind, default, optional, allowed.low, allowed.high
    )
