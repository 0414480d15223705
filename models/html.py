"""Self-contained HTML reports. Every text passes through here, and is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ..imagery.writing import write_whole

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.6em } table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .25em .8em; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
figure { display: inline-block; width: 240px; margin: 0 1em 1em 0; vertical-align: top }
figcaption { font-size: 13px }
"""


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    page = f'<!doctype html><html lang="en">{head}<h1>{escape(title)}</h1>\n' + "\n".join(parts)
    write_whole(path, page.encode())


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_text(c))}</{tag}>" for c in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def histogram(caption: str, counts: Sequence[int], low: float, high: float, mark: float) -> str:
    """Draw counts of equal bins from `low` to `high`, with a line at `mark`."""
    peak, step = max(*counts, 1), 240 / len(counts)
    outline = " ".join(f"{n * step:.1f},{70 - 68 * c / peak:.0f}" for n, c in enumerate(counts))
    x = min(max(240 * (mark - low) / (high - low), 1), 239)
    return (
        '<figure><svg width="240" height="86" font-size="11">'
        f'<polygon points="0,70 {outline} 240,70" fill="#7fa8c9"/>'
        f'<path d="M{x:.1f} 0V70" stroke="#d7191c" stroke-width="2"/>'
        f'<text y="83">{low:.3g}</text><text x="240" y="83" text-anchor="end">{high:.3g}</text>'
        f"</svg><figcaption>{escape(caption)}</figcaption></figure>"
    )


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.3f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
