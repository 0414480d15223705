"""The `fewshotsegment` tool."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFields,
    QgsProcessingParameterFeatureSink,
)

from ...options.landcover import MAPPING_UNIT
from ...options.outlines import OutlineOptions, OutlineOutputs
from ...options.provenance import Provenance
from ...options.results import Outlines
from ..base import number_parameter
from ..features import features_of, fields_of, from_wkb, result_crs
from ..guarded import Parameters
from ..host import tr
from ..inputs import split_names
from ..provenance import record_provenance
from ..scene_tool import model_filter
from ..styles import area_label, style_classes, style_confidence, style_on_load, style_outlines
from .evidence_tool import EvidenceTool


class FewShotSegment(EvidenceTool):
    def name(self) -> str:
        return "fewshotsegment"

    def title(self) -> str:
        return tr("Outline from a few examples")

    def shortHelpString(self) -> str:
        return tr(
            "Outlines floods, burn scars, landslides or any other class to the pixel, and gives "
            "their true areas. Mark a few points, lines or polygons of each class, or of just "
            "one.\nA name alone is enough for water, flood, burn scar, vegetation loss and snow, "
            "if the image has infrared bands or is radar. With an earlier image, flood leaves "
            "out permanent water, and a burn scar gets its severity.\n"
            "To click examples and watch the map follow, use Raster > LandSift."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_raster("INPUT", tr("Image"))
        self.add_evidence(tr("Example points, lines or polygons"))
        self.add_encoder_choice("FEATURES", tr("Features"))
        label = tr("Minimum mapping unit (pixels)")
        self.add(number_parameter("MAPPING_UNIT", label, MAPPING_UNIT, None), advanced=True)
        self.add_scheduler()
        self.add_output("OUTPUT", tr("Class map"))
        self.add(
            QgsProcessingParameterFeatureSink(
                "POLYGONS", tr("Outlines"), Qgis.ProcessingSourceType.VectorPolygon, optional=True
            )
        )
        self.add_output("CONFIDENCE", tr("Confidence"), optional=True)
        self.add_output("SEVERITY", tr("Burn severity"), optional=True)
        self.add_table("AREAS", tr("Areas by class"))
        self.add_file_output("MODEL", tr("Model"), model_filter(), wanted=False)

    def compute(self) -> Parameters:
        places, elsewhere = self.carried_examples(scene := self.outline_scene())
        options = OutlineOptions(
            split_names(self.text("CLASSES")),
            self.path("DESCRIPTIONS"),
            self.path("SAVED_MODEL"),
            self.choice("FEATURES"),
            self.integer("MAPPING_UNIT") or None,
            self.area(),
            self.scheduler(),
        )
        output = self.required_output("OUTPUT")
        outputs = OutlineOutputs(
            self.output("CONFIDENCE"),
            self.output("SEVERITY"),
            self.file("AREAS"),
            self.file("MODEL"),
            polygons=bool(self.values.get("POLYGONS")),
        )
        found = self.jobs.segment_few_shot(scene, output, places, options, outputs, elsewhere)
        for entry in (*found.classes, *found.severity, found.unobserved):
            self.feedback.pushInfo(area_label(entry, in_pixels=True))
        results = self._write_polygons(found) if outputs.polygons else {}
        for name, path, style in (
            ("OUTPUT", output, partial(style_classes, classes=found.classes)),
            ("SEVERITY", outputs.severity, partial(style_classes, classes=found.severity)),
            ("CONFIDENCE", outputs.confidence, style_confidence),
        ):
            if path:
                results[name] = str(path)
                style_on_load(self.context, str(path), style)
        return results

    def _write_polygons(self, found: Outlines) -> Parameters:
        fields = fields_of({"class": str, "area_ha": float})
        shape = (fields, Qgis.WkbType.Polygon, result_crs(found))
        output = self.fill_sink("POLYGONS", *shape, _outline_features(found, fields))
        record_provenance(self.context, output, Provenance.parse(found.provenance) or Provenance())
        style_on_load(self.context, output, partial(style_outlines, classes=found.classes))
        return {"POLYGONS": output}


def _outline_features(found: Outlines, fields: QgsFields) -> Iterator[QgsFeature]:
    rows = ((from_wkb(o.wkb), [found.classes[o.label].name, o.hectares]) for o in found.polygons)
    return features_of(fields, rows)
