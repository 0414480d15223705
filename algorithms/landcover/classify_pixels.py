"""The `classifypixels` tool."""

from __future__ import annotations

from ..guarded import Parameters
from ..host import tr
from .map_tool import MapTool


class ClassifyPixels(MapTool):
    def name(self) -> str:
        return "classifypixels"

    def displayName(self) -> str:
        return tr("Classify pixels")

    def shortHelpString(self) -> str:
        return tr(
            "Step 5 of the update, and useful with any raster of samples. Learns the classes from "
            "the image under the samples, and maps them.\n"
            "Give the old map and the change mask too, and an old label stays unless there is "
            "evidence against it. Without them, every pixel is classified afresh."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_raster("SAMPLES", tr("Samples"))
        self.add_image("IMAGE", tr("Image to classify"))
        self.add_map(tr("Old map"), optional=True)
        self.add_raster("CHANGE", tr("Change mask"), optional=True)
        self.add_classify_options(advanced=False)
        self.add_output("OUTPUT", tr("Land cover"))
        self.add_output("CONFIDENCE", tr("Confidence"), optional=True)
        self.add_output("STATUS", tr("Status"), optional=True)

    def compute(self) -> Parameters:
        return self.outputs(
            self.jobs.classify_pixels(
                samples=self.rasters["SAMPLES"],
                image=self.required_image("IMAGE"),
                output=self.required_output("OUTPUT"),
                options=self.classify_options(),
                old_map=self.class_map(self.image("IMAGE")) if self.values.get("MAP") else None,
                change_mask=self.rasters.get("CHANGE"),
                confidence=self.output("CONFIDENCE"),
                status=self.output("STATUS"),
            )
        )
