"""Keep the counted objects and zones as layers, or save them to a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsPalLayerSettings,
    QgsProject,
    QgsProviderRegistry,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtWidgets import QFileDialog, QWidget

from ..algorithms.features import features_of, fields_of
from ..algorithms.host import tr
from ..algorithms.search.object_layer import object_fields, style_objects
from ..algorithms.sinks import draft_of
from ..errors import LandSiftError
from ..options.destinations import check_writable, file_key
from ..options.scenes import MODEL_SUFFIX
from .object_counts import Counts, count_from, until_cancelled
from .result_layers import add_kept, vector_layer
from .status import confirm
from .vector_files import write_features, write_temporary

_POLYGONS = Qgis.WkbType.MultiPolygon


@dataclass(frozen=True)
class ObjectExport:
    """The objects of `file` that reach the threshold. Any thread may write them."""

    file: str
    crs: QgsCoordinateReferenceSystem
    counts: Counts
    threshold: float

    @property
    def count(self) -> int:
        return count_from(self.counts.scores, self.threshold)

    def write_temporary(self, is_cancelled: Callable[[], bool]) -> list[str]:
        """Return a file of the objects, and one of the zones if there are any."""
        tables = [self._objects(is_cancelled)]
        if self.counts.zones:
            fields, zones = self._zones()
            tables.append((fields, (zone for zone in zones if zone.hasGeometry())))
        return [write_temporary(fields, _POLYGONS, self.crs, rows, True) for fields, rows in tables]

    def keep(self, files: list[str]) -> str:
        """Add what `write_temporary` wrote to the project, and return the name of the objects."""
        for file in files[1:]:
            add_kept(file, tr("Objects by zone ({:,})").format(self.count), _style_zones)
        return add_kept(files[0], tr("Objects ({:,})").format(self.count), style_objects)

    def save(self, path: Path, is_cancelled: Callable[[], bool]) -> None:
        """Write both tables to a GeoPackage. A CSV file gets the zones, or else the objects."""
        tables = {"objects": self._objects(is_cancelled)}
        if self.counts.zones:
            tables["zones"] = self._zones()
        kind = _POLYGONS
        if path.suffix.lower() == ".csv":
            tables, kind = dict([tables.popitem()]), Qgis.WkbType.NoGeometry
        with draft_of(path) as draft:
            for name, (fields, features) in tables.items():
                write_features(draft, fields, kind, self.crs, features, table=name)

    def _objects(self, is_cancelled: Callable[[], bool]) -> tuple[QgsFields, Iterator[QgsFeature]]:
        fields, has_zones = object_fields(), bool(self.counts.zones)
        if has_zones:
            fields.extend(fields_of({"zone": str}))
        layer = vector_layer(self.file, "")
        return fields, features_of(fields, self._rows(layer, is_cancelled))

    def _rows(
        self, layer: QgsVectorLayer, is_cancelled: Callable[[], bool]
    ) -> Iterator[tuple[QgsGeometry, list[object]]]:
        for feature in until_cancelled(layer.getFeatures(), is_cancelled):
            if feature["score"] >= self.threshold:
                zones = self.counts.names.get(feature.id())
                yield feature.geometry(), feature.attributes() + [zones] * bool(self.counts.zones)

    def _zones(self) -> tuple[QgsFields, Iterator[QgsFeature]]:
        fields = fields_of({"zone": str, "count": int, "searched": float})
        rows = (
            (z.geometry, [z.name, count_from(z.scores, self.threshold), round(z.searched, 3)])
            for z in self.counts.zones
        )
        return fields, features_of(fields, rows)


def _style_zones(layer: QgsVectorLayer) -> None:
    style = {"style": "no", "outline_width": "0.5"}
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(style))
    labels, text = QgsPalLayerSettings(), QgsTextFormat()
    labels.fieldName = "count"
    text.buffer().setEnabled(True)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def ask_destination(parent: QWidget) -> Path | None:
    kinds = {
        tr("Objects and zones (*.gpkg)"): ".gpkg",
        tr("Table (*.csv)"): ".csv",
        tr("Examples for another image") + f" (*{MODEL_SUFFIX})": MODEL_SUFFIX,
    }
    start = str(Path(QgsProject.instance().homePath(), "objects"))
    name, kind = QFileDialog.getSaveFileName(
        parent, tr("Save the objects"), start, ";;".join(kinds)
    )
    if not name or Path(name).suffix.lower() in kinds.values():
        return Path(name) if name else None
    # The dialog has only asked about the name as it was typed.
    path = Path(name + kinds[kind])
    return (
        None
        if path.exists() and not confirm(parent, tr('Replace "{}"?').format(path.name))
        else path
    )


def check_destination(path: Path) -> None:
    """Refuse a file that the project reads, such as the zones or the image."""
    check_writable(path)
    for layer in QgsProject.instance().mapLayers().values():
        source = (
            QgsProviderRegistry.instance()
            .decodeUri(layer.providerType(), layer.source())
            .get("path")
        )
        if path.exists() and source and file_key(source) == file_key(path):
            message = tr('The layer "{}" reads "{}"; save under another name.')
            raise LandSiftError(message.format(layer.name(), path))
