"""Stream a plan's blocks through a crew and into the journal, in order and in bounded memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import islice

from ...errors import LandSiftError
from ...progress import Countdown, Progress
from .blocks import Block, Encoded, blocks_of
from .crew import Crew, Promise, local_crew
from .journal import Journal
from .manifest import Contents
from .plan import Plan

# Enough queued work to outlast one slow block.
_BLOCKS_AHEAD_PER_THREAD = 4
_POLL_SECONDS = 0.2


def fill_journal(
    journal: Journal, plan: Plan, contents: Contents, scheduler: str | None, progress: Progress
) -> Contents:
    """Append the tiles that the journal lacks, and return `contents` with how that was done."""
    position = journal.position
    with _crew(contents, scheduler, progress) as crew:
        action = f"Resuming after {position:,} tiles" if position else "Encoding"
        progress(0, f"{action} with {contents.encoder.name} on the {crew.runs_on}")
        countdown = Countdown(progress, sum(plan.counts), "tiles", position)
        blocks = blocks_of(plan, contents.encoder, position, crew.block_size)
        for planned, encoded in _results(blocks, crew):
            position += planned
            if encoded and len(encoded.tiles):
                journal.append(position, encoded.tiles, encoded.vectors, encoded.is_approximate)
            countdown.reach(position)
    if not len(journal):
        raise LandSiftError("Every tile is empty; check the nodata value, bands and area.")
    empty = sum(plan.counts) - len(journal)
    progress(0, f"Hashing the tiles: {len(journal):,} with data, {empty:,} empty")
    return replace(contents, approximate=journal.is_approximate)


def _crew(
    contents: Contents, scheduler: str | None, progress: Progress
) -> AbstractContextManager[Crew]:
    if scheduler:
        from .cluster import cluster_crew

        return cluster_crew(scheduler, contents, progress)
    return local_crew(contents.bulk_encoder(progress))


def _results(blocks: Iterator[Block], crew: Crew) -> Iterator[tuple[int, Encoded | None]]:
    """Yield each block's size and result; and while waiting, nothing, to allow a cancel."""
    pending: deque[tuple[int, Promise]] = deque()
    while True:
        room = _BLOCKS_AHEAD_PER_THREAD * max(crew.threads(), 1) - len(pending)
        pending += [
            (len(block.tiles), crew.submit(block)) for block in islice(blocks, max(room, 0))
        ]
        if not pending:
            return
        encoded = None
        with suppress(TimeoutError):
            encoded = pending[0][1].result(timeout=_POLL_SECONDS)
        yield pending.popleft()[0] if encoded else 0, encoded
