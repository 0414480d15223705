"""How many processor cores a job may use."""

import os

from ..options.setup import THREADS_VARIABLE


def core_count() -> int:
    if (chosen := os.getenv(THREADS_VARIABLE, "")).isdecimal() and int(chosen):
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
