"""What QGIS loads: the Processing provider, and in the desktop the docks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication

from .algorithms.provider import LandSiftProvider
from .algorithms.settings import create_engine

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .ui.desktop import Desktop


class LandSiftPlugin:
    def __init__(self, iface: QgisInterface | None) -> None:
        self._iface = iface
        self.engine = create_engine()
        self.desktop: Desktop | None = None
        self._provider: LandSiftProvider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = LandSiftProvider(self.engine)
            QgsApplication.processingRegistry().addProvider(self._provider)
            # A workflow learns its outputs from its steps, which it can look up only from now on.
            self._provider.refreshAlgorithms()

    def initGui(self) -> None:
        from .ui.desktop import Desktop  # qgis_process needs no widgets.

        self.initProcessing()
        self.desktop = Desktop(self._iface, self.engine)

    def unload(self) -> None:
        self.engine.close()
        if self.desktop is not None:
            self.desktop.close()
            self.desktop = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
