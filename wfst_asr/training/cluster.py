"""Running the trainer's tasks on Dask workers that share its work folder."""

import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from wfst_asr.core.errors import AsrError, require_extra
from wfst_asr.core.parallel import serial_blas
from wfst_asr.training.trainer import Runner

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 120  # with no worker at all
_log = logging.getLogger(__name__)


@contextmanager
def cluster(address: str, folder: Path) -> Iterator[Runner]:
    """Connect to a scheduler. It gives a lost worker's tasks to the others, which is harmless."""
    distributed = require_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        problem = f"cannot reach a Dask scheduler at {address}: {error}"
        raise AsrError(
            problem, "start `dask scheduler`, and give the address that it prints"
        ) from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        _log.info("Working on %d Dask workers", len(client.nthreads()))
        yield partial(_run, client, folder)


def _run(client: Any, folder: Path, tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        running: deque[Any] = deque()
        ahead = 2 * max(sum(client.nthreads().values()), 1)  # bounds the results held in memory
        for task in tasks:
            running.append(client.submit(partial(_perform, folder, task), pure=False))
            if len(running) > ahead:
                yield _result(client, running.popleft())
        while running:
            yield _result(client, running.popleft())
    except (CancelledError, CommClosedError, KilledWorker) as error:
        remedy = "see the logs of Dask, then run the same command to resume"
        raise AsrError(f"the cluster failed: {error}", remedy) from error


def _result(client: Any, future: Any) -> Any:
    attended = time.monotonic()
    while time.monotonic() - attended < _PATIENCE_SECONDS:
        try:
            return future.result(timeout=5)
        except TimeoutError:
            if client.nthreads():
                attended = time.monotonic()
    raise AsrError(
        "the scheduler has no workers", "start `dask worker ADDRESS`, and run this again"
    )


def _perform(folder: Path, task: Callable[[], Any]) -> Any:
    if not folder.is_dir():
        remedy = "give --work a folder that every machine has under the same path"
        raise AsrError(f"a worker cannot see {folder}", remedy)
    with serial_blas():
        return task()
