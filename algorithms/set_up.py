"""The `setup` tool."""

from __future__ import annotations

from qgis.core import QgsProcessingOutputString
from qgis.PyQt.QtGui import QIcon

from ..options.setup import BUILDS
from .base import Tool
from .guarded import Parameters
from .host import icon, tr
from .settings import PYTHON, create_installer, setting


class SetUp(Tool):
    def name(self) -> str:
        return "setup"

    def title(self) -> str:
        return tr("Set up LandSift")

    def icon(self) -> QIcon:
        return icon("setup")

    def tags(self) -> list[str]:
        return tr("install,setup,python,gpu").split(",")

    def shortHelpString(self) -> str:
        return tr(
            "Downloads the private Python that LandSift computes with. Run it once, before any "
            "other tool. It needs no administrator, and changes nothing in QGIS.\n"
            "cpu and gpu run every job. light is much smaller. It runs the land-cover tools, "
            "briefings and Aggregate models, and outlines and buildings without the encoder."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_choice("BUILD", tr("Build"), BUILDS, advanced=False)
        self.addOutput(QgsProcessingOutputString("PYTHON", tr("Python to compute with")))

    def compute(self) -> Parameters:
        build = self.choice("BUILD")
        info = create_installer(self.report, self.feedback.isCanceled).install(build)
        self.feedback.pushInfo(tr("LandSift is ready."))
        if build == "gpu" and info.device == "cpu":
            self.feedback.pushWarning(info.problem or tr("No GPU is used; computing on the CPU."))
        if setting(PYTHON):
            self.feedback.pushWarning(tr("A Python of your own is chosen, and is used instead."))
        return {"PYTHON": info.python}
