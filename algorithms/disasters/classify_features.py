"""The `classifyfeatures` tool."""

from __future__ import annotations

from functools import partial

from qgis.core import (
    Qgis,
    QgsFeatureRequest,
    QgsProcessingFeatureSource,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
)

from ...errors import LandSiftError
from ...options.features import ClassifiedFeatures, FeatureOptions
from ...options.provenance import Provenance
from ..guarded import Parameters
from ..host import tr
from ..inputs import split_names
from ..provenance import record_provenance
from ..scene_tool import model_filter
from ..styles import style_on_load
from .classified_layer import (
    classified_features,
    count_label,
    pack,
    style_features,
    with_class_fields,
)
from .evidence_tool import EvidenceTool


class ClassifyFeatures(EvidenceTool):
    def name(self) -> str:
        return "classifyfeatures"

    def title(self) -> str:
        return tr("Classify buildings and other features")

    def shortHelpString(self) -> str:
        return tr(
            "Gives each of your buildings, fields or roads a class, and keeps its attributes.\n"
            "With an earlier image and nothing else, it ranks them by change and proposes damaged "
            "or intact. Mark a few features to teach it any classes, such as damage grades, roof "
            "types or crops. A feature under cloud or off the image is unobserved.\n"
            "To click buildings and watch the count follow, use Raster > LandSift."
        )

    def tags(self) -> list[str]:
        return [*super().tags(), *tr("building,footprint,destroyed,road,field,count").split(",")]

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_raster("INPUT", tr("Image"))
        label, kind = tr("Buildings or other features"), Qgis.ProcessingSourceType.VectorAnyGeometry
        self.add(QgsProcessingParameterFeatureSource("FEATURES", label, [kind]))
        self.add_evidence(tr("Marks: points or polygons on some of the features"))
        self.add_encoder_choice("EVIDENCE", tr("Evidence"))
        self.add_scheduler()
        self.add(QgsProcessingParameterFeatureSink("OUTPUT", tr("Classified features"), kind))
        self.add(
            QgsProcessingParameterFeatureSink(
                "MARKED", tr("Marked features"), kind, optional=True, createByDefault=False
            ),
            tr("Only the features that you marked, as examples for Train local model."),
        )
        self.add_file_output("MODEL", tr("Model"), model_filter(), wanted=False)

    def compute(self) -> Parameters:
        if (source := self.source("FEATURES")) is None:
            raise LandSiftError(tr("The features cannot be opened; check their path."))
        # The worker repairs invalid polygons for itself, and the output keeps them as they are.
        source.setInvalidGeometryCheck(Qgis.InvalidGeometryCheck.NoCheck)
        features = source.getFeatures(QgsFeatureRequest().setNoAttributes())
        shapes, ids = pack(features, source.sourceCrs())
        places, elsewhere = self.carried_examples(scene := self.outline_scene())
        options = FeatureOptions(
            split_names(self.text("CLASSES")),
            self.path("DESCRIPTIONS"),
            self.path("SAVED_MODEL"),
            self.choice("EVIDENCE"),
            self.area(),
            self.scheduler(),
        )
        model = self.file("MODEL")
        found = self.jobs.classify_features(scene, shapes, places, options, model, elsewhere)
        for entry in found.classes:
            self.feedback.pushInfo(count_label(entry))
        for old, new in with_class_fields(source.fields())[1].items():
            self.feedback.pushWarning(tr('Your field "{}" is kept as "{}"').format(old, new))
        outputs = {"OUTPUT": self._write("OUTPUT", source, QgsFeatureRequest(), ids, found)}
        if self.values.get("MARKED"):
            marked = QgsFeatureRequest().setFilterFids([ids[number] for number in found.marked])
            outputs["MARKED"] = self._write("MARKED", source, marked, ids, found)
        return outputs

    def _write(
        self,
        name: str,
        source: QgsProcessingFeatureSource,
        request: QgsFeatureRequest,
        ids: list[int],
        found: ClassifiedFeatures,
    ) -> str:
        fields, _ = with_class_fields(source.fields())
        features = classified_features(source.getFeatures(request), ids, found, fields)
        output = self.fill_sink(name, fields, source.wkbType(), source.sourceCrs(), features)
        record_provenance(self.context, output, Provenance.parse(found.provenance) or Provenance())
        style_on_load(self.context, output, partial(style_features, classes=found.classes))
        return output
