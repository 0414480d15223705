"""Tiles as polygon features."""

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

from ..options.results import Preview, SceneMap, SearchResult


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
        feature.setGeometry(polygon(hit.corners))
        feature.setAttributes([hit.rank, hit.score, hit.source, hit.query])
        yield feature


def tile_fields(value: str) -> QgsFields:
    """`value` names the number that goes with each class."""
    fields = QgsFields()
    fields.append(QgsField("class", QMetaType.Type.QString))
    fields.append(QgsField(value, QMetaType.Type.Double))
    fields.append(QgsField("level", QMetaType.Type.Int))
    return fields


def tile_features(found: SceneMap, fields: QgsFields) -> Iterator[QgsFeature]:
    for label, value, level, corners in zip(
        found.labels, found.values, found.levels, found.corners
    ):
        feature = QgsFeature(fields)
        feature.setGeometry(polygon(corners))
        feature.setAttributes([found.classes[label].name, value, level])
        yield feature


def polygon(corners: list[list[float]]) -> QgsGeometry:
    return QgsGeometry.fromPolygonXY([[QgsPointXY(x, y) for x, y in corners]])


def result_crs(result: SearchResult | SceneMap | Preview) -> QgsCoordinateReferenceSystem:
    return QgsCoordinateReferenceSystem.fromWkt(result.crs or "")
