"""Pairs of class names that may mean one class, for the user to tick."""

from __future__ import annotations

from collections.abc import Mapping

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QListWidget, QListWidgetItem

from ..algorithms.host import tr

_VISIBLE_ROWS = 4


class MergeList(QListWidget):
    def __init__(self) -> None:
        super().__init__(visible=False)
        self._pairs: list[tuple[str, str]] = []

    def offer(self, similar: Mapping[str, str]) -> None:
        """Show these pairs. Those that were ticked stay so."""
        ticked = self.merges()
        self.clear()
        self._pairs = list(similar.items())
        for old, new in self._pairs:
            item = QListWidgetItem(tr('Count "{}" as "{}"').format(old, new), self)
            states = Qt.CheckState
            item.setCheckState(states.Checked if ticked.get(old) == new else states.Unchecked)
        rows = min(len(self._pairs), _VISIBLE_ROWS)
        self.setFixedHeight(max(self.sizeHintForRow(0), 0) * rows + 2 * self.frameWidth())
        self.setVisible(bool(rows))

    def merges(self) -> dict[str, str]:
        rows = enumerate(self._pairs)
        return dict(p for row, p in rows if self.item(row).checkState() == Qt.CheckState.Checked)
