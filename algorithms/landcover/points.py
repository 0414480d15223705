"""Drawn points as features."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsGeometry,
    QgsPointXY,
)

from ...options.results import Points
from ..features import features_of, fields_of, result_crs
from .base import LandCoverTool


def write_points(tool: LandCoverTool, name: str, points: Points, *empty_fields: str) -> str:
    """Write the fields `class`, `name`, `x` and `y`, and empty ones for the user to fill."""
    # The coordinates too, as a CSV file holds no geometry.
    columns = {"class": int, "name": str, "x": float, "y": float}
    fields = fields_of({**columns, **dict.fromkeys(empty_fields, int)})
    rows = (
        (
            QgsGeometry.fromPointXY(QgsPointXY(x, y)),
            [code, label, x, y, *[None] * len(empty_fields)],
        )
        for (x, y), code, label in zip(points.places, points.codes, points.names)
    )
    features = features_of(fields, rows)
    return tool.fill_sink(name, fields, Qgis.WkbType.Point, result_crs(points), features)
