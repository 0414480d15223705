"""Stream a plan's blocks through an executor and into the journal, in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import islice

from ...errors import LandSiftError
from ...progress import Countdown, Progress
from .blocks import Block, Encoded, blocks_of
from .executor import BlockExecutor, PendingBlock, local_executor
from .journal import Journal
from .manifest import Contents
from .plan import Plan

# Enough queued work to outlast one slow block.
_BLOCKS_AHEAD_PER_THREAD = 4
# A cancel must be heard within the second after which the worker is killed.
_POLL_SECONDS = 0.2


def fill_journal(
    journal: Journal, plan: Plan, contents: Contents, scheduler: str | None, progress: Progress
) -> Contents:
    """Append the tiles that the journal lacks, and return `contents` with how that was done."""
    position = journal.position
    with _executor(contents, scheduler, progress) as executor:
        action = f"Resuming after {position:,} tiles" if position else "Encoding"
        progress(0, f"{action} with {contents.encoder.name} on the {executor.runs_on}")
        countdown = Countdown(progress, sum(plan.counts), "tiles", position)
        blocks = blocks_of(plan, contents.encoder, position, executor.block_size)
        for planned, encoded in _results(blocks, executor):
            position += planned
            if encoded and len(encoded.tiles):
                journal.append(position, encoded.tiles, encoded.vectors, encoded.is_approximate)
            countdown.reach(position)
    if not len(journal):
        raise LandSiftError("Every tile is empty; check the nodata value, bands and area.")
    empty = sum(plan.counts) - len(journal)
    progress(0, f"Hashing the tiles: {len(journal):,} with data, {empty:,} empty")
    return replace(contents, approximate=journal.is_approximate)


def _executor(
    contents: Contents, scheduler: str | None, progress: Progress
) -> AbstractContextManager[BlockExecutor]:
    if scheduler:
        from .cluster import cluster_executor

        return cluster_executor(scheduler, contents, progress)
    return local_executor(contents.bulk_encoder(progress))


def _results(
    blocks: Iterator[Block], executor: BlockExecutor
) -> Iterator[tuple[int, Encoded | None]]:
    """Yield each block's size and result; and while waiting, nothing, to allow a cancel."""
    pending: deque[tuple[int, PendingBlock]] = deque()
    while True:
        room = _BLOCKS_AHEAD_PER_THREAD * max(executor.threads(), 1) - len(pending)
        pending += [
            (len(block.tiles), executor.submit(block)) for block in islice(blocks, max(room, 0))
        ]
        if not pending:
            return
        encoded = None
        with suppress(TimeoutError):
            encoded = pending[0][1].result(timeout=_POLL_SECONDS)
        yield pending.popleft()[0] if encoded else 0, encoded
