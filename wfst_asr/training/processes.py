"""Running the trainer's tasks in worker processes on this machine.

Threads would do for the kernels, but two fifths of a task is Python that holds the interpreter.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from operator import call
from typing import Any

from wfst_asr.core.errors import AsrError
from wfst_asr.core.parallel import in_pool
from wfst_asr.training.trainer import Runner

FEWEST_UTTERANCES = 100
"""Below this, each worker's start costs more than it gains."""


def can_fork() -> bool:
    """Tell whether forking is safe. If not, use threads: spawning would rerun the user's script."""
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return sys.platform == "linux" and hasattr(os, "fork") and alone


@contextmanager
def processes(jobs: int) -> Iterator[Runner]:
    """Fork the workers now. They end with this block, or with this process however it ends."""
    context, others = multiprocessing.get_context("fork"), set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _serve_parent) as pool:
        pool.submit(int).result()
        workers = set(multiprocessing.active_children()) - others

        def run(tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
            try:
                yield from in_pool(pool, call, tasks, jobs)
            except BrokenExecutor:
                remedy = "it may have run out of memory; run this again with fewer --jobs to resume"
                raise AsrError("a worker process died", remedy) from None

        try:
            yield run
        except BaseException:
            for worker in workers:  # or Ctrl-C would wait for their tasks
                worker.kill()
            raise


def _serve_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
