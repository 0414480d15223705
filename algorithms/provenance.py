"""Keep a vector map's provenance in its QGIS metadata.

A GeoPackage holds that itself. Other formats get a .qmd file beside them.
"""

from __future__ import annotations

import os
from pathlib import Path

from qgis.core import QgsLayerMetadata, QgsProcessingContext, QgsProviderRegistry, QgsVectorLayer

from ..options.provenance import PROVENANCE_TAG, Provenance


def record_provenance(context: QgsProcessingContext, output: str, provenance: Provenance) -> None:
    """`output` is what `fill_sink` returned. A database other than a GeoPackage is left alone."""
    if (layer := context.temporaryLayerStore().mapLayer(output)) is not None:
        set_provenance(layer, provenance)
    elif (layer := _opened(output)) is not None and not _has_foreign_sidecar(output):
        set_provenance(layer, provenance)
        source, metadata = layer.source(), QgsLayerMetadata(layer.metadata())
        del layer  # GDAL reads a GeoPackage without locks, which fails once another writes to it.
        QgsProviderRegistry.instance().saveLayerMetadata("ogr", source, metadata)


def set_provenance(layer: QgsVectorLayer, provenance: Provenance) -> None:
    metadata = layer.metadata()
    metadata.setAbstract(provenance.method)
    metadata.setHistory([f"{PROVENANCE_TAG} {provenance.text()}"])
    layer.setMetadata(metadata)


def provenance_of(layer: QgsVectorLayer) -> Provenance | None:
    """Only the desktop loads a file's metadata with its layer, so the file is asked as well."""
    return _in_history(layer) or stored_provenance(layer.source())


def stored_provenance(source: str) -> Provenance | None:
    may_have_one = _is_geopackage(source) or os.path.isfile(_sidecar(source))
    if not may_have_one or (layer := _opened(source)) is None:
        return None
    layer.loadDefaultMetadata()
    return _in_history(layer)


def _in_history(layer: QgsVectorLayer) -> Provenance | None:
    lines = (line.partition(f"{PROVENANCE_TAG} ")[2] for line in layer.metadata().history())
    return next(filter(None, map(Provenance.parse, lines)), None)


def _opened(source: str) -> QgsVectorLayer | None:
    if not os.path.isfile(source.partition("|")[0]):
        return None
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    options.skipCrsValidation = True
    layer = QgsVectorLayer(source, "", "ogr", options)
    if layer.isValid() and "|" not in source and _is_geopackage(source):
        # QGIS finds a table's metadata only by its name.
        table = layer.dataProvider().subLayers()[0].split(layer.dataProvider().sublayerSeparator())
        layer = QgsVectorLayer(f"{source}|layername={table[1]}", "", "ogr", options)
    return layer if layer.isValid() else None


def _is_geopackage(source: str) -> bool:
    return source.partition("|")[0].lower().endswith(".gpkg")


def _sidecar(source: str) -> str:
    return os.path.splitext(source.partition("|")[0])[0] + ".qmd"


def _has_foreign_sidecar(output: str) -> bool:
    """Files that differ only in their extension share a .qmd, which may hold the user's words."""
    sidecar = Path(_sidecar(output))
    if _is_geopackage(output) or not sidecar.is_file():
        return False
    return PROVENANCE_TAG.encode() not in sidecar.read_bytes()
