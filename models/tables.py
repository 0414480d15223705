"""Write tables for a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..imagery.writing import write_atomically
from ..options.spreadsheets import escape_formula


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([escape_formula(cell) for cell in row] for row in rows)])
    write_atomically(path, text.getvalue().encode("utf-8-sig"))
