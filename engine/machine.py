"""Which builds a computer can run, and the pinned libraries that have wheels for it."""

from __future__ import annotations

import os
import platform
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import LandSiftError

ARM, INTEL = "aarch64", "x86_64"

_REQUIREMENTS = Path(__file__).with_name("requirements")
_PROCESSORS = {"arm64": ARM, "amd64": INTEL}
# The oldest systems that the wheels are built for. macOS is known by its kernel's version,
# because an older QGIS is told "10.16" on every recent Mac.
_GLIBC = (2, 28)
_MACOS_12, _MACOS_13_4, _MACOS_14, _MACOS_15 = (21,), (22, 5), (23,), (24,)
# PyTorch, ONNX Runtime and scikit-image load these, and neither they nor Windows bring them.
_VISUAL_CPP = ("msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll")
VISUAL_CPP_REMEDY = (
    "install Microsoft's Visual C++ Redistributable from "
    "https://aka.ms/vs/17/release/vc_redist.x64.exe, and set up again"
)


@dataclass(frozen=True)
class Machine:
    """`system` is a value of `sys.platform`, and `version` that of glibc or of macOS's kernel."""

    system: str
    processor: str
    version: tuple[int, ...] = ()
    has_visual_cpp: bool = True

    def obstacle(self, build: str) -> str:
        """Return why `build` cannot run here, or nothing if it can."""
        if self.system == "win32":
            lack = f"Windows lacks a runtime that LandSift needs; {VISUAL_CPP_REMEDY}."
            return "" if self.has_visual_cpp else lack
        if self.system == "darwin":
            return self._obstacle_on_a_mac(build)
        if self.system != "linux" or self.processor not in (ARM, INTEL) or self.version < _GLIBC:
            return (
                "Set up needs Windows, macOS, or 64-bit Linux with glibc 2.28 or later; "
                "choose a Python of your own under Settings."
            )
        return ""

    def check(self, build: str) -> None:
        if obstacle := self.obstacle(build):
            raise LandSiftError(obstacle)

    def python(self, version: str) -> str:
        """Return uv's name for the Python that runs natively here."""
        system = {"win32": "windows", "darwin": "macos"}.get(self.system, self.system)
        return (
            f"cpython-{version}-{system}-{self.processor}-{'gnu' if system == 'linux' else 'none'}"
        )

    def requirements(self, build: str) -> list[str]:
        pins = _pins("light") | ({} if build == "light" else _pins("full"))
        is_older = self.system == "darwin" and self.version < (
            _MACOS_14 if self.processor == ARM else _MACOS_15
        )
        older = _pins("older") if is_older else {}
        return [f"{name}=={older.get(name, version)}" for name, version in pins.items()]

    def _obstacle_on_a_mac(self, build: str) -> str:
        light = "choose the light build, which runs the jobs that need no encoder"
        if self.version < _MACOS_12:
            return "Set up needs macOS 12 or later; update macOS, or choose a Python of your own."
        if build == "light":
            return ""
        if self.processor != ARM:
            return f"PyTorch is no longer made for Intel Macs; {light}."
        if self.version < _MACOS_13_4:
            return f"All jobs need macOS 13.4 or later; update macOS, or {light}."
        if build == "gpu" and self.version < _MACOS_14:
            return "The GPU needs macOS 14 or later; update macOS, or choose the cpu build."
        return ""


def this_machine() -> Machine:
    """Describe the computer, and not the processor that it may be emulating for QGIS."""
    if sys.platform == "win32":
        # PyTorch has no wheels for Windows on Arm, which runs Intel's as it does QGIS.
        folder = Path(os.getenv("SYSTEMROOT", "C:/Windows"), "System32")
        return Machine("win32", INTEL, (), all((folder / name).exists() for name in _VISUAL_CPP))
    if sys.platform == "darwin":
        # Under Rosetta, the name of the kernel still tells.
        processor = ARM if "ARM64" in platform.version() else INTEL
        return Machine("darwin", processor, _numbers(platform.release()))
    library, version = platform.libc_ver()
    return Machine(sys.platform, own_processor(), _numbers(version) if library == "glibc" else ())


def own_processor() -> str:
    """Return the processor that this Python was built for."""
    name = "amd64" if sys.platform == "win32" else platform.machine().lower()
    return _PROCESSORS.get(name, name)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _pins(name: str) -> dict[str, str]:
    text = (_REQUIREMENTS / f"{name}.txt").read_text("utf-8")
    return dict(re.findall(r"^([\w-]+)==(\S+)$", text, re.MULTILINE))
