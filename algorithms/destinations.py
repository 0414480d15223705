"""Check where a tool will write before it starts: QGIS empties an output without asking."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
)

from ..errors import LandSiftError
from .host import tr

_GEOTIFF = (".tif", ".tiff")


def checked_destinations(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Path]:
    """Return the files that the tool will replace, none of which is an input or named twice."""
    definitions = tool.parameterDefinitions()
    taken = {
        path
        for definition in definitions
        if not definition.isDestination()
        for path in _files(parameters.get(definition.name()), context)
    }
    outputs = []
    for definition in tool.destinationParameterDefinitions():
        for path in _files(parameters.get(definition.name()), context, is_output=True):
            if path in taken:
                message = tr('"{}" is an input or another output; choose another name.')
                raise LandSiftError(message.format(path))
            if definition.type() == "rasterDestination" and path.suffix.lower() not in _GEOTIFF:
                raise LandSiftError(tr('The output is a GeoTIFF; end "{}" in .tif.').format(path))
            if definition.type() == "sink" and not path.parent.is_dir():
                message = tr('The folder "{}" does not exist; create it, or choose another.')
                raise LandSiftError(message.format(path.parent))
            taken.add(path)
            outputs.append(path)
    return outputs


def _files(value: Any, context: QgsProcessingContext, is_output: bool = False) -> Iterator[Path]:
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    elif isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source
    if isinstance(value, QgsProperty):
        value = value.value(context.expressionContext())[0]
    if isinstance(value, str) and not is_output:
        value = QgsProcessingUtils.mapLayerFromString(value, context, False) or value
    if isinstance(value, QgsMapLayer):
        value = value.source()
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _files(item, context)
    elif isinstance(value, str) and value not in ("", "TEMPORARY_OUTPUT") and not _is_uri(value):
        yield Path(value.partition("|")[0]).resolve()


def _is_uri(text: str) -> bool:
    """Tell a table or a memory layer, which replaces no file, from a path with a drive."""
    scheme, colon, _ = text.partition(":")
    return bool(colon) and len(scheme) > 1 and scheme.isalnum()
