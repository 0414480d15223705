"""Run blocks of work on local threads or on a cluster, and take their results in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, TypeVar

_B = TypeVar("_B")
_R_co = TypeVar("_R_co", covariant=True)

# Enough queued work to outlast one slow block.
_BLOCKS_AHEAD_PER_THREAD = 4
# A cancel must be heard within the second after which the worker is killed.
_POLL_SECONDS = 0.2


class PendingBlock(Protocol[_R_co]):
    def result(self, timeout: float) -> _R_co:
        """Raise TimeoutError if the block takes longer."""


@dataclass(frozen=True)
class BlockExecutor(Generic[_B, _R_co]):
    """Computes submitted blocks of `block_size` items. `runs_on` describes it for the log.

    `threads()` counts the threads available now, which changes on a cluster.
    """

    runs_on: str
    block_size: int
    submit: Callable[[_B], PendingBlock[_R_co]]
    threads: Callable[[], int]

    def results(self, blocks: Iterator[_B]) -> Iterator[tuple[_B, _R_co] | None]:
        """Yield each block with its result; and while waiting None, to allow a cancel."""
        pending: deque[tuple[_B, PendingBlock[_R_co]]] = deque()
        while True:
            room = _BLOCKS_AHEAD_PER_THREAD * max(self.threads(), 1) - len(pending)
            pending += [(block, self.submit(block)) for block in islice(blocks, max(room, 0))]
            if not pending:
                return
            try:
                result = pending[0][1].result(timeout=_POLL_SECONDS)
            except TimeoutError:
                yield None
            else:
                yield pending.popleft()[0], result
