"""Open points and polygons as users bring them: KML with folders, or a table of coordinates."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeatureSource,
    QgsFeedback,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..errors import LandSiftError
from ..options.spreadsheets import NoHeader, read_table
from .features import features_of, fields_of
from .host import tr
from .inputs import class_name
from .sinks import write_sink

_COORDINATES = {
    "x": ("longitude", "lon", "long", "lng", "x", "easting", "point_x", "经度"),
    "y": ("latitude", "lat", "y", "northing", "point_y", "纬度"),
}
# Holds 200,000 examples with a long line each.
_MAX_TABLE_BYTES = 100 * 2**20
_WITH_LAYERS = (".gpkg", ".sqlite", ".gdb", ".gpx", ".zip")
_Row = tuple[QgsGeometry, list[str]]


def open_features(path: str, field: str) -> QgsVectorLayer | None:
    """Return a file's features where opening it plainly would lose some, and else None.

    `field` is the one that holds their class, if they need any.
    """
    suffix = os.path.splitext(path)[1].lower() if os.path.exists(path) else ""
    if suffix in (".kml", ".kmz"):
        return _of_folders(path, _sublayers(path), field)
    if suffix in (".csv", ".tsv", ".txt"):
        return _of_text(Path(path), field)
    return _meant_layer(path, _sublayers(path), field) if suffix in _WITH_LAYERS else None


def with_coordinates(table: QgsFeatureSource, field: str) -> QgsVectorLayer | None:
    """Return points from a layer without geometry, such as a sheet, if it has their coordinates."""
    columns = [
        next((n for n in map(table.fields().lookupField, titles) if n >= 0), -1)
        for titles in _columns(field).values()
    ]
    if min(columns) < 0:
        return None
    rows = (
        (feature.id(), dict(zip(_columns(field), (class_name(feature[n]) for n in columns))))
        for feature in table.getFeatures()
    )
    return _points(table.sourceName(), [row for row in rows if any(row[1].values())], field)


def has_polygons(path: str) -> bool:
    """Tell a map of polygons from one of pixels, which a GeoPackage or a ZIP could be as well."""
    found = QgsProviderRegistry.instance().querySublayers(path)
    return bool(found) and all(layer.type() == Qgis.LayerType.Vector for layer in found)


def _columns(field: str) -> dict[str, Sequence[str]]:
    return {**_COORDINATES, **({"class": (field.lower(),)} if field else {})}


def _sublayers(path: str) -> list[QgsVectorLayer]:
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    layers = (
        QgsVectorLayer(found.uri(), found.name(), found.providerKey(), options)
        for found in QgsProviderRegistry.instance().querySublayers(path)
        if found.type() == Qgis.LayerType.Vector
    )
    return [layer for layer in layers if layer.isSpatial() and layer.featureCount()]


def _meant_layer(path: str, layers: list[QgsVectorLayer], field: str) -> QgsVectorLayer | None:
    named = [layer for layer in layers if layer.name().lower() == Path(path).stem.lower()]
    labelled = [layer for layer in layers if layer.fields().lookupField(field) >= 0]
    for candidates in (layers, labelled, named):
        if len(candidates) == 1:
            return candidates[0]
    if not layers:
        return None
    message = tr('"{}" has the layers {}; add the one to use to the project, or append "{}".')
    names = ", ".join(layer.name() for layer in layers)
    raise LandSiftError(message.format(path, names, f"|layername={layers[0].name()}"))


def _of_folders(path: str, folders: list[QgsVectorLayer], field: str) -> QgsVectorLayer | None:
    """A place without the field has its folder for a class, or if there are none, its own name."""

    def rows() -> Iterator[_Row]:
        for folder in folders:
            column = folder.fields().lookupField(field)
            if column < 0 and len(folders) == 1:
                column = folder.fields().lookupField("Name")
                names = [class_name(place[column]) for place in folder.getFeatures()]
                column = column if len(set(names)) < len(names) else -1
            for place in folder.getFeatures():
                label = class_name(place[column]) if column >= 0 else folder.name()
                yield place.geometry(), [label]

    return _layer(Path(path).name, rows(), field, folders[0].crs()) if folders else None


def _of_text(path: Path, field: str) -> QgsVectorLayer | None:
    columns = _columns(field)
    try:
        rows = read_table(path, columns, list(columns), max_bytes=_MAX_TABLE_BYTES)
    except NoHeader:
        plain = QgsVectorLayer(str(path), path.name, "ogr")
        if plain.isSpatial():  # It has a column of WKT.
            return None
        message = tr('"{}" has no header with the columns {}; add them, or load it as a layer.')
        titles = ", ".join(filter(None, ("longitude", "latitude", field)))
        raise LandSiftError(message.format(path, titles)) from None
    return _points(path.name, rows, field)


def _points(name: str, rows: Sequence[tuple[int, dict[str, str]]], field: str) -> QgsVectorLayer:
    """Degrees are WGS 84. Larger numbers are in the CRS of the imagery."""
    points = []
    for line, row in rows:
        numbers = [row[axis].replace(",", ".").replace("\N{MINUS SIGN}", "-") for axis in "xy"]
        if not all(re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", number) for number in numbers):
            message = tr('Line {} of "{}" has the place "{}"; give two plain numbers.')
            raise LandSiftError(message.format(line, name, f"{row['x']}; {row['y']}"))
        points.append(QgsPointXY(*map(float, numbers)))
    in_degrees = all(abs(point.x()) <= 360 and abs(point.y()) <= 90 for point in points)
    labels = ([row.get("class", "")] for _, row in rows)
    crs = QgsCoordinateReferenceSystem("EPSG:4326" if in_degrees else "")
    return _layer(name, zip(map(QgsGeometry.fromPointXY, points), labels), field, crs)


def _layer(
    name: str, rows: Iterable[_Row], field: str, crs: QgsCoordinateReferenceSystem
) -> QgsVectorLayer:
    """A layer in memory would not do: it takes either points or polygons."""
    fields, path = (
        fields_of({field or "class": str}),
        QgsProcessingUtils.generateTempFilename("a.gpkg"),
    )
    options, transforms = QgsVectorFileWriter.SaveVectorOptions(), QgsCoordinateTransformContext()
    shape = (fields, Qgis.WkbType.Unknown, crs, transforms, options)

    def open_sink() -> tuple[QgsVectorFileWriter, str]:
        return QgsVectorFileWriter.create(path, *shape), path

    write_sink(open_sink, features_of(fields, rows), Path(path), QgsFeedback())
    layer = QgsVectorLayer(path, name, "ogr")
    layer.setCrs(crs)
    return layer
