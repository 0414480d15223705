"""Keep QGIS from calling the layers temporary whose files are saved inside the project.

It unpacks those files into the temporary folder, and judges a layer by its folder alone.
"""

from __future__ import annotations

from qgis.core import QgsApplication, QgsMapLayer, QgsProject
from qgis.gui import QgsLayerTreeView
from qgis.PyQt.QtCore import QTimer


class TemporaryMarkRemover(QTimer):
    """It waits for the event loop, by when QGIS has marked a new or refilled layer."""

    def __init__(self, view: QgsLayerTreeView) -> None:
        super().__init__(view, singleShot=True, interval=0)
        self._view, project = view, QgsProject.instance()
        self.timeout.connect(self._remove_marks)
        project.layerTreeRoot().addedChildren.connect(self._schedule)
        project.layersAdded.connect(self._watch)
        self._watch(list(project.mapLayers().values()))

    def _watch(self, layers: list[QgsMapLayer]) -> None:
        for layer in layers:
            layer.dataSourceChanged.connect(self._schedule)
        self._schedule()

    def _schedule(self) -> None:
        self.start()

    def _remove_marks(self) -> None:
        project, mark = QgsProject.instance(), QgsApplication.getThemeIcon("/mIndicatorMemory.svg")
        attached = set(project.attachedFiles())
        for node in project.layerTreeRoot().findLayers():
            if (layer := node.layer()) is not None and layer.source().partition("|")[0] in attached:
                for indicator in self._view.indicators(node):
                    if indicator.icon().cacheKey() == mark.cacheKey():
                        self._view.removeIndicator(node, indicator)
