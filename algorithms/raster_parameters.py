"""Raster inputs that leave files for the worker to open.

To check a file, QGIS loads it on the main thread. That computes its statistics and writes them
beside it, or beside each member of a VRT.
"""

from __future__ import annotations

import os
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
)

from .drawn_layer import needs_drawing


def is_left_to_open(value: Any) -> bool:
    """Tell a file, a folder or an address, which the job checks, from the name of a layer."""
    return isinstance(value, str) and (os.path.exists(value) or needs_drawing(value))


class MapParameter(QgsProcessingParameterMapLayer):
    def checkValueIsAcceptable(
        self, value: Any, context: QgsProcessingContext | None = None
    ) -> bool:
        return is_left_to_open(value) or super().checkValueIsAcceptable(value, context)


class RasterParameter(QgsProcessingParameterRasterLayer):
    def checkValueIsAcceptable(
        self, value: Any, context: QgsProcessingContext | None = None
    ) -> bool:
        return is_left_to_open(value) or super().checkValueIsAcceptable(value, context)


class RastersParameter(QgsProcessingParameterMultipleLayers):
    def checkValueIsAcceptable(
        self, value: Any, context: QgsProcessingContext | None = None
    ) -> bool:
        # The job checks each one, and unlike QGIS says which is at fault.
        return bool(value) or super().checkValueIsAcceptable(value, context)
