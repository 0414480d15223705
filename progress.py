"""The one callback through which a job reports and is cancelled."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

_T = TypeVar("_T")
# A shorter stage needs no estimate, and an earlier one would mostly measure its start-up.
_FIRST_NOTE_SECONDS = 2.0
# The next note comes after this fraction, 1 / n, of the time left, so notes thin out in long jobs.
_NOTES_PER_REMAINDER = 20
# Notes come no faster than can be read, and often enough to show that a job is alive.
_MIN_NOTE_SECONDS, _MAX_NOTE_SECONDS = 5, 300


class Progress(Protocol):
    def __call__(self, fraction: float, note: str = "") -> None:
        """Take the finished fraction of the current stage; raise `Cancelled` to stop the job."""


def silent(fraction: float, note: str = "") -> None:
    """Report nothing and never cancel."""


class Countdown:
    """Reports a long stage with the time left, in few enough notes for a log to stay readable."""

    def __init__(self, progress: Progress, total: int, unit: str, start: int = 0) -> None:
        self._progress, self._total, self._unit, self._start = progress, total, unit, start
        self._began = time.monotonic()
        self._next_note = _FIRST_NOTE_SECONDS

    def reach(self, done: int) -> None:
        elapsed, note = time.monotonic() - self._began, ""
        if elapsed >= self._next_note and self._start < done < self._total:
            left = elapsed / (done - self._start) * (self._total - done)
            note = f"{done:,} of {self._total:,} {self._unit}, about {_duration(left)} left"
            pause = max(_MIN_NOTE_SECONDS, left / _NOTES_PER_REMAINDER)
            self._next_note = elapsed + min(pause, _MAX_NOTE_SECONDS)
        self._progress(done / self._total, note)


def counted(items: Iterable[_T], total: int, unit: str, progress: Progress) -> Iterator[_T]:
    """Yield the `total` items, and report progress and the time left in terms of `unit`."""
    countdown = Countdown(progress, total, unit)
    for done, item in enumerate(items):
        countdown.reach(done)
        yield item


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
