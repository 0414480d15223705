"""Text that is bound for a spreadsheet."""

from __future__ import annotations


def escape_formula(cell: object) -> object:
    """Keep a spreadsheet from running a class name or a path as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
