"""The `findobjects` tool."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
)

from ...options.objects import SHAPES, THRESHOLD, ObjectOptions
from ...options.provenance import Provenance, examples_sentence
from ...options.search import INDEX_SUFFIX
from ..base import number_parameter
from ..features import result_crs
from ..guarded import Parameters
from ..host import tr
from ..provenance import record_provenance
from ..scene_tool import model_filter
from ..styles import style_on_load
from ..tile_tool import parse_bands
from .base import SearchTool
from .object_layer import object_features, object_fields, style_objects


class FindObjects(SearchTool):
    def name(self) -> str:
        return "findobjects"

    def title(self) -> str:
        return tr("Find and count objects")

    def tags(self) -> list[str]:
        return tr("object,count,detect,outline,tree,building,car,ship,aircraft,tank").split(",")

    def shortHelpString(self) -> str:
        return tr(
            "Finds, outlines and counts every object like a few examples, such as trees, cars, "
            "boats or roofs. Draw a box round each of three or so; outlines and points work too.\n"
            "It needs no index and no tile size. Objects may lie at any angle, touch each other, "
            "and be half to twice the examples' size. Each gets a score, its area, length, width "
            "and direction.\n"
            "To correct the result by clicking on the map, use Raster > LandSift."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        kinds = Qgis.ProcessingSourceType
        marks = [kinds.VectorPoint, kinds.VectorPolygon]
        self.add_raster("INPUT", tr("Image"))
        for name, label, hint in (
            ("EXAMPLES", tr("Example boxes, outlines or points"), tr("One object in each.")),
            ("NEGATIVES", tr("Wrong objects"), tr("These go, and others like them score less.")),
        ):
            self.add(QgsProcessingParameterFeatureSource(name, label, marks, optional=True), hint)
        hint = tr("From an earlier run of this tool, in place of examples or beside them.")
        self.add_file("SAVED_MODEL", tr("Saved examples"), model_filter(), hint)
        self.add(
            number_parameter("THRESHOLD", tr("Lowest score"), THRESHOLD, None, integer=False),
            tr("Unset suits it to the examples and the scene."),
        )
        hint = tr("Squared gives buildings straight walls and right angles.")
        self.add_choice("SHAPE", tr("Shape of each object"), SHAPES, advanced=False, hint=hint)
        hint = tr("From Build index, to skip the ground of a large image that is least alike.")
        self.add_file("INDEX", tr("Index"), tr("LandSift index (*{})").format(INDEX_SUFFIX), hint)
        self.add_mask("MASK", tr("Cloud mask"), advanced=True)
        self.add_bands_and_area()
        self.add_online_options()
        self.add_scheduler()
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Objects"), kinds.VectorAnyGeometry)
        )
        self.add_file_output("MODEL", tr("Examples for another image"), model_filter(), False)
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of objects")))

    def compute(self) -> Parameters:
        image = self.required_image("INPUT")
        bands = parse_bands(self.text("BANDS"))
        image = replace(image, files=tuple(replace(file, bands=bands) for file in image.files))
        options = ObjectOptions(
            None if self.values.get("THRESHOLD") in (None, "") else self.number("THRESHOLD"),
            self.choice("SHAPE"),
            self.area(),
            self.path("INDEX"),
            self.path("SAVED_MODEL"),
            scheduler=self.scheduler(),
        )
        examples, negatives = self.regions("EXAMPLES"), self.regions("NEGATIVES")
        found = self.jobs.find_objects(image, examples, negatives, options, self.file("MODEL"))
        message = tr("{} objects score {} or more")
        self.feedback.pushInfo(message.format(f"{found.count:,}", found.threshold))
        kind = Qgis.WkbType.Point if options.shape == "points" else Qgis.WkbType.Polygon
        features = object_features(found.objects)
        output = self.fill_sink("OUTPUT", object_fields(), kind, result_crs(found), features)
        taught = examples_sentence(["right"] * len(examples) + ["wrong"] * len(negatives))
        if options.saved_examples:
            taught = f"It used the examples saved in {Path(options.saved_examples).name}."
        method = f"LandSift outlined the objects that look like the examples. {taught}"
        name = Path(image.files[0].path).name
        record_provenance(self.context, output, Provenance(method, name, of_features=True))
        style_on_load(self.context, output, style_objects)
        return {"OUTPUT": output, "COUNT": found.count}
