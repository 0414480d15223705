"""Drawn points as features, and labelled ones as a reference."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSource,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
)

from ...errors import LandSiftError
from ...options.assessment import CHANGED_STRATUM, ReferenceSample, StratifiedPoints
from ...options.inputs import LabelledRegions
from ...options.spreadsheets import NoHeader, read_table
from ..base import Tool
from ..destinations import plain_value
from ..features import features_of, fields_of, result_crs
from ..host import tr
from ..inputs import class_name

# A shapefile's fields have at most ten letters.
REFERENCE_FIELD, BEFORE_FIELD = "reference", "ref_before"
_STRATUM, _STRATUM_KM2 = "stratum", "strat_km2"


def point_fields(*to_fill: str) -> QgsFields:
    """Points that have fields for the user to fill also tell in which strata they were drawn."""
    # The coordinates too, as a CSV file holds no geometry.
    columns = {"class": int, "name": str, "x": float, "y": float}
    design = {**dict.fromkeys(to_fill, int), _STRATUM: str, _STRATUM_KM2: float}
    return fields_of(columns | design if to_fill else columns)


def point_features(points: StratifiedPoints, *to_fill: str) -> Iterator[QgsFeature]:
    designs = [[*[None] * len(to_fill), s.name, s.km2] if to_fill else [] for s in points.strata]
    drawn = zip(points.places, points.codes, points.names, points.stratum_of)
    rows = (
        (QgsGeometry.fromPointXY(QgsPointXY(x, y)), [code, name, x, y, *designs[stratum]])
        for (x, y), code, name, stratum in drawn
    )
    return features_of(point_fields(*to_fill), rows)


def write_points(tool: Tool, name: str, points: StratifiedPoints, *to_fill: str) -> str:
    shape = (point_fields(*to_fill), Qgis.WkbType.Point, result_crs(points))
    return tool.fill_sink(name, *shape, point_features(points, *to_fill))


def reference_of(
    tool: Tool, name: str, field: str, before_field: str = "", needs_before: bool = False
) -> ReferenceSample | None:
    """Read a tool's labelled features, with their old classes and strata if they have any."""
    if (places := tool.labelled(name, field)) is None:
        return None
    source = tool.source(name, field)

    def source_with(other: str) -> QgsFeatureSource | None:
        """A table of coordinates or a KML file is opened for one field at a time."""
        if _has(source, other):
            return source
        return tool.source(name, other) if _is_stored(tool, name, other) else None

    def read(other: str) -> dict[int, str]:
        return {} if (found := source_with(other)) is None else column(found, other)

    if needs_before and source_with(before_field) is None:
        raise _missing(before_field)
    return with_design(places, read, before_field)


def with_design(
    places: LabelledRegions,
    read: Callable[[str], Mapping[int, str]],
    before_field: str = BEFORE_FIELD,
) -> ReferenceSample:
    """`read` returns a field's value by feature id, and nothing if there is no such field.

    Without `before_field`, the classes of the old date are not wanted.
    """
    before = read(before_field) if before_field else {}
    strata, sizes = read(_STRATUM), read(_STRATUM_KM2)
    if sizes and not strata:
        raise _missing(_STRATUM)
    # Such points were drawn to measure change, and are too many to be weighted as the others.
    if CHANGED_STRATUM in strata.values():
        if not sizes:
            raise _missing(_STRATUM_KM2)
        if before_field and not before:
            raise _missing(before_field)
    km2: dict[str, float] = {}
    for name, size in dict.fromkeys((strata.get(key), size) for key, size in sizes.items()):
        if name and km2.setdefault(name, area := _area(size)) != area:
            message = tr('The stratum "{}" has two areas; use points that were drawn on one map.')
            raise LandSiftError(message.format(name))

    def of_places(values: Mapping[int, str]) -> tuple[str, ...]:
        return tuple(values.get(region.id or 0, "") for region in places.regions)

    own_strata = of_places(strata) if km2 else ()
    return ReferenceSample(places.regions, places.labels, of_places(before), own_strata, km2)


def column(source: QgsFeatureSource, field: str) -> dict[int, str]:
    if (number := source.fields().lookupField(field)) < 0:
        return {}
    request = QgsFeatureRequest().setSubsetOfAttributes([number])
    request.setFlags(Qgis.FeatureRequestFlag.NoGeometry)
    return {feature.id(): class_name(feature[number]) for feature in source.getFeatures(request)}


def _missing(field: str) -> LandSiftError:
    message = tr('The reference has no field "{}"; add it, or give it that name again.')
    return LandSiftError(message.format(field))


def _is_stored(tool: Tool, name: str, field: str) -> bool:
    """GDAL would miss the header of a table that has a title above it."""
    path = Path(str(plain_value(tool.values.get(name), tool.context)))
    if path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file():
        with suppress(NoHeader):
            read_table(path, {field: (field.lower(),)}, [field], max_bytes=path.stat().st_size)
            return True
    return _has(tool.parameterAsSource(tool.values, name, tool.context), field)


def _has(source: QgsFeatureSource | None, field: str) -> bool:
    return source is not None and source.fields().lookupField(field) >= 0


def _area(text: str) -> float:
    try:
        km2 = float(text.replace(",", "."))
    except ValueError:
        km2 = 0.0
    if not 0 < km2 < float("inf"):
        message = tr('The field "{}" holds "{}"; give the area of the stratum in km².')
        raise LandSiftError(message.format(_STRATUM_KM2, text))
    return km2
