"""What the worker has to work with."""

from __future__ import annotations

import importlib
import sys
from importlib.metadata import distributions

from ..options.results import WorkerInfo
from ..progress import Progress, silent
from .cores import core_count
from .encoders.device import best_device
from .encoders.runtime import import_onnxruntime

# Every build has these. A job imports only what it uses, so a broken one would show late.
_NEEDED = ("PIL.Image", "rasterio", "safetensors", "scipy.ndimage", "shapely", "sklearn")
_OF_INTEREST = {
    "numpy",
    "rasterio",
    "scipy",
    "shapely",
    "torch",
    "onnxruntime",
    "timm",
    "open_clip_torch",
}


def describe_worker(progress: Progress = silent) -> WorkerInfo:
    for name in _NEEDED:
        importlib.import_module(name)
    found = {each.name.replace("-", "_"): each.version for each in distributions()}
    versions = {"Python": sys.version.split()[0]} | {
        n: found[n] for n in sorted(_OF_INTEREST & set(found))
    }
    try:
        importlib.import_module("open_clip")
        import_onnxruntime()
    except (ImportError, OSError, RuntimeError) as error:
        return WorkerInfo(sys.executable, versions, core_count(), "", str(error))
    notes: list[str] = []
    device = best_device(lambda fraction, note="": notes.append(note))
    return WorkerInfo(sys.executable, versions, core_count(), device, "".join(notes))
