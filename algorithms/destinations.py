"""Check where a tool will write before it starts: QGIS empties an output without asking."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsProperty,
)

from ..errors import LandSiftError
from ..options.destinations import check_destinations
from .host import tr

_GEOTIFF = (".tif", ".tiff")
_SIDECARS = {".shp": (".shx", ".dbf", ".prj", ".cpg", ".qix"), ".tab": (".dat", ".id", ".map")}


def checked_destinations(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Path]:
    """Return the files that the tool will replace, none of which is an input or named twice."""
    inputs = [
        part
        for definition in tool.parameterDefinitions()
        if not definition.isDestination()
        for path in _files(parameters.get(definition.name()), context)
        for part in parts_of(path)
    ]
    outputs = []
    for definition in tool.destinationParameterDefinitions():
        for path in _files(parameters.get(definition.name()), context, is_output=True):
            if definition.type() == "rasterDestination" and path.suffix.lower() not in _GEOTIFF:
                raise LandSiftError(tr('The output is a GeoTIFF; end "{}" in .tif.').format(path))
            if definition.type() == "sink" and not path.parent.is_dir():
                message = tr('The folder "{}" does not exist; create it, or choose another.')
                raise LandSiftError(message.format(path.parent))
            outputs.append(path)
    check_destinations([part for path in outputs for part in parts_of(path)], inputs)
    return outputs


def parts_of(path: Path) -> list[Path]:
    """Return the files that make up a data set."""
    return [path, *(path.with_suffix(suffix) for suffix in _SIDECARS.get(path.suffix.lower(), ()))]


def replaced_file(value: Any, context: QgsProcessingContext) -> Path | None:
    """Return the file that a sink replaces whole, and not one that it adds to."""
    if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():
        return None
    text = _plain(value, context)
    return Path(text) if _is_file(text) and "|" not in text else None


def reload_layers(project: QgsProject, files: Sequence[Path]) -> None:
    """An open layer would go on showing the file that has been replaced."""
    names = {file.name for file in files}
    for layer in project.mapLayers().values():
        path = Path(layer.source().partition("|")[0])
        if path.name in names and path.resolve() in files:
            layer.reload()
            layer.triggerRepaint()


def _plain(value: Any, context: QgsProcessingContext) -> Any:
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    elif isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source
    return value.value(context.expressionContext())[0] if isinstance(value, QgsProperty) else value


def _files(value: Any, context: QgsProcessingContext, is_output: bool = False) -> Iterator[Path]:
    value = _plain(value, context)
    if isinstance(value, str) and not is_output:
        value = QgsProcessingUtils.mapLayerFromString(value, context, False) or value
    if isinstance(value, QgsMapLayer):
        value = value.source()
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _files(item, context)
    elif _is_file(value):
        yield Path(value.partition("|")[0]).resolve()


def _is_file(value: Any) -> bool:
    """Tell a path, with a drive or not, from a table or a memory layer."""
    if not isinstance(value, str) or value in ("", "TEMPORARY_OUTPUT"):
        return False
    scheme, colon, _ = value.partition(":")
    return not (colon and len(scheme) > 1 and scheme.isalnum())
