"""Where the disaster tools stand in the toolbox."""

from __future__ import annotations

from qgis.PyQt.QtGui import QIcon

from ..host import icon, tr
from ..scene_tool import SceneTool


class DisasterTool(SceneTool):
    def group(self) -> str:
        return tr("Disasters and scenes")

    def groupId(self) -> str:
        return "disasters"

    def icon(self) -> QIcon:
        return icon("disasters")

    def tags(self) -> list[str]:
        return tr("disaster,flood,fire,landslide,damage,few-shot,anomaly,scene").split(",")
