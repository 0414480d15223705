"""Read and write the small tables that users edit in a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import LandSiftError
from ..imagery.writing import write_atomically
from ..options.spreadsheets import escape_formula

_MAX_BYTES = 2**20


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], prose: str = ""
) -> list[tuple[int, dict[str, str]]]:
    """Return each row below the header with its line number. `columns` lists accepted titles.

    Where the column `prose` comes last, it may hold the separator without quotes.
    """
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise LandSiftError(f'"{path}" is too large for a table of classes; check the file.')
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LandSiftError(f'"{path}" cannot be read ({error.strerror}); check it.') from error
    except UnicodeError as error:
        raise LandSiftError(f'"{path}" is not UTF-8 text; save it as "CSV UTF-8".') from error
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
        except csv.Error as error:
            raise LandSiftError(f'"{path}" is no table ({error}); check its quotes.') from error
        for number, (_, header) in enumerate(rows):
            titles = [cell.lower() for cell in header]
            places = {
                column: titles.index(title)
                for column, accepted in columns.items()
                for title in reversed(accepted)
                if title in titles
            }
            if set(required) <= set(places):
                spans = dict.fromkeys(columns, slice(0)) | {
                    c: slice(at, None if c == prose and not any(header[at + 1 :]) else at + 1)
                    for c, at in places.items()
                }
                return [
                    (line, {c: f"{separator} ".join(filter(None, row[spans[c]])) for c in columns})
                    for line, row in rows[number + 1 :]
                    if any(row) and row != header and not row[0].startswith(("#", "```"))
                ]
    raise LandSiftError(
        f'"{path}" has no header with the columns {" and ".join(required)}; add that line.'
    )


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([escape_formula(cell) for cell in row] for row in rows)])
    write_atomically(path, text.getvalue().encode("utf-8-sig"))
