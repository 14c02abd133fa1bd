"""The threads that share the work of one large call."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def _as_numpy_has() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) or cores, cores) if asked.isdecimal() else cores


_ALL = _count = _as_numpy_has()


def share_cores(processes: int) -> None:
    """Leave room for other processes, this many in all. It holds for matrix products too."""
    from threadpoolctl import threadpool_limits

    global _count
    if _count != (share := max(_ALL // processes, 1)):
        _count = share
        threadpool_limits(share, "blas")


def each(work: Callable[[Item], None], items: Sequence[Item]) -> None:
    """Do the work for all items, in any order. The caller takes part, so it never waits for a free thread."""
    pending, settings = iter(items), np.geterr()

    def drain() -> None:
        try:
            with np.errstate(**settings):
                for item in pending:
                    work(item)
        finally:
            deque(pending, maxlen=0)  # after an error, the other threads stop too

    helpers = []
    with suppress(RuntimeError):  # a pool takes no work once the main thread has ended
        for _ in range(min(_count, len(items)) - 1):
            helpers.append(_pool().submit(copy_context().run, drain))
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(_ALL - 1, 1), "opvm")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a fork has none of the threads
