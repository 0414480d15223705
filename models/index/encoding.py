"""Stream a plan's blocks through an executor and into the journal, in order."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace

from ...errors import LandSiftError
from ...progress import Countdown, Progress
from .blocks import blocks_of
from .executor import TileExecutor, local_executor
from .journal import Journal
from .manifest import Contents
from .plan import Plan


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
        for finished in executor.results(blocks):
            if finished:
                block, encoded = finished
                position += len(block.tiles)
                if len(encoded.tiles):
                    journal.append(position, encoded.tiles, encoded.vectors, encoded.is_approximate)
            countdown.reach(position)
    if not len(journal):
        raise LandSiftError("Every tile is empty; check the nodata value, bands and area.")
    empty = sum(plan.counts) - len(journal)
    progress(0, f"Hashing the tiles: {len(journal):,} with data, {empty:,} empty")
    return replace(contents, approximate=journal.is_approximate)


def _executor(
    contents: Contents, scheduler: str | None, progress: Progress
) -> AbstractContextManager[TileExecutor]:
    if scheduler:
        from .cluster import tile_executor

        return tile_executor(scheduler, contents, progress)
    return local_executor(contents.bulk_encoder(progress))
