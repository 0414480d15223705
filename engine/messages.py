"""The wire format: one JSON object per line.

To the worker: `{"job": name, "arguments": [...], "named": {...}, "folder": cwd}` and
`{"cancel": true}`.
From it: any number of `{"progress": [fraction, note]}` and `{"temporary": path}`, then one of
`{"result": value}`, `{"error": sentence}` and `{"cancelled": true}`.

A result's long lists go ahead of it as `{"piece": [field, length, JSON text]}`. Parsing them at
once, or collecting garbage among their objects, would hold up all of QGIS's Python.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache
from typing import Any

from ..options import results

_TYPE = "__result__"
# Items parsed at a time. Parsing holds the GIL, so more would stall QGIS for longer.
_ITEMS_PER_PIECE = 1000


def encode(message: object) -> bytes:
    return json.dumps(message, default=_to_json).encode() + b"\n"


def decode(line: bytes | str) -> Any:
    """Rebuild results. Options stay dictionaries, for the worker to check against their types."""
    return json.loads(line, object_hook=_from_json)


class Pieces(Sequence[Any]):
    """A long list held as pieces of JSON text. Only the piece being read is parsed."""

    def __init__(self, length: int) -> None:
        self.texts: list[str] = []
        self._length, self._decode = length, lru_cache(maxsize=1)(decode)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: Any) -> Any:
        piece, position = divmod(range(self._length)[number], _ITEMS_PER_PIECE)
        return self._decode(self.texts[piece])[position]


def in_pieces(reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the long lists of a reply's result in pieces, then the reply without them."""
    result = reply.get("result")
    for name, items in vars(result).items() if is_dataclass(result) else ():
        if isinstance(items, list) and len(items) > _ITEMS_PER_PIECE:
            for start in range(0, len(items), _ITEMS_PER_PIECE):
                yield {
                    "piece": [
                        name,
                        len(items),
                        encode(items[start : start + _ITEMS_PER_PIECE]).decode(),
                    ]
                }
            reply = {"result": replace(reply["result"], **{name: []})}
    yield reply


def _to_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    plain = {field.name: getattr(value, field.name) for field in fields(value)}
    if type(value).__module__ == results.__name__:
        plain[_TYPE] = type(value).__name__
    return plain


def _from_json(plain: dict[str, Any]) -> Any:
    return getattr(results, plain.pop(_TYPE))(**plain) if _TYPE in plain else plain
