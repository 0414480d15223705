"""What the commands of `dev.py` do. Not part of the plugin."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = (
    Path(os.getenv("XDG_CACHE_HOME") or os.getenv("LOCALAPPDATA") or Path.home() / ".cache")
    / "landsift-dev"
)
