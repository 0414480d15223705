"""A full disk, and what a folder holds before and after."""

import resource
import sys
from contextlib import contextmanager
from unittest import mock

EARLIER = b"an earlier result"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def full_disk(process, room=20):
    """Past `room` bytes of any file, a write fails."""
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        # Python would keep the bytecode that this cuts short, and fail on it in later runs.
        with mock.patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)
