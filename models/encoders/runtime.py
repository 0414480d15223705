"""ONNX Runtime, with its usage reports switched off, and the graphs that it runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

from ..disk_cache import cached_file


def import_onnxruntime() -> Any:
    # It reports usage to its maker unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # The switch that Windows builds have.
    return onnxruntime


def cpu_session(graph: Path, threads: int = 1) -> Any:
    """`threads` share each inference. In bulk, one inference per core is quicker."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def cached_graph(key: Hashable, builders: Iterable[Path], build: Callable[[], bytes]) -> Path:
    """The `builders`' source is part of the key, so that no release runs an earlier one's graph."""
    sources = [file.read_bytes() for file in (*builders, Path(__file__).with_name("onnx_graph.py"))]
    return cached_file((key, *sources), "graph.onnx", build)
