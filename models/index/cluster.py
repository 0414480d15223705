"""A crew of Dask workers, which see the imagery at the same paths as this machine does."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from distributed import Client, Future, KilledWorker, get_worker
from distributed.comm.core import FatalCommClosedError

from ...errors import LandSiftError
from ...progress import Progress, silent
from ..encoders.device import best_device, with_cpu_fallback
from .blocks import Block, BlockEncoder, Encoded
from .crew import Crew
from .manifest import Contents

SCHEDULER_SECONDS, WORKER_SECONDS = 30, 600
"""How long to wait for a scheduler that is starting, and on one that has no worker."""

# A multiple of every encoder's batch.
_BLOCK_TILES = 128
_CENSUS_SECONDS = 2
_loading = threading.Lock()


@contextmanager
def cluster_crew(address: str, contents: Contents, progress: Progress) -> Iterator[Crew]:
    """Dask gives a lost worker's blocks to the others, and drops the rest when the client goes."""
    build = uuid.uuid4().hex

    def submit(block: Block) -> Future:
        # A VRT's thousands of members would outweigh the block.
        sources = (contents.sources[number] for number in block.scenes)
        own = replace(contents, sources=tuple(replace(s, files=s.files[:1]) for s in sources))
        return client.submit(_encode, block, own, build, pure=False)

    with _connect(address, progress) as client, _explaining(address):
        yield Crew(f"cluster at {address}", _BLOCK_TILES, submit, _Census(client, progress))


def _connect(address: str, progress: Progress) -> Client:
    deadline, note = time.monotonic() + SCHEDULER_SECONDS, f"Waiting for the scheduler at {address}"
    while True:
        try:
            return Client(address, timeout=2, set_as_default=False)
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


class _Census:
    """Counts the cluster's threads now and then, and gives up on one that stays empty."""

    def __init__(self, client: Client, progress: Progress) -> None:
        self._client, self._progress = client, progress
        self._threads: int | None = None
        self._counted = self._manned = time.monotonic()

    def __call__(self) -> int:
        now = time.monotonic()
        if self._threads is None or now - self._counted > _CENSUS_SECONDS:
            threads = sum(self._client.nthreads().values())
            if threads != self._threads:
                self._progress(
                    0, f"Threads on the cluster: {threads or 'none, waiting for workers'}"
                )
            self._threads, self._counted = threads, now
        if self._threads:
            self._manned = now
        elif now - self._manned > WORKER_SECONDS:
            raise LandSiftError(
                f"The cluster has had no worker for {WORKER_SECONDS} s; "
                "start some with `dask worker`, and run again to resume."
            )
        return self._threads


@contextmanager
def _explaining(address: str) -> Iterator[None]:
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
def _encode(block: Block, contents: Contents, build: str) -> Encoded:
    """Runs on a worker."""
    try:
        for source in contents.sources:
            source.check_unchanged()
    except LandSiftError as error:
        raise LandSiftError(
            f'The worker {get_worker().address} lacks "{source.scene.path}", or has another file '
            "there; make the imagery readable at the same path on every worker."
        ) from error
    try:
        with _loading:
            encode = _block_encoder(replace(contents, sources=()), best_device(), build)
        return encode(block)
    except (LandSiftError, ImportError, OSError) as error:
        raise LandSiftError(f"On the worker {get_worker().address}: {error}") from error


@lru_cache(maxsize=1)
def _block_encoder(contents: Contents, device: str, build: str) -> BlockEncoder:
    """Keyed by build, so that no raster stays open into the next. The encoder stays loaded."""
    return BlockEncoder(contents.bulk_encoder(silent))
