"""The files and tables that QGIS says a tool's inputs consist of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVirtualLayerDefinition,
)
from qgis.PyQt.QtCore import QUrl

from ..options.destinations import Location
from .destinations import plain_value, server_table

_MAY_BE_VECTOR = ("source", "vector", "layer")


def input_locations(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Location]:
    """Runs on the main thread, and loads no layer. The worker asks GDAL about the rest."""
    found = (
        location
        for definition in tool.parameterDefinitions()
        if not definition.isDestination() and definition.type() != "string"
        for location in _of_value(
            parameters.get(definition.name()), definition.type() in _MAY_BE_VECTOR, context
        )
    )
    return list(dict.fromkeys(found))


def _of_value(value: Any, is_vector: bool, context: QgsProcessingContext) -> Iterator[Location]:
    if isinstance(value := plain_value(value, context), (list, tuple)):
        for item in value:
            yield from _of_value(item, is_vector, context)
        return
    if isinstance(value, str):
        value = QgsProcessingUtils.mapLayerFromString(value, context, False) or value
    if isinstance(value, QgsMapLayer):
        yield from _of_source(value.providerType(), value.source(), context)
        for join in value.vectorJoins() if isinstance(value, QgsVectorLayer) else ():
            yield from _of_value(join.joinLayer(), True, context)
    elif isinstance(value, str) and value:
        provider, _, source = value.partition("://")
        if provider not in QgsProviderRegistry.instance().providerList():
            provider, source = "ogr" if is_vector else "gdal", value
        yield from _of_source(provider, source, context)


def _of_source(provider: str, source: str, context: QgsProcessingContext) -> Iterator[Location]:
    registry = QgsProviderRegistry.instance()
    if provider == "virtual":
        for part in QgsVirtualLayerDefinition.fromUrl(QUrl(source)).sourceLayers():
            named = part.reference() or f"{part.provider()}://{part.source()}"
            yield from _of_value(named, True, context)
    if table := server_table(provider, source):
        yield table
    parts = registry.decodeUri(provider, source)
    if not (path := parts.get("path")):
        return
    if provider == "gdal":
        yield from (Location(source), Location(path))
        return
    tables = [parts["layerName"]] if parts.get("layerName") else []
    if provider == "ogr" and not tables and path.lower().endswith((".gpkg", ".sqlite", ".gdb")):
        layers = registry.querySublayers(path)
        tables = [layer.name() for layer in layers if layer.type() == Qgis.LayerType.Vector]
    yield from (Location(path, table) for table in tables)
    yield from map(Location, [path, *registry.providerMetadata(provider).sidecarFilesForUri(path)])
