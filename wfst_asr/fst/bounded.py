"""Running work in a child process, since OpenFst can neither be interrupted nor told to stop."""

import ctypes
import faulthandler
import math
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from wfst_asr.core.errors import AsrError

Value = TypeVar("Value")

_PATIENCE = 30  # a child may take this many times its CPU allowance on a busy machine
_PR_SET_PDEATHSIG = 1
_BOOTSTRAP = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    "from wfst_asr.fst.bounded import _serve;"
    "_serve(sys.stdout.buffer, *pickle.load(sys.stdin.buffer))"
)


class LimitError(AsrError):
    """Work was stopped for needing more time, memory or states than it was allowed."""


def run_bounded(function: Callable[..., Value], *args: Any, seconds: float, memory: int) -> Value:
    """Return `function(*args)`, computed in a child process that Ctrl-C ends at once.

    The child may use `seconds` of CPU time, rounded up, and on Linux `memory` more bytes than it
    starts with; past either, LimitError is raised. Other exceptions are passed on.
    The function must be importable, and its arguments and result picklable.
    """
    job = (os.getpid(), function, args, seconds, memory)
    # Forking takes milliseconds, but would copy any lock that another thread is holding.
    alone = sys.platform == "linux" and threading.active_count() == 1
    status, reply = (_in_fork if alone else _in_new_interpreter)(job, 30 + _PATIENCE * seconds)
    if status == 0:
        succeeded, outcome = pickle.loads(reply)
        if succeeded:
            return outcome
        if not isinstance(outcome, MemoryError):
            raise outcome
    raise LimitError(f"it needs more than {math.ceil(seconds)} s or {memory >> 20} MB")


def _in_fork(job: tuple[Any, ...], timeout: float) -> tuple[int, bytes | bytearray]:
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb", buffering=0) as replies:
        with os.fdopen(writer, "wb") as out:
            if (child := os.fork()) == 0:
                _serve(out, *job)
        reply, deadline, ended = bytearray(), time.monotonic() + timeout, False
        try:
            poll = select.poll()
            poll.register(replies)
            while not ended and poll.poll(1000 * max(0.0, deadline - time.monotonic())):
                block = replies.read(1 << 20)
                reply += block
                ended = not block
        finally:
            if not ended:
                os.kill(child, signal.SIGKILL)
            _, status = os.waitpid(child, 0)
    return status, reply


def _in_new_interpreter(job: tuple[Any, ...], timeout: float) -> tuple[int, bytes | bytearray]:
    try:
        child = subprocess.run(  # which kills the child on a timeout or Ctrl-C
            [sys.executable, "-P", "-c", _BOOTSTRAP],
            input=pickle.dumps(sys.path) + pickle.dumps(job),
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return 1, b""
    return child.returncode, child.stdout


def _serve(
    out: IO[bytes],
    parent: int,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    seconds: float,
    memory: int,
) -> NoReturn:
    """Be the child: write (succeeded, result or exception), and exit without any clean-up."""
    status = 1
    try:
        try:
            _confine(parent, seconds, memory)
            reply = True, function(*args)
        except Exception as error:
            reply = False, error
        pickle.dump(reply, out, pickle.HIGHEST_PROTOCOL)
        out.flush()
        status = 0
    finally:
        os._exit(status)


def _confine(parent: int, seconds: float, memory: int) -> None:
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # C++ announces running out of memory
    if sys.platform == "win32":
        return
    import resource

    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: math.ceil(seconds + time.process_time() - 0.1) or 1,
    }
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        limits[resource.RLIMIT_AS] = pages * resource.getpagesize() + memory
    for kind, limit in limits.items():
        with suppress(ValueError):  # the user's own hard limit is lower still
            resource.setrlimit(kind, (limit, limit))
