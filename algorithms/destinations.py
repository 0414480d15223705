"""Where a tool will write. QGIS empties an output without asking, so that must be known first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingDestinationParameter,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
    QgsProject,
    QgsProperty,
    QgsVectorFileWriter,
)

from ..errors import LandSiftError
from ..options.destinations import Location, check_writable
from .geopackage import Table
from .host import tr
from .sinks import parts_of

_GEOTIFF = (".tif", ".tiff")
_SERVERS = {name: name for name in ("postgres", "mssql", "oracle", "hana")} | {
    "postgis": "postgres"
}


def output_locations(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Location]:
    """Return the files and tables that the tool will write. Refuses those that cannot be."""
    outputs = []
    for definition in tool.destinationParameterDefinitions():
        text = plain_value(parameters.get(definition.name()), context)
        provider, _, uri = text.partition(":") if isinstance(text, str) else ("", "", "")
        if on_server := server_table(provider, uri.removeprefix("//")):
            outputs.append(on_server)
        elif uri and provider in ("ogr", "spatialite"):
            table = Table.of(text)
            outputs.append(Location(str(table.file), table.name))
        elif _is_file(text):
            check_writable(path := _written_file(definition, text, context))
            outputs += [Location(str(part)) for part in parts_of(path)]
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


def draft_destination(value: Any, draft: Path, context: QgsProcessingContext) -> str:
    """Return the destination that has `draft` in place of the sink's `replaced_file`."""
    table = _in_geopackage(_replaced(value, context))
    return replace(table, file=draft).destination if table else str(draft)


def server_table(provider: str, uri: str) -> Location | None:
    """A server goes by many names, so only its database and the table's schema tell it apart."""
    if provider not in _SERVERS:
        return None
    parts, kind = QgsDataSourceUri(uri), _SERVERS[provider]
    table = f"{parts.schema() or 'public'}.{parts.table()}"
    return Location(f"{kind}:{parts.database() or parts.service()}", table, on_server=True)


def replaced_table(value: Any, context: QgsProcessingContext) -> Table | None:
    """Return the table that a sink replaces, or adds, in a GeoPackage that exists."""
    table = _in_geopackage(_replaced(value, context))
    return table if table and table.file.exists() else None


def reload_layers(project: QgsProject, outputs: Sequence[Location]) -> None:
    """An open layer would go on showing the file that has been replaced."""
    files = {Path(output.path).resolve() for output in outputs}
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
    text = plain_value(value, context)
    return text if isinstance(text, str) and not is_appended else ""


def plain_value(value: Any, context: QgsProcessingContext) -> Any:
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    elif isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source
    return value.value(context.expressionContext())[0] if isinstance(value, QgsProperty) else value


def _written_file(
    definition: QgsProcessingDestinationParameter, text: str, context: QgsProcessingContext
) -> Path:
    if definition.type() == "fileDestination":
        return Path(QgsProcessingParameters.parameterAsFileOutput(definition, text, context))
    path = Path(text.partition("|")[0])
    if definition.type() == "rasterDestination" and path.suffix.lower() not in _GEOTIFF:
        raise LandSiftError(tr('The output is a GeoTIFF; end "{}" in .tif.').format(path))
    if definition.type() != "sink":
        return path
    if not path.parent.is_dir():
        message = tr('The folder "{}" does not exist; create it, or choose another.')
        raise LandSiftError(message.format(path.parent))
    return _sink_file(definition, str(path))


def _sink_file(sink: QgsProcessingDestinationParameter, text: str) -> Path:
    """QGIS adds an extension to a name that lacks its format's usual one."""
    if not (suffix := Path(text).suffix[1:].lower()):
        return Path(f"{text}.{sink.defaultFileExtension()}")
    format_ = QgsVectorFileWriter.MetaData()
    driver = QgsVectorFileWriter.driverForExtension(suffix) or "GPKG"
    QgsVectorFileWriter.driverMetadata(driver, format_)
    usual = format_.ext.split()
    return Path(text if not usual or suffix in usual else f"{text}.{usual[0]}")


def _is_file(value: Any) -> bool:
    """Tell a path, with a drive or not, from a table or a memory layer."""
    if not isinstance(value, str) or value in ("", "TEMPORARY_OUTPUT"):
        return False
    scheme, colon, _ = value.partition(":")
    return not (colon and len(scheme) > 1 and scheme.isalnum())
