"""Model files as the content of Flower's messages."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from ..imagery.writing import write_atomically

DELIVER = "query.deliver"
"""The type of the message that brings each site the finished model."""


def pack(model: Path | None, name: str = "") -> RecordDict:
    files = {"file": Array(np.fromfile(model, np.uint8))} if model else {}
    return RecordDict({"model": ArrayRecord(files), "site": ConfigRecord({"name": name})})


def unpack(content: RecordDict, path: Path) -> Path | None:
    """Write the parcel's model, if it has one."""
    if (file := content.array_records.get("model", ArrayRecord()).get("file")) is None:
        return None
    write_atomically(path, file.numpy().tobytes())
    return path


def sender(content: RecordDict) -> str:
    return str(content.config_records.get("site", ConfigRecord()).get("name", ""))
