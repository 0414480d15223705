"""What QGIS loads: the Processing provider, and in the desktop the docks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt

from .algorithms.host import create_engine, icon
from .algorithms.provider import LandSiftProvider

if TYPE_CHECKING:
    from qgis.gui import QgisInterface, QgsDockWidget


class LandSiftPlugin:
    def __init__(self, iface: QgisInterface | None) -> None:
        self._iface: QgisInterface = iface
        self.engine = create_engine()
        self.docks: dict[str, QgsDockWidget] = {}
        self._provider: LandSiftProvider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = LandSiftProvider(self.engine)
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        # qgis_process needs no widgets.
        from .ui.disaster_dock import DisasterDock
        from .ui.federation_dock import FederationDock
        from .ui.landcover_dock import LandCoverDock
        from .ui.search_dock import SearchDock

        self.initProcessing()
        iface, window = self._iface, self._iface.mainWindow()
        self.docks = {
            "search": SearchDock(iface.mapCanvas(), self.engine, window),
            "landcover": LandCoverDock(self.engine, window),
            "disasters": DisasterDock(iface.mapCanvas(), self.engine, window),
            "federation": FederationDock(self.engine, window),
        }
        for name, dock in self.docks.items():
            iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
            dock.hide()
            action = dock.toggleViewAction()
            action.setIcon(icon(name))
            iface.addToolBarIcon(action)
            iface.addPluginToRasterMenu("LandSift", action)

    def unload(self) -> None:
        self.engine.close()
        while self.docks:
            _, dock = self.docks.popitem()
            self._iface.removePluginRasterMenu("LandSift", dock.toggleViewAction())
            self._iface.removeToolBarIcon(dock.toggleViewAction())
            dock.shut_down()
            self._iface.removeDockWidget(dock)
            dock.deleteLater()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
