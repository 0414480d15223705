"""The wire format: one JSON object per line.

To the worker: `{"job": name, "arguments": {...}, "folder": cwd}` and `{"cancel": true}`.
From it: any number of `{"progress": [fraction, note]}` and `{"temporary": path}`, then one of
`{"result": value}`, `{"error": sentence}` and `{"cancelled": true}`.

Parsing a line holds up all of QGIS's Python. So a result's long lists go ahead of it, a piece at
a time, as `{"piece": [field, items]}`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ..options import results

_TYPE = "__result__"
_PIECE = 1000


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, default=_plain).encode() + b"\n"


def decode(line: bytes) -> Any:
    """Rebuild results. Options stay dictionaries, for the worker to check against their types."""
    return json.loads(line, object_hook=_rebuilt)


def in_pieces(reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    result = reply.get("result")
    for name, items in vars(result).items() if is_dataclass(result) else ():
        if isinstance(items, list) and len(items) > _PIECE:
            starts = range(0, len(items), _PIECE)
            yield from ({"piece": [name, items[start : start + _PIECE]]} for start in starts)
            reply = {"result": replace(reply["result"], **{name: []})}
    yield reply


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    plain = {field.name: getattr(value, field.name) for field in fields(value)}
    if type(value).__module__ == results.__name__:
        plain[_TYPE] = type(value).__name__
    return plain


def _rebuilt(plain: dict[str, Any]) -> Any:
    return getattr(results, plain.pop(_TYPE))(**plain) if _TYPE in plain else plain
