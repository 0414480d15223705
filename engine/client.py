"""Run jobs in workers, from any thread of QGIS. Standard library only."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import Cancelled, LandSiftError
from .environment import worker_variables
from .jobs import Jobs
from .process import WorkerProcess

# Longer spares more searches the loading of the encoder, and shorter frees its memory sooner.
_IDLE_SECONDS = 600


class Engine:
    """Gives each job a worker of its own, so that a long one never holds up a search.

    An idle worker stays warm, until `idle_seconds` pass and it gives its memory back.

    Args:
        python: Returns the interpreter to compute with, each time that one is needed.
        variables: Returns the environment for that interpreter.
        log: Takes the technical details of a failure.
    """

    def __init__(
        self,
        python: Callable[[], Path],
        variables: Callable[[Path], dict[str, str]] = lambda p: worker_variables(os.environ, p, ()),
        log: Callable[[str], None] = lambda _: None,
        idle_seconds: float = _IDLE_SECONDS,
    ) -> None:
        self._python, self._variables, self._log = python, variables, log
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._idle: dict[WorkerProcess, threading.Timer] = {}
        self._busy: set[WorkerProcess] = set()
        self._closed = False

    def jobs(
        self,
        report: Callable[[float, str], None] = lambda *_: None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> Jobs:
        """Return the API's functions as blocking calls that report to `report` and can cancel."""
        return Jobs(partial(self._run, report, is_cancelled))

    def _run(
        self,
        report: Callable[[float, str], None],
        is_cancelled: Callable[[], bool],
        job: str,
        arguments: tuple[Any, ...],
        named: dict[str, Any],
    ) -> Any:
        if is_cancelled():
            raise Cancelled
        worker = self._acquire()
        try:
            request = {"job": job, "arguments": arguments, "named": named, "folder": os.getcwd()}
            reply = worker.run(request, report, is_cancelled)
        except BaseException:
            worker.stop()  # It may be in the middle of the job.
            raise
        finally:
            self._release(worker)
        if "result" in reply:
            return reply["result"]
        if "cancelled" in reply or self._closed:
            raise Cancelled
        if reply.get("details"):
            self._log(reply["details"])
        raise LandSiftError(reply["error"])

    def close(self) -> None:
        """Stop every worker. Running jobs end as cancelled."""
        with self._lock:
            self._closed = True
            workers = [*self._idle, *self._busy]
        for worker in workers:
            self._retire(worker)
            worker.stop()

    def _acquire(self) -> WorkerProcess:
        python = self._python()
        variables = self._variables(python)
        for idle in list(self._idle):
            if not idle.is_alive or (idle.python, idle.variables) != (python, variables):
                self._retire(idle)
        with self._lock:
            if self._closed:
                raise Cancelled
            if warm := [w for w in self._idle if (w.python, w.variables) == (python, variables)]:
                worker = warm[-1]
                self._idle.pop(worker).cancel()
            else:
                worker = WorkerProcess(python, variables)
            self._busy.add(worker)
        return worker

    def _release(self, worker: WorkerProcess) -> None:
        with self._lock:
            self._busy.remove(worker)
            if worker.is_alive:
                timer = self._idle[worker] = threading.Timer(
                    self._idle_seconds, self._retire, [worker]
                )
                timer.daemon = True
                timer.start()

    def _retire(self, worker: WorkerProcess) -> None:
        with self._lock:
            timer = self._idle.pop(worker, None)
        if timer:
            timer.cancel()
            worker.stop()
