"""The `reportimpact` tool."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingOutputString,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsVectorLayer,
)

from ...errors import LandSiftError
from ...options.briefing import (
    MEASURES,
    BriefingInputs,
    BriefingOptions,
    BriefingOutputs,
    MapLayers,
    VectorClasses,
    VectorInput,
)
from ...options.inputs import RasterInput
from ..disasters.base import DisasterTool
from ..guarded import Parameters
from ..host import tr
from ..inputs import split_names
from ..landcover.map_tool import MapTool, layer_or_path
from ..landcover.points import REFERENCE_FIELD, reference_of
from ..main_thread import MainThread
from ..provenance import provenance_of, stored_provenance
from ..raster_parameters import RastersParameter
from ..tile_tool import parse_bands
from . import layers
from .assets import listed_assets, read_asset
from .print_layout import print_briefing

_LAYER_FILES = ("image.tif", "classes.tif", "outlines.geojson")


class ReportImpact(MapTool):
    # It reads its map as the land-cover tools do, but stands among the disaster tools.
    group, groupId, icon = DisasterTool.group, DisasterTool.groupId, DisasterTool.icon

    def name(self) -> str:
        return "reportimpact"

    def title(self) -> str:
        return tr("Write a briefing")

    def tags(self) -> list[str]:
        return tr("report,briefing,impact,exposure,damage,population,zonal,pdf,layout").split(",")

    def shortHelpString(self) -> str:
        return tr(
            "Turns any class map into one page: a map, close-ups before and after, hectares or "
            "counts by class, the share unobserved, the sources and the method.\n"
            "With buildings, roads or a population raster, and districts, it tells what is "
            "affected in each. With a checked random sample it gives 95 % intervals.\n"
            "The PDF comes from a print layout, which stays in the project for you to edit."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        kinds = Qgis.ProcessingSourceType
        self.add_map(tr("Class map"))
        self.parameterDefinition("MAP").setDataTypes([kinds.Raster, kinds.VectorAnyGeometry])
        self.add_raster("INPUT", tr("Image"), optional=True)
        self.add_raster("BEFORE", tr("Image before the event"), optional=True)
        self.add(
            RastersParameter("ASSETS", tr("Assets"), kinds.MapLayer, optional=True),
            tr("Buildings, roads or other features, and rasters of population."),
        )
        self._add_features("ZONES", tr("Zones"), kinds.VectorPolygon, tr("Such as districts."))
        self._add_field("ZONE_FIELD", tr("Field with the zone's name"), None, "ZONES")
        hint = tr("Drawn at random in each class, with the true class filled in.")
        self._add_features("REFERENCE", tr("Checked sample"), kinds.VectorAnyGeometry, hint)
        label = tr("Field with the true class")
        self._add_field("REFERENCE_FIELD", label, REFERENCE_FIELD, "REFERENCE")
        self._add_words()
        self.add_file_output("REPORT", tr("Briefing"), tr("HTML files (*.html)"), True, False)
        self.add_file_output("PDF", tr("Briefing as PDF"), tr("PDF files (*.pdf)"), wanted=True)
        self.add_table("TABLE", tr("All figures"))
        self.add_table("COMBINED", tr("Combined table, to which each scene is added"))
        self.addOutput(QgsProcessingOutputString("SUMMARY", tr("Key figures")))

    def _add_features(self, name: str, label: str, kind: int, hint: str) -> None:
        self.add(QgsProcessingParameterFeatureSource(name, label, [kind], optional=True), hint)

    def _add_field(self, name: str, label: str, default: str | None, parent: str) -> None:
        self.add(QgsProcessingParameterField(name, label, default, parent, optional=True))

    def _add_words(self) -> None:
        dated = tr("Where the file's name or metadata does not say.")
        for name, label, hint, advanced in (
            ("TITLE", tr("Title"), "", False),
            ("DATE", tr("Date of the image"), dated, False),
            ("BEFORE_DATE", tr("Date of the earlier image"), dated, False),
            ("CREDITS", tr("Credits"), tr("For the imagery, the other data and you."), False),
            ("AFFECTED", tr("Affected classes"), tr("Empty goes by their names."), True),
            ("METHOD", tr("Method"), tr("In place of what the map records."), True),
            ("LEGEND", tr("Legend of the map"), tr("Such as worldcover, or a CSV table."), True),
            ("BANDS", tr("Bands, such as 4,3,2"), "", True),
        ):
            self.add(QgsProcessingParameterString(name, label, optional=True), hint, advanced)
        hint = tr("Whether the page tells polygons in hectares or counts them.")
        self.add_choice("MEASURE", tr("Measure"), MEASURES, advanced=True, hint=hint)
        self.add_online_options()

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        super().read_layers(parameters, context)
        self._map = mapped = layer_or_path(parameters.get("MAP"), context)
        is_loaded = isinstance(mapped, QgsVectorLayer)
        self._styles = layers.category_styles(mapped) if is_loaded else ("", {})
        self._provenance = provenance_of(mapped) if is_loaded else None
        self._assets = list(listed_assets(parameters.get("ASSETS"), context))

    def compute(self) -> Parameters:
        class_map = self.class_map() if "MAP" in self.rasters else self._vector_map()
        image, before = (self._image(name) for name in ("INPUT", "BEFORE"))
        extents = partial(self._extents, class_map, image)
        assets = tuple(read_asset(given, extents, self.context) for given in self._assets)
        reference = reference_of(self, "REFERENCE", self.text("REFERENCE_FIELD") or REFERENCE_FIELD)
        inputs = BriefingInputs(
            image, before, assets, self._zones(), reference, self.text("LEGEND")
        )
        options = BriefingOptions(
            title=self.text("TITLE"),
            date=self.text("DATE"),
            before_date=self.text("BEFORE_DATE"),
            credits=self.text("CREDITS"),
            method=self.text("METHOD"),
            scene=_scene_name(image or class_map),
            affected=split_names(self.text("AFFECTED")),
            measure=self.choice("MEASURE"),
        )
        pdf = self.file("PDF")
        temporary = partial(QgsProcessingUtils.generateTempFilename, context=self.context)
        files = MapLayers(*(Path(temporary(name)) for name in _LAYER_FILES))
        outputs = BriefingOutputs(self.file("TABLE"), self.file("COMBINED"), files if pdf else None)
        report = self.required_file("REPORT")
        briefing = self.jobs.report_impact(class_map, report, inputs, options, outputs)
        if pdf:
            main = MainThread(self.feedback.isCanceled)
            print_briefing(self.context.project(), briefing, files, pdf, main)
        summary = "; ".join(f"{figure.lead} {figure.body}" for figure in briefing.figures)
        self.feedback.pushInfo(summary)
        return {"SUMMARY": summary}

    def _image(self, name: str) -> RasterInput | None:
        raster = self.rasters.get(name)
        return raster and replace(raster, bands=parse_bands(self.text("BANDS")))

    def _vector_map(self) -> VectorClasses:
        styled, styles = self._styles
        if (source := self.source("MAP", self.text("MAP_FIELD") or "class")) is None:
            raise LandSiftError(tr("The map cannot be opened; check its path."))
        provenance = (
            stored_provenance(self._map) if isinstance(self._map, str) else self._provenance
        )
        field = self.text("MAP_FIELD") or layers.map_field(source, "" if provenance else styled)
        if field:
            self.feedback.pushInfo(tr('The classes of the map are in its field "{}"').format(field))
        self._map_extent = QgsReferencedRectangle(source.sourceExtent(), source.sourceCrs())
        name = layers.layer_name(self._map)
        return VectorClasses(
            layers.read_shapes(source, name, field, layers.finest_tiles(source)),
            provenance if field.lower() in ("class", "") else None,  # It tells of no other field.
            styles if field == styled else {},
        )

    def _extents(
        self, class_map: RasterInput | VectorClasses, image: RasterInput | None
    ) -> list[QgsReferencedRectangle]:
        """Polygons stand for as much ground as their provenance says, or else their image."""
        if isinstance(class_map, RasterInput):
            return [self._extent(class_map)]
        if class_map.provenance and class_map.provenance.footprint:
            box = QgsGeometry.fromWkt(class_map.provenance.footprint).boundingBox()
            degrees = QgsCoordinateReferenceSystem("EPSG:4326")
            return [self._map_extent, QgsReferencedRectangle(box, degrees)]
        return [self._map_extent, self._extent(image)] if image else [self._map_extent]

    def _extent(self, raster: RasterInput) -> QgsReferencedRectangle:
        bounds, crs, _ = self.jobs.locate_raster(raster)
        return QgsReferencedRectangle(QgsRectangle(*bounds), QgsCoordinateReferenceSystem(crs))

    def _zones(self) -> VectorInput | None:
        if (source := self.source("ZONES")) is None:
            return None
        field = self.text("ZONE_FIELD") or layers.name_field(source)
        if field:
            self.feedback.pushInfo(tr('The zones are named by their field "{}"').format(field))
        return layers.read_shapes(source, source.sourceName(), field)


def _scene_name(given: RasterInput | VectorClasses) -> str:
    """With its folder, since the scenes of a batch are often folders of files named alike."""
    if isinstance(given, VectorClasses):
        return given.layer.name
    return "/".join(Path(given.path).absolute().parts[-2:])
