"""Raster inputs that leave files for the worker to open.

To check a file, QGIS loads it on the main thread. That computes its statistics and writes them
beside it, or beside each member of a VRT.
"""

from __future__ import annotations

import os
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
)

_PLAIN = (".tif", ".tiff", ".vrt", ".jp2")


def is_plain_file(value: Any) -> bool:
    return isinstance(value, str) and value.lower().endswith(_PLAIN) and os.path.isfile(value)


class RasterParameter(QgsProcessingParameterRasterLayer):
    def checkValueIsAcceptable(
        self, value: Any, context: QgsProcessingContext | None = None
    ) -> bool:
        return is_plain_file(value) or super().checkValueIsAcceptable(value, context)


class RastersParameter(QgsProcessingParameterMultipleLayers):
    def checkValueIsAcceptable(
        self, value: Any, context: QgsProcessingContext | None = None
    ) -> bool:
        # The job checks each one, and unlike QGIS says which is at fault.
        return bool(value) or super().checkValueIsAcceptable(value, context)
