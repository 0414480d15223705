"""Executors that encode blocks of tiles: local threads here, or Dask in `cluster`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Protocol

from ...imagery.datasets import gdal_settings
from ..encoders.base import Encoder
from .blocks import Block, BlockEncoder, Encoded


class PendingBlock(Protocol):
    def result(self, timeout: float) -> Encoded:
        """Raise TimeoutError if the block takes longer."""


@dataclass(frozen=True)
class BlockExecutor:
    """Encodes submitted blocks of `block_size` tiles. `runs_on` describes it for the log.

    `threads()` counts the threads available now, which changes on a cluster.
    """

    runs_on: str
    block_size: int
    submit: Callable[[Block], PendingBlock]
    threads: Callable[[], int]


@contextmanager
def local_executor(encoder: Encoder) -> Iterator[BlockExecutor]:
    with gdal_settings(), closing(BlockEncoder(encoder)) as encode:
        pool = ThreadPoolExecutor(encoder.streams)
        try:
            yield BlockExecutor(
                encoder.runs_on,
                encoder.batch,
                lambda block: pool.submit(encode, block),
                lambda: encoder.streams,
            )
        finally:
            pool.shutdown(cancel_futures=True)
