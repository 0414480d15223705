"""Real servers on loopback, for the tests and the benchmarks."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """Return a self-signed certificate for 127.0.0.1, which is its own authority, and its key."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(key)]
    subprocess.run([*command, "-out", str(certificate)], check=True, capture_output=True)
    return certificate, key


@contextmanager
def running(
    command: Sequence[object], log: Path, variables: Mapping[str, str] | None = None
) -> Iterator[psutil.Popen]:
    with log.open("wb") as file:
        words = [str(word) for word in command]
        process = psutil.Popen(words, stdout=file, stderr=file, env=variables, cwd=log.parent)
    try:
        yield process
    finally:
        kill(process)


def kill(process: psutil.Popen) -> None:
    """Kill a process with all that it started."""
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class DaskCluster(ExitStack):
    """`dask scheduler` and single-threaded `dask worker`s, which log into `folder`."""

    def __init__(
        self, folder: Path, protocol: str = "tcp", variables: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self._variables = variables
        self._folder, self._protocol, self._port = folder, protocol, free_port()
        self.address = f"{protocol}://127.0.0.1:{self._port}"
        self.workers: list[psutil.Popen] = []

    def start_scheduler(self) -> psutil.Popen:
        return self._start("scheduler", "scheduler", "--port", str(self._port))

    def start_worker(self) -> None:
        name, single = f"worker-{len(self.workers)}", ("--nthreads", "1", "--no-nanny")
        self.workers.append(self._start(name, "worker", self.address, *single))

    def _start(self, name: str, *arguments: str) -> psutil.Popen:
        options = ["--host", "127.0.0.1", "--protocol", self._protocol, "--no-dashboard"]
        options += ["--dashboard-address", "127.0.0.1:0"]
        return self.enter_context(
            running(["dask", *arguments, *options], self._folder / f"{name}.log", self._variables)
        )
