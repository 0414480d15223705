"""What QGIS loads: the Processing provider, and in the desktop the search dock."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt

from .algorithms.host import create_engine, icon, tr
from .algorithms.provider import LandSiftProvider

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .ui.search_dock import SearchDock


class LandSiftPlugin:
    def __init__(self, iface: QgisInterface | None) -> None:
        self._iface: QgisInterface = iface
        self.engine = create_engine()
        self.dock: SearchDock | None = None
        self._provider: LandSiftProvider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = LandSiftProvider(self.engine)
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        from .ui.search_dock import SearchDock  # qgis_process needs no widgets.

        self.initProcessing()
        self.dock = SearchDock(self._iface.mapCanvas(), self.engine, self._iface.mainWindow())
        self._iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()
        action = self.dock.toggleViewAction()
        action.setIcon(icon("landsift"))
        action.setToolTip(tr("LandSift: find similar patches"))
        self._iface.addToolBarIcon(action)
        self._iface.addPluginToRasterMenu("LandSift", action)

    def unload(self) -> None:
        self.engine.close()
        if self.dock is not None:
            self._iface.removePluginRasterMenu("LandSift", self.dock.toggleViewAction())
            self._iface.removeToolBarIcon(self.dock.toggleViewAction())
            self.dock.shut_down()
            self._iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
            self.dock = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
