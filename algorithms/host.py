"""What LandSift takes from the QGIS that hosts it: settings, the log, translations and icons."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsSettings
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from ..engine.client import Engine
from ..errors import LandSiftError

PYTHON_SETTING = "LANDSIFT_PYTHON"


def tr(text: str) -> str:
    return str(QCoreApplication.translate("LandSift", text))


def icon(name: str) -> QIcon:
    return QIcon(str(Path(__file__).parents[1] / "ui" / "icons" / f"{name}.svg"))


def create_engine() -> Engine:
    folders = (sys.prefix, QgsApplication.prefixPath(), os.getenv("OSGEO4W_ROOT"))
    return Engine(_worker_python, tuple(Path(folder) for folder in folders if folder), _log)


def _worker_python() -> Path:
    chosen = QgsSettings().value(f"Processing/Configuration/{PYTHON_SETTING}")
    if path := chosen or os.getenv(PYTHON_SETTING):
        return Path(path)
    raise LandSiftError(
        tr(
            "LandSift has no Python to compute with; install one as the README describes, "
            "and choose it under Options > Processing > LandSift."
        )
    )


def _log(details: str) -> None:
    QgsMessageLog.logMessage(details, "LandSift", Qgis.MessageLevel.Critical, notifyUser=False)
