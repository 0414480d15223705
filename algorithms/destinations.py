"""Check where a tool will write before it starts: QGIS empties an output without asking."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingDestinationParameter,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

from ..errors import LandSiftError
from ..options.destinations import check_destinations, file_key
from .geopackage import Table
from .host import tr
from .sinks import parts_of

_GEOTIFF = (".tif", ".tiff")


def checked_destinations(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Path]:
    """Return the files that the tool will replace, none of which is an input or named twice."""
    definitions = tool.parameterDefinitions()
    given = [parameters.get(each.name()) for each in definitions if not each.isDestination()]
    sources = list(_sources(given, context))
    outputs = []
    for definition in tool.destinationParameterDefinitions():
        text = _plain(parameters.get(definition.name()), context)
        if isinstance(text, str) and text.startswith("ogr:"):
            _check_table(Table.of(text), sources)
        elif _is_file(text):
            outputs.append(_checked_file(definition, text))
    inputs = [part for source in sources for part in parts_of(Path(source.partition("|")[0]))]
    check_destinations([part for path in outputs for part in parts_of(path)], inputs)
    return outputs


def replaced_file(
    sink: QgsProcessingDestinationParameter,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
) -> Path | None:
    """Return the file that a sink replaces whole, and not one that it adds to."""
    text = _replaced(parameters.get(sink.name()), context)
    if table := _in_geopackage(text):
        return None if table.file.exists() else table.file
    return _sink_file(sink, text) if _is_file(text) and "|" not in text else None


def replaced_table(value: Any, context: QgsProcessingContext) -> Table | None:
    """Return the table that a sink replaces, or adds, in a GeoPackage that exists."""
    table = _in_geopackage(_replaced(value, context))
    return table if table and table.file.exists() else None


def reload_layers(project: QgsProject, files: Sequence[Path]) -> None:
    """An open layer would go on showing the file that has been replaced."""
    names = {file.name for file in files}
    for layer in project.mapLayers().values():
        path = Path(layer.source().partition("|")[0])
        if path.name in names and path.resolve() in files:
            layer.reload()
            layer.triggerRepaint()


def _in_geopackage(text: str) -> Table | None:
    table = Table.of(text) if text.startswith("ogr:") else None
    return table if table and table.name and table.file.suffix.lower() == ".gpkg" else None


def _replaced(value: Any, context: QgsProcessingContext) -> str:
    is_appended = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
    text = _plain(value, context)
    return text if isinstance(text, str) and not is_appended else ""


def _plain(value: Any, context: QgsProcessingContext) -> Any:
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    elif isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source
    return value.value(context.expressionContext())[0] if isinstance(value, QgsProperty) else value


def _sources(value: Any, context: QgsProcessingContext) -> Iterator[str]:
    """Yield the files in an input, each with its layer's name if it has one."""
    if isinstance(value := _plain(value, context), str):
        value = QgsProcessingUtils.mapLayerFromString(value, context, False) or value
    if isinstance(value, QgsMapLayer):
        value = value.source()
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _sources(item, context)
    elif _is_file(value):
        yield value


def _checked_file(definition: QgsProcessingDestinationParameter, text: str) -> Path:
    path = Path(text.partition("|")[0])
    if definition.type() == "rasterDestination" and path.suffix.lower() not in _GEOTIFF:
        raise LandSiftError(tr('The output is a GeoTIFF; end "{}" in .tif.').format(path))
    if definition.type() != "sink":
        return path.resolve()
    if not path.parent.is_dir():
        message = tr('The folder "{}" does not exist; create it, or choose another.')
        raise LandSiftError(message.format(path.parent))
    return _sink_file(definition, str(path)).resolve()


def _sink_file(sink: QgsProcessingDestinationParameter, text: str) -> Path:
    """QGIS adds an extension to a name that lacks its format's usual one."""
    if not (suffix := Path(text).suffix[1:].lower()):
        return Path(f"{text}.{sink.defaultFileExtension()}")
    format_ = QgsVectorFileWriter.MetaData()
    driver = QgsVectorFileWriter.driverForExtension(suffix) or "GPKG"
    QgsVectorFileWriter.driverMetadata(driver, format_)
    usual = format_.ext.split()
    return Path(text if not usual or suffix in usual else f"{text}.{usual[0]}")


def _check_table(table: Table, sources: Sequence[str]) -> None:
    """A table may join its input's GeoPackage, but not take the input's place."""
    registry = QgsProviderRegistry.instance()
    for source in sources:
        if file_key(file := source.partition("|")[0]) == file_key(table.file):
            named = registry.decodeUri("ogr", source).get("layerName")
            tables = [named] if named else [layer.name() for layer in registry.querySublayers(file)]
            if not table.name or table.name.lower() in map(str.lower, tables):
                message = tr('The table "{}" is an input; choose another name.')
                raise LandSiftError(message.format(table.name))


def _is_file(value: Any) -> bool:
    """Tell a path, with a drive or not, from a table or a memory layer."""
    if not isinstance(value, str) or value in ("", "TEMPORARY_OUTPUT"):
        return False
    scheme, colon, _ = value.partition(":")
    return not (colon and len(scheme) > 1 and scheme.isalnum())
