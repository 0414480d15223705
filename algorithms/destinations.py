"""Where a tool will write. QGIS empties an output without asking, so that must be known first."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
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


def output_locations(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Location]:
    """Return the files and tables that the tool will write. Refuses those that cannot be."""
    outputs = []
    for definition in tool.destinationParameterDefinitions():
        text = plain_value(parameters.get(definition.name()), context)
        if isinstance(text, str) and text.startswith(("ogr:", "spatialite:")):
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
