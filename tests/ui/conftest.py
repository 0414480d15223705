"""A test that takes `desktop` runs inside the real QGIS desktop.

There, `desktop` is the plugin's `Desktop`, with new docks and an empty project. The test's other
fixtures are made here and pickled, so they must be plain values such as paths. One QGIS serves all
tests, since it takes seconds to start; after a failure the next test gets a new one.
"""

import inspect
import multiprocessing
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from landsift.devtools.environment import enable_plugin
from landsift.devtools.services import kill

HUNG_AFTER_SECONDS = 400


class RemoteDesktop:
    def __init__(self, new_folder):
        self._new_folder, self._process = new_folder, None

    def run(self, file, name, arguments):
        """Call a test in QGIS. Return what went wrong, or "" if it passed."""
        if self._process is None:
            self._start()
        try:
            self._pipe.send((file, name, arguments))
            failure = self._pipe.recv() if self._pipe.poll(HUNG_AFTER_SECONDS) else "QGIS hangs."
        except (EOFError, OSError):
            failure = f"QGIS has ended:\n{self._log.read_text(errors='replace')}"
        if failure:
            kill(self._process)
            self._process = None
        return failure

    def quit(self):
        """Leave QGIS as a user does, which must not crash it."""
        if self._process is not None:
            try:
                self._pipe.send(None)
                status = self._process.wait(HUNG_AFTER_SECONDS)
            finally:
                kill(self._process)
            assert status == 0, self._log.read_text(errors="replace")

    def _start(self):
        settings = self._new_folder("desktop")
        enable_plugin(settings / "profiles" / "default")
        self._log, (self._pipe, far_end) = settings / "qgis.log", multiprocessing.Pipe()
        script = Path(__file__).with_name("in_desktop.py")
        variables = {
            "QGIS_CUSTOM_CONFIG_PATH": str(settings),
            "LANDSIFT_TEST_PIPE": str(far_end.fileno()),
        }
        with far_end, self._log.open("wb") as log:
            self._process = psutil.Popen(
                ["qgis", "--nologo", "--noversioncheck", "--code", script],
                env=os.environ | variables,
                pass_fds=[far_end.fileno()],
                stdout=log,
                stderr=subprocess.STDOUT,
            )


@pytest.fixture(scope="session")
def desktop(tmp_path_factory):
    yield (remote := RemoteDesktop(tmp_path_factory.mktemp))
    remote.quit()


def pytest_pyfunc_call(pyfuncitem):
    names = inspect.signature(pyfuncitem.function).parameters
    if "desktop" not in names:
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in names}
    remote = arguments.pop("desktop")
    if failure := remote.run(str(pyfuncitem.path), pyfuncitem.originalname, arguments):
        pytest.fail(failure, pytrace=False)
    return True
