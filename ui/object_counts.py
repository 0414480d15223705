"""Count objects at any threshold, in all and by zone. Any thread may do this."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsPoint,
    QgsProject,
    QgsSpatialIndex,
    QgsVectorLayer,
)

from ..algorithms.host import tr
from ..algorithms.inputs import class_name
from ..errors import Cancelled, LandSiftError
from .layer_snapshot import LayerSnapshot
from .result_layers import vector_layer

# A zone with less than this share of it outside the searched ground counts as searched whole.
_SLIVER = 0.005
_T = TypeVar("_T")


@dataclass(frozen=True)
class Zone:
    """`scores` are those of its objects, ascending. `searched` is a share of its area."""

    name: str
    geometry: QgsGeometry
    searched: float
    scores: list[float] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.searched > 1 - _SLIVER


@dataclass(frozen=True)
class Counts:
    """`scores` ascend. `names` gives the zones of each object by its feature id.

    After the zones comes one without a geometry, if some objects lie in none.
    """

    scores: list[float] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)


def count_from(scores: Sequence[float], threshold: float) -> int:
    return len(scores) - bisect_left(scores, threshold)


class ZoneSource:
    """Made on the main thread, so that another can read the layer. `ground` is in `crs`."""

    def __init__(
        self,
        layer: QgsVectorLayer,
        name_field: str,
        ground: QgsGeometry,
        crs: QgsCoordinateReferenceSystem,
    ) -> None:
        self._source = LayerSnapshot(layer)
        self._column, self._ground = layer.fields().lookupField(name_field), ground
        self._transform = QgsCoordinateTransform(layer.crs(), crs, QgsProject.instance())

    def zones(self, is_cancelled: Callable[[], bool]) -> list[Zone]:
        """Return those that reach the ground, by name. Polygons of one name are one zone."""
        parts = defaultdict(list)
        for feature in until_cancelled(self._source.getFeatures(), is_cancelled):
            shape = feature.geometry()
            try:
                shape.transform(self._transform)
            except QgsCsException:  # It is far from the image.
                continue
            name = class_name(feature[self._column]) if self._column >= 0 else ""
            parts[name or tr("zone {}").format(feature.id())].append(shape)
        zones, bounds = [], self._ground.boundingBox()
        for name, shapes in until_cancelled(parts.items(), is_cancelled):
            if any(shape.boundingBox().intersects(bounds) for shape in shapes):
                whole = QgsGeometry.unaryUnion([shape.makeValid() for shape in shapes])
                whole.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
                if (inside := whole.intersection(self._ground).area()) > 0:
                    zones.append(Zone(name, whole, inside / whole.area()))
        if not zones:
            message = tr('No polygon of "{}" lies on the searched ground; check its CRS.')
            raise LandSiftError(message.format(self._source.sourceName()))
        return sorted(zones, key=lambda zone: _natural(zone.name))


def count_objects(file: str, zones: Sequence[Zone], is_cancelled: Callable[[], bool]) -> Counts:
    """Fill the zones: an object counts in each that holds a point in its middle."""
    layer, request = vector_layer(file, ""), QgsFeatureRequest()
    if not zones:
        request.setFlags(Qgis.FeatureRequestFlag.NoGeometry)
    scores, points, index = {}, {}, QgsSpatialIndex()
    for feature in until_cancelled(layer.getFeatures(request), is_cancelled):
        scores[feature.id()] = feature["score"]
        if zones:
            point = feature.geometry().pointOnSurface()
            index.addFeature(feature.id(), point.boundingBox())
            # As plain numbers, or Python's garbage collector would stall QGIS on them.
            points[feature.id()] = tuple(point.asPoint())
    names: dict[int, str] = {}
    for zone in until_cancelled(zones, is_cancelled):
        engine = QgsGeometry.createGeometryEngine(zone.geometry.constGet())
        engine.prepareGeometry()
        for key in index.intersects(zone.geometry.boundingBox()):
            if engine.intersects(QgsPoint(*points[key])):
                zone.scores.append(scores[key])
                names[key] = f"{names[key]}; {zone.name}" if key in names else zone.name
        zone.scores.sort()
    outside = sorted(scores[key] for key in points if key not in names)
    rest = [Zone(tr("in no zone"), QgsGeometry(), 1, outside)] if outside else []
    return Counts(sorted(scores.values()), [*zones, *rest], names)


def until_cancelled(items: Iterable[_T], is_cancelled: Callable[[], bool]) -> Iterator[_T]:
    for item in items:
        if is_cancelled():
            raise Cancelled
        yield item


def _natural(name: str) -> str:
    """Sort ward 2 before ward 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
