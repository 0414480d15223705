"""Build the worker's private Python. Standard library only.

Each build gets a new folder, and counts only once its worker has answered. So an interrupted one
harms nothing, and the next reuses what it had downloaded.
"""

from __future__ import annotations

import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..errors import Cancelled, LandSiftError
from ..options.ranges import check_choice
from ..options.results import WorkerInfo
from ..options.setup import BUILDS, gigabytes
from ..progress import Progress
from .client import Engine
from .process import read_lines, start_process
from .uv import fetch_uv

_REQUIREMENTS = Path(__file__).with_name("requirements")
_POINTER = "current.txt"
_PYTHON = "3.12"
# Where the progress bar stands after each stage. The libraries are nearly all of the download.
_UV_DONE, _PYTHON_DONE, _LIBRARIES_DONE = 0.02, 0.05, 0.9
# A cancel is noticed within this time.
_POLL_SECONDS = 0.05
# Of uv's error, the end is shown: it names the cause, and fits a dialog.
_ERROR_CHARACTERS = 400


def python_in(environment: Path, system: str = sys.platform) -> Path:
    return environment / ("Scripts/python.exe" if system == "win32" else "bin/python")


def installed_python(home: Path) -> Path | None:
    pointer = home / _POINTER
    python = python_in(home / pointer.read_text("utf-8")) if pointer.is_file() else None
    return python if python and python.exists() else None


def torch_arguments(build: str, system: str, variables: Mapping[str, str]) -> list[str]:
    """Return the arguments with which uv picks the right PyTorch for a build.

    PyPI's is for CUDA on Linux, for the CPU on Windows, and for both on a Mac.
    """
    has_own_source = any(name in variables for name in ("UV_FIND_LINKS", "UV_TORCH_BACKEND"))
    if build == "light" or system == "darwin" or has_own_source:
        return []
    return ["--torch-backend", "cpu" if build == "cpu" else "auto"]


class Installer:
    """`variables` are a worker's. `host_python` serves where no Python can be downloaded."""

    def __init__(
        self,
        home: Path,
        variables: Mapping[str, str],
        host_python: Path,
        progress: Progress,
        is_cancelled: Callable[[], bool],
    ) -> None:
        self._home, self._host_python = home, host_python
        self._progress, self._is_cancelled = progress, is_cancelled
        self._variables = {
            **variables,
            "UV_CACHE_DIR": str(home / "downloads"),
            "UV_PYTHON_INSTALL_DIR": str(home / "pythons"),
            "UV_SYSTEM_CERTS": "1",
            "UV_NO_CONFIG": "1",
            "UV_NO_PROGRESS": "1",
        }

    def install(self, build: str) -> WorkerInfo:
        check_choice("build", build, BUILDS)
        home, environment = self._home, self._home / f"env-{uuid.uuid4().hex[:8]}"
        with self._writing():
            home.mkdir(parents=True, exist_ok=True)
            if (free := shutil.disk_usage(home).free / 1e9) < (needed := gigabytes(build)[1]):
                raise LandSiftError(
                    f'"{home}" has {free:.1f} GB free, and {needed:g} GB are needed; free some.'
                )
            try:
                info = self._create_environment(environment, build)
                (pointer := home / f"{environment.name}.txt").write_text(environment.name, "utf-8")
                pointer.replace(home / _POINTER)
            except BaseException:
                shutil.rmtree(environment, ignore_errors=True)
                raise
        for stale in {*home.glob("env-*"), home / "downloads"} - {environment}:
            shutil.rmtree(stale, ignore_errors=True)  # Windows keeps what a worker has open.
        return info

    def _create_environment(self, environment: Path, build: str) -> WorkerInfo:
        self._progress(0, "Downloading the installer")
        uv, python = (
            str(fetch_uv(self._home, self._variables, self._raise_if_cancelled)),
            python_in(environment),
        )
        self._progress(_UV_DONE, "Getting a Python")
        try:
            self._run(
                [uv, "venv", "--managed-python", "--python", _PYTHON, str(environment)],
                _UV_DONE,
                _PYTHON_DONE,
            )
        except Cancelled:
            raise
        except LandSiftError:  # Python comes from GitHub, which many networks block.
            if not (3, 11) <= sys.version_info < (3, 15) or not self._host_python.exists():
                raise
            self._run(
                [uv, "venv", "--clear", "--python", str(self._host_python), str(environment)],
                _UV_DONE,
                _PYTHON_DONE,
            )
        self._progress(_PYTHON_DONE, f"Downloading about {gigabytes(build)[0]:g} GB of libraries")
        lists = ["light.txt"] if build == "light" else ["light.txt", "full.txt"]
        pins = [line for name in lists for line in (_REQUIREMENTS / name).read_text().splitlines()]
        options = ["--python", str(python), "--only-binary", ":all:", "--compile-bytecode"]
        options += torch_arguments(build, sys.platform, self._variables)
        wanted = [pin for pin in pins if not pin.startswith("#")]
        self._run([uv, "pip", "install", *options, *wanted], _PYTHON_DONE, _LIBRARIES_DONE)
        self._progress(_LIBRARIES_DONE, "Starting it for the first time")
        engine = Engine(lambda: python, variables=lambda _: self._variables)
        try:
            info = engine.jobs(is_cancelled=self._is_cancelled).describe_worker()
        finally:
            engine.close()
        if build != "light" and not info.device:
            raise LandSiftError(f"PyTorch does not start ({info.problem}); try another build.")
        return info

    def _run(self, command: list[str], start: float, end: float) -> None:
        """Run uv, and report its downloads as progress from `start` to `end`."""
        process, lines = start_process(command, self._variables), list[bytes]()
        readers = [read_lines(pipe, lines.append) for pipe in (process.stdout, process.stderr)]
        reported = 0
        try:
            while any(reader.is_alive() for reader in readers):
                self._raise_if_cancelled()
                time.sleep(_POLL_SECONDS)
                # uv names each large download as it starts, and again as it ends.
                messages = [line.decode(errors="replace").strip() for line in lines]
                begun, done = (
                    sum(w.startswith(k) for w in messages) for k in ("Downloading", "Downloaded")
                )
                if done > reported:
                    reported = done
                    self._progress(
                        start + (end - start) * done / (begun + 1), f"Downloaded {done} of {begun}"
                    )
            status = process.wait()
        finally:
            process.kill()
            process.wait()
            if process.stdin:
                process.stdin.close()
        if status:
            cause = " ".join(
                b" ".join(lines).decode(errors="replace").rpartition("error:")[2].split()
            )
            cause = cause[-_ERROR_CHARACTERS:]
            raise LandSiftError(f"Set-up failed ({cause}); check the network and try again.")

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled():
            raise Cancelled

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LandSiftError(
                f'"{self._home}" cannot be written ({error.strerror}); free some space there.'
            ) from error
