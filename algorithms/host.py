"""Translations and icons."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtGui import QIcon

_UI = Path(__file__).parents[1] / "ui"


def tr(text: str) -> str:
    return _translations().get(text, text)


def icon(name: str) -> QIcon:
    return QIcon(str(_UI / "icons" / f"{name}.svg"))


@cache
def _translations() -> dict[str, str]:
    """Plain JSON needs no compiler, and puts no binary file into the plugin."""
    locale = QgsApplication.locale()
    file = _UI / "i18n" / f"{'zh_Hans' if locale in ('zh', 'zh_CN', 'zh-Hans') else locale}.json"
    return dict(json.loads(file.read_text("utf-8"))["strings"]) if file.is_file() else {}
