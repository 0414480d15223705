"""LandSift: search imagery and update land-cover maps, in QGIS or through `landsift.api`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .plugin import LandSiftPlugin


def classFactory(iface: QgisInterface | None) -> LandSiftPlugin:
    # Imported here because the worker imports this package too, and has no Qt.
    from .plugin import LandSiftPlugin

    return LandSiftPlugin(iface)
