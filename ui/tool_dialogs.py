"""Open a tool's dialog, filled in from a dock."""

from __future__ import annotations

from collections.abc import Mapping

from qgis.PyQt.QtWidgets import QDialog


def open_tool(name: str, values: Mapping[str, object]) -> QDialog:
    """Show and return a tool's dialog. The caller must keep it, or it is collected while open."""
    import processing  # Slow, and not needed while QGIS starts.

    dialog = processing.createAlgorithmDialog(f"landsift:{name}", values)
    dialog.show()
    return dialog
