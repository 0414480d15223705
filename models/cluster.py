"""Compute blocks on Dask workers, which see the imagery at the same paths as this machine does.

Importing this module loads Dask, so only a job that was given a scheduler does so.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from distributed import Client, Future, KilledWorker, get_worker
from distributed.comm.core import FatalCommClosedError

from ..errors import LandSiftError
from ..progress import Progress
from .encoders.device import with_cpu_fallback
from .executor import BlockExecutor

_B = TypeVar("_B")
_R = TypeVar("_R")

# How long to wait for a scheduler that is starting, and on one that has no worker. Workers may have
# to queue or boot first, while a silent scheduler mostly means a wrong address.
SCHEDULER_SECONDS, WORKER_SECONDS = 30, 600
# Each count is a round trip to the scheduler.
_COUNT_SECONDS = 2
# Of one attempt to connect. A cancel is noticed only between attempts.
_CONNECT_SECONDS = 2


@dataclass(frozen=True)
class Task(Generic[_R]):
    """What a worker does for one block. `files` tell, by path, if it sees the client's file."""

    work: Callable[[], _R]
    files: Mapping[str, Callable[[], bool]]


@contextmanager
def cluster_executor(
    address: str, block_size: int, task_of: Callable[[_B], Task[_R]], progress: Progress
) -> Iterator[BlockExecutor[_B, _R]]:
    """Yield an executor on the Dask scheduler at `address`.

    Dask gives a lost worker's blocks to the others, and drops pending ones when the client closes.
    """

    def submit(block: _B) -> Future:
        return client.submit(_run, task_of(block), pure=False)

    with _connect(address, progress) as client, _translate_errors(address):
        yield BlockExecutor(
            f"cluster at {address}", block_size, submit, _ThreadCount(client, progress)
        )


def _connect(address: str, progress: Progress) -> Client:
    deadline, note = time.monotonic() + SCHEDULER_SECONDS, f"Waiting for the scheduler at {address}"
    while True:
        try:
            return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (FatalCommClosedError, RuntimeError, TypeError) as error:
            raise LandSiftError(
                f"No secure connection to {address} can be made ({error}); "
                "begin the address with tls://, and check the certificates in Dask's configuration."
            ) from error
        except ValueError as error:
            raise LandSiftError(
                f'"{address}" is not a Dask address; give one such as "tls://head:8786".'
            ) from error
        except OSError as error:
            if time.monotonic() > deadline:
                raise LandSiftError(
                    f"No Dask scheduler answered at {address} within {SCHEDULER_SECONDS} s; "
                    "check that it runs, and its protocol, host and port."
                ) from error
        progress(0, note)
        note = ""


class _ThreadCount:
    """Counts the cluster's threads now and then, and gives up on one that stays empty."""

    def __init__(self, client: Client, progress: Progress) -> None:
        self._client, self._progress = client, progress
        self._threads: int | None = None
        self._counted = self._last_working = time.monotonic()

    def __call__(self) -> int:
        now = time.monotonic()
        if self._threads is None or now - self._counted > _COUNT_SECONDS:
            threads = sum(self._client.nthreads().values())
            if threads != self._threads:
                self._progress(
                    0, f"Threads on the cluster: {threads or 'none, waiting for workers'}"
                )
            self._threads, self._counted = threads, now
        if self._threads:
            self._last_working = now
        elif now - self._last_working > WORKER_SECONDS:
            raise LandSiftError(
                f"The cluster has had no worker for {WORKER_SECONDS} s; "
                "start some with `dask worker`, and run again to resume."
            )
        return self._threads


@contextmanager
def _translate_errors(address: str) -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise LandSiftError(
            "One block has killed several of the cluster's workers; "
            "give each 2 GB of memory or more, and run again to resume."
        ) from error
    except (CancelledError, OSError) as error:
        raise LandSiftError(
            f"The scheduler at {address} has gone; start it, and run again to resume."
        ) from error


@with_cpu_fallback
def _run(task: Task[_R]) -> _R:
    for path, is_same in task.files.items():
        if not is_same():
            raise LandSiftError(
                f'The worker {get_worker().address} lacks "{path}", or has another file there; '
                "make the imagery readable at the same path on every worker."
            )
    try:
        return task.work()
    except (LandSiftError, ImportError, OSError) as error:
        raise LandSiftError(f"On the worker {get_worker().address}: {error}") from error
