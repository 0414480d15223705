"""Search results as polygon features."""

from __future__ import annotations

from collections.abc import Iterator

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
)
from qgis.PyQt.QtCore import QMetaType

from ..options.results import Hit, SearchResult


def hit_fields() -> QgsFields:
    fields = QgsFields()
    fields.append(QgsField("rank", QMetaType.Type.Int))
    fields.append(QgsField("score", QMetaType.Type.Double))
    fields.append(QgsField("source", QMetaType.Type.QString))
    fields.append(QgsField("query", QMetaType.Type.LongLong))
    return fields


def hit_features(result: SearchResult) -> Iterator[QgsFeature]:
    fields = hit_fields()
    for hit in result.hits:
        feature = QgsFeature(fields)
        feature.setGeometry(hit_geometry(hit))
        feature.setAttributes([hit.rank, hit.score, hit.source, hit.query])
        yield feature


def hit_geometry(hit: Hit) -> QgsGeometry:
    return QgsGeometry.fromPolygonXY([[QgsPointXY(x, y) for x, y in hit.corners]])


def result_crs(result: SearchResult) -> QgsCoordinateReferenceSystem:
    return QgsCoordinateReferenceSystem.fromWkt(result.crs or "")
