"""Executors that encode blocks of tiles: local threads here, or Dask in `cluster`."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from ...imagery.datasets import gdal_settings
from ..encoders.base import Encoder
from ..executor import BlockExecutor
from .blocks import Block, BlockEncoder, Encoded

TileExecutor = BlockExecutor[Block, Encoded]


@contextmanager
def local_executor(encoder: Encoder) -> Iterator[TileExecutor]:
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
