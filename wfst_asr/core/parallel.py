"""Sharing out the cores: threads over recordings, and none inside a matrix product."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from wfst_asr.core.errors import AsrError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Value = TypeVar("Value")
_lock = threading.Lock()
_limiters: list[Any] = []


def count_jobs(jobs: int | None) -> int:
    """Return `jobs`, or for None the number of cores that this process may use."""
    if jobs is not None and jobs < 1:
        raise AsrError(f"{jobs} is not a number of jobs", "give 1 or more")
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return jobs or usable or 1


def in_order(
    work: Callable[[Item], Value], items: Iterable[Item], jobs: int | None
) -> Iterator[Value]:
    """Yield `work(item)` for each item, computed by threads that run only a little ahead."""
    if (jobs := count_jobs(jobs)) == 1:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from in_pool(pool, work, items, jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_pool(
    pool: "Executor", work: Callable[[Item], Value], items: Iterable[Item], jobs: int
) -> Iterator[Value]:
    """Yield `work(item)` for each item, keeping `jobs` workers only a little ahead."""
    running: deque[Future[Value]] = deque()
    for item in items:
        running.append(pool.submit(work, item))
        if len(running) > 2 * jobs:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread while any thread is in this block.

    The products here are too small to gain from more, and idle BLAS threads spin.
    """
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        yield
        return
    with _lock:
        _limiters.append(None if _limiters else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if (outermost := _limiters.pop()) is not None:
                outermost.restore_original_limits()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
