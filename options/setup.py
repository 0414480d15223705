"""The builds of the worker's Python, and the settings that reach a worker as variables."""

from __future__ import annotations

import sys

BUILDS = ("cpu", "gpu", "light")
DEVICES = ("auto", "cpu")
DEVICE_VARIABLE, THREADS_VARIABLE = "LANDSIFT_DEVICE", "LANDSIFT_THREADS"


def gigabytes(build: str) -> tuple[float, float]:
    """Return roughly what a build downloads, and what it takes on disk while it is made."""
    if build == "light":
        return 0.2, 0.7
    return (3.5, 9) if build == "gpu" and sys.platform != "darwin" else (0.5, 2.5)
