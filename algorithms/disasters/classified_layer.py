"""A user's features on their way to the worker, and back with their classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingUtils,
    QgsRendererCategory,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...errors import LandSiftError
from ...options.features import MAX_FEATURES, ClassifiedFeatures, FeatureClass, PackedShapes
from ..features import features_of, fields_of
from ..host import tr
from ..inputs import crs_name
from ..sinks import write_error
from ..styles import legend_text

_COLUMNS = {"class": str, "confidence": float, "change": float}
# The roof or the rubble must stay readable inside its outline.
_FILL_OPACITY = 0.2


def pack(
    features: Iterable[QgsFeature], crs: QgsCoordinateReferenceSystem, most: int = MAX_FEATURES
) -> tuple[PackedShapes, list[int]]:
    """Write the geometries to a temporary file, and return it with the features' ids."""
    path, ids = QgsProcessingUtils.generateTempFilename("shapes.txt"), []
    try:
        with open(path, "wb") as file:
            for feature in features:
                ids.append(feature.id())
                if len(ids) > most:
                    message = tr("There are over {:,} features; select some, or go by districts.")
                    raise LandSiftError(message.format(most))
                geometry = QgsGeometry(feature.geometry())
                geometry.convertToStraightSegment()
                file.write(bytes(geometry.asWkb().toHex()) + b"\n")
    except OSError as error:
        raise write_error(path) from error
    return PackedShapes(path, crs_name(crs)), ids


def with_class_fields(own: QgsFields) -> tuple[QgsFields, dict[str, str]]:
    """Return the output's fields, and the new names of the user's that were in the way."""
    fields, renamed, taken = QgsFields(), {}, {name.lower() for name in own.names()}
    for field in map(QgsField, own):
        if (name := field.name()).lower() in _COLUMNS:
            # Eight letters and a number still fit a shapefile.
            free = (f"{name[:8]}_{number}" for number in count(1))
            renamed[name] = next(new for new in free if new.lower() not in taken)
            field.setName(renamed[name])
        fields.append(field)
    fields.extend(fields_of(_COLUMNS))
    return fields, renamed


def classified_features(
    features: Iterable[QgsFeature], ids: Sequence[int], found: ClassifiedFeatures, fields: QgsFields
) -> Iterator[QgsFeature]:
    """`ids` are those of `pack`: a database may return its rows in another order each time."""
    names = (found.classes[label].name for label in found.labels)
    values = dict(zip(ids, zip(names, found.confidences, found.changes)))
    known = (feature for feature in features if feature.id() in values)
    return features_of(fields, ((f.geometry(), [*f.attributes(), *values[f.id()]]) for f in known))


def count_label(entry: FeatureClass) -> str:
    return f"{entry.name} ({entry.count:,})"


def style_features(layer: QgsVectorLayer, classes: Sequence[FeatureClass]) -> None:
    categories = []
    for entry in classes:
        if (symbol := QgsSymbol.defaultSymbol(layer.geometryType())) is None:
            return
        symbol.setColor(colour := QColor(entry.colour))
        if hasattr(part := symbol.symbolLayer(0), "setWidth"):  # A line.
            part.setWidth(0.7)
        else:
            part.setStrokeColor(colour)
            part.setStrokeWidth(0.4)
            colour.setAlphaF(_FILL_OPACITY)
            part.setColor(colour)
        categories.append(QgsRendererCategory(entry.name, symbol, legend_text(count_label(entry))))
    layer.setRenderer(QgsCategorizedSymbolRenderer("class", categories))
