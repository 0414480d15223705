"""The wire format: one JSON object per line.

To the worker: `{"job": name, "arguments": {...}, "folder": cwd}` and `{"cancel": true}`.
From it: any number of `{"progress": [fraction, note]}`, then one of `{"result": value}`,
`{"error": sentence}` and `{"cancelled": true}`.
"""

from __future__ import annotations

import json
import os
from dataclasses import fields
from typing import Any

from ..options import results

_TYPE = "__result__"


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, default=_plain).encode() + b"\n"


def decode(line: bytes) -> Any:
    """Rebuild results. Options stay dictionaries, for the worker to check against their types."""
    return json.loads(line, object_hook=_rebuilt)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    plain = {field.name: getattr(value, field.name) for field in fields(value)}
    if type(value).__module__ == results.__name__:
        plain[_TYPE] = type(value).__name__
    return plain


def _rebuilt(plain: dict[str, Any]) -> Any:
    return getattr(results, plain.pop(_TYPE))(**plain) if _TYPE in plain else plain
