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
    """Past `room` bytes of any file, a write fails.

    Python before 3.12.8 keeps the bytecode that this cuts short, and fails on it in every later run
    (CPython issue 126606). So none is written here, and a worker needs `workers_without_bytecode`.
    """
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)
