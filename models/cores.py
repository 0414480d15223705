"""How many processor cores a job may use, and threads that keep to one each."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from threadpoolctl import ThreadpoolController

from ..options.setup import THREADS_VARIABLE


def core_count() -> int:
    if (chosen := os.getenv(THREADS_VARIABLE, "")).isdecimal() and int(chosen):
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def single_threaded_pool(
    threads: int, libraries: ThreadpoolController | None = None
) -> ThreadPoolExecutor:
    """Return threads whose libraries start none of their own. OpenMP's limit is per thread."""
    limit = partial((libraries or ThreadpoolController()).limit, limits=1)
    return ThreadPoolExecutor(threads, initializer=limit)
