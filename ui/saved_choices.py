"""The dock's choices of layers and settings, which the project keeps."""

from __future__ import annotations

from collections.abc import Mapping

from qgis.core import Qgis, QgsProject
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QSpinBox, QWidget

from .layers import optional_layer_box

PROJECT_SCOPE = "landsift"


class SavedChoices(QObject):
    """Writes the widgets' values into the project, and restores them in their order."""

    def __init__(self, parent: QObject, widgets: Mapping[str, QWidget]) -> None:
        super().__init__(parent)
        self._widgets = {f"landcover/{key}": widget for key, widget in widgets.items()}
        self._defaults = {key: _value(widget) for key, widget in self._widgets.items()}
        project = QgsProject.instance()
        project.writeProject.connect(self._save)
        project.readProject.connect(self._restore)
        project.cleared.connect(self._restore)
        self._restore()

    def _save(self) -> None:
        project = QgsProject.instance()
        for key, widget in self._widgets.items():
            if _value(widget) == self._defaults[key]:
                project.removeEntry(PROJECT_SCOPE, key)
            else:
                project.writeEntry(PROJECT_SCOPE, key, _value(widget))

    def _restore(self) -> None:
        for key, widget in self._widgets.items():
            _set(
                widget, QgsProject.instance().readEntry(PROJECT_SCOPE, key, self._defaults[key])[0]
            )


def layer_box(kinds: Qgis.LayerFilter, tip: str = "") -> QgsMapLayerComboBox:
    """Return a box that is emptied when its layer is removed. QGIS's own would take the next."""
    box = optional_layer_box()
    box.setFilters(kinds)
    box.setLayer(None)
    box.setToolTip(tip)

    def forget(_: object, first: int, last: int) -> None:
        if first <= box.currentIndex() <= last:
            box.setCurrentIndex(0)  # The empty entry.

    box.model().rowsAboutToBeRemoved.connect(forget)
    return box


def _value(widget: QWidget) -> str:
    if isinstance(widget, QgsMapLayerComboBox):
        return str(layer.id()) if (layer := widget.currentLayer()) is not None else ""
    if isinstance(widget, QgsFileWidget):
        return str(QgsProject.instance().writePath(widget.filePath()))
    if isinstance(widget, QComboBox):
        return str(widget.currentData() or widget.currentText())
    return str(widget.value() if isinstance(widget, QSpinBox) else widget.text())


def _set(widget: QWidget, value: str) -> None:
    project = QgsProject.instance()
    if isinstance(widget, QgsMapLayerComboBox):
        widget.setLayer(project.mapLayer(value))
    elif isinstance(widget, QgsFileWidget):
        widget.setFilePath(project.readPath(value))
    elif isinstance(widget, QComboBox):
        widget.setCurrentIndex(max(widget.findData(value), widget.findText(value), 0))
    elif isinstance(widget, QLineEdit):
        widget.setText(value)
    elif value.isdecimal():
        widget.setValue(int(value))
