"""The small tables that users edit in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import LandSiftError

# Fifty long sentences for each of a hundred classes fit in half of it.
_MAX_BYTES = 2**20
_Rows = list[tuple[int, list[str]]]


class NoHeader(LandSiftError):
    """A table lacks the columns that were asked for."""


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    prose: str = "",
    max_bytes: int = _MAX_BYTES,
) -> list[tuple[int, dict[str, str]]]:
    """Return each row below the header with its line number. `columns` lists accepted titles.

    Where the column `prose` comes last, it may hold the separator without quotes.
    """
    try:
        if path.stat().st_size > max_bytes:
            raise LandSiftError(f'"{path}" is too large for a table of this kind; check the file.')
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LandSiftError(f'"{path}" cannot be read ({error.strerror}); check it.') from error
    except UnicodeError as error:
        raise LandSiftError(f'"{path}" is not UTF-8 text; save it as "CSV UTF-8".') from error
    for separator in ",;\t|":
        rows = _rows(path, text, separator)
        for number, (_, header) in enumerate(rows):
            titles = [cell.lower() for cell in header]
            places = {
                column: titles.index(title)
                for column, accepted in columns.items()
                for title in reversed(accepted)
                if title in titles
            }
            if set(required) <= set(places):
                _check_quotes(path, text, separator, rows[number:])
                spans = dict.fromkeys(columns, slice(0)) | {
                    c: slice(at, None if c == prose and not any(header[at + 1 :]) else at + 1)
                    for c, at in places.items()
                }
                first = next((column for column, at in places.items() if at == 0), "")
                return [
                    (line, {c: f"{separator} ".join(filter(None, row[spans[c]])) for c in columns})
                    for line, row in rows[number + 1 :]
                    if any(row) and row != header and not _is_comment(row, first)
                ]
    raise NoHeader(
        f'"{path}" has no header with the columns {" and ".join(required)}; add that line.'
    )


def escape_formula(cell: object) -> object:
    """Keep a spreadsheet from running a class name or a path as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _rows(path: Path, text: str, separator: str) -> _Rows:
    """Return each row with the number of its last line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    except csv.Error as error:
        raise LandSiftError(f'"{path}" is no table ({error}); check its quotes.') from error


def _check_quotes(path: Path, text: str, separator: str, rows: _Rows) -> None:
    """A quote that is never closed makes one cell of all the lines after it."""
    lines = io.StringIO(text).readlines()
    for (before, _), (last, _) in zip(rows, rows[1:]):
        if last > before + 1:
            try:
                list(
                    csv.reader(
                        lines[before:last], delimiter=separator, skipinitialspace=True, strict=True
                    )
                )
            except csv.Error as error:
                raise LandSiftError(
                    f'Line {before + 1} of "{path}" opens a quote that it does not close; close it.'
                ) from error


def _is_comment(row: Sequence[str], first_column: str) -> bool:
    """A colour or a name, such as "#1 zone", may begin with # too, as does "#N/A"."""
    may_be_data = first_column in ("colour", "name", "class", "") and any(row[1:])
    return bool(re.match(r"#\s|```" if may_be_data else "#(?!N/A|[A-Z/0]+[!?])|```", row[0]))
