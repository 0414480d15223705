"""Drawn points as features."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
)
from qgis.PyQt.QtCore import QMetaType

from ...options.results import Points
from .base import LandCoverTool


def write_points(tool: LandCoverTool, name: str, points: Points, *empty_fields: str) -> str:
    """Write the fields `class`, `name`, `x` and `y`, and empty ones for the user to fill."""
    fields = QgsFields()
    fields.append(QgsField("class", QMetaType.Type.Int))
    fields.append(QgsField("name", QMetaType.Type.QString))
    for axis in "xy":  # A CSV file holds no geometry.
        fields.append(QgsField(axis, QMetaType.Type.Double))
    for field in empty_fields:
        fields.append(QgsField(field, QMetaType.Type.Int))
    features = []
    for (x, y), code, label in zip(points.places, points.codes, points.names):
        features.append(feature := QgsFeature(fields))
        feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
        feature.setAttributes([code, label, x, y, *[None] * len(empty_fields)])
    crs = QgsCoordinateReferenceSystem.fromWkt(points.crs or "")
    return tool.fill_sink(name, fields, Qgis.WkbType.Point, crs, features)
