"""Encode blocks of tiles on Dask workers."""

from __future__ import annotations

import os
import threading
import uuid
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from ...cache import Cache
from ...progress import Progress, silent
from ..cluster import Task, cluster_executor
from ..encoders.device import best_device
from .blocks import Block, BlockEncoder, Encoded
from .executor import TileExecutor
from .manifest import Contents
from .sources import Source

# A multiple of every encoder's batch. At a second or two of work, it dwarfs Dask's cost per task.
_BLOCK_TILES = 128
_loading = threading.Lock()
# By build, so that no raster stays open into the next. The encoder itself stays loaded.
_encoders: Cache[BlockEncoder] = Cache(1)


def tile_executor(
    address: str, contents: Contents, progress: Progress
) -> AbstractContextManager[TileExecutor]:
    build, recipe = uuid.uuid4().hex, replace(contents, sources=())

    def task_of(block: Block) -> Task[Encoded]:
        sources = (contents.sources[number] for number in block.rasters)
        files = {source.scene.path: _without_members(source).is_unchanged for source in sources}
        return Task(partial(_encode, block, recipe, build), files)

    return cluster_executor(address, _BLOCK_TILES, task_of, progress)


def _without_members(source: Source) -> Source:
    """A VRT's thousands of members would outweigh the block. A mask left out would seem new."""
    mask = f"{os.path.basename(source.scene.path)}.msk"
    files = (*source.files[:1], *(file for file in source.files if file.name == mask))
    return replace(source, files=files)


def _encode(block: Block, contents: Contents, build: str) -> Encoded:
    with _loading:
        key = (build, best_device())  # A GPU that fails gives way to the CPU.
        encode = _encoders.get(key, lambda: BlockEncoder(contents.bulk_encoder(silent)))
    return encode(block)
