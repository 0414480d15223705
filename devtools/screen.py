"""A screen for QGIS: the user's own, or a virtual one for tests."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys


def is_present() -> bool:
    return sys.platform != "linux" or bool(os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))


def virtual() -> list[str]:
    """Return the prefix that runs a command under Xvfb, or none where there is no Xvfb.

    conda-forge lacks Xvfb, so root on Debian (a container, CI) gets the system's package.
    """
    if not shutil.which("xvfb-run") and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-qqy", "xvfb", "xauth"], check=True)
    if not shutil.which("xvfb-run"):
        return []
    return ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24", "env", "QT_QPA_PLATFORM=xcb"]
