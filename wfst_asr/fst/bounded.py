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
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from wfst_asr.core.errors import AsrError

Value = TypeVar("Value")

_PATIENCE = 30  # a child may take this many times its CPU allowance on a busy machine
_PR_SET_PDEATHSIG = 1
_WATCH_SECONDS = 0.02
_BOOTSTRAP = (  # it says ! when the job is loaded, and begins when its input ends
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    "from wfst_asr.fst.bounded import _serve;"
    "job, out = pickle.load(sys.stdin.buffer), sys.stdout.buffer;"
    "out.write(b'!'); out.flush(); sys.stdin.buffer.read(); _serve(out, *job)"
)


class LimitError(AsrError):
    """Work was stopped for needing more time, memory or states than it was allowed."""


def run_bounded(function: Callable[..., Value], *args: Any, seconds: float, memory: int) -> Value:
    """Return `function(*args)`, computed in a child process that Ctrl-C ends at once.

    The child may use `seconds` of CPU time, rounded up, and `memory` more bytes than it starts
    with; past either, LimitError is raised. Other exceptions are passed on. Linux holds the child
    to its limits; elsewhere this process watches it.
    The function must be importable, and its arguments and result picklable.
    """
    job = (os.getpid(), function, args, seconds, memory)
    # Forking takes milliseconds, but would copy any lock that another thread is holding.
    alone = _can_confine() and hasattr(os, "fork") and threading.active_count() == 1
    status, reply = (_in_fork if alone else _in_new_interpreter)(job, 30 + _PATIENCE * seconds)
    if status == 0:
        succeeded, outcome = pickle.loads(reply)
        if succeeded:
            return outcome
        if not isinstance(outcome, MemoryError):
            raise outcome
    raise LimitError(f"it needs more than {math.ceil(seconds)} s or {memory >> 20} MB")


def _can_confine() -> bool:
    return sys.platform == "linux" and find_spec("resource") is not None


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
    request = pickle.dumps(sys.path) + pickle.dumps(job)
    ended, reply = threading.Event(), bytearray()
    used = (lambda _: (0.0, 0)) if _can_confine() else _meter()
    before: list[tuple[float, int]] = []
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )

    def converse(requests: IO[bytes], replies: IO[bytes]) -> None:
        with suppress(OSError), replies:  # the child may die at any time
            with requests:
                requests.write(request)
                requests.flush()
                replies.read(1)
                before.append(used(child.pid))
            reply.extend(replies.read())
        child.wait()
        ended.set()

    try:
        threading.Thread(target=converse, args=(child.stdin, child.stdout), daemon=True).start()
        deadline, (seconds, memory) = time.monotonic() + timeout, job[-2:]
        while not ended.wait(_WATCH_SECONDS):
            for cpu, size in before:
                now = used(child.pid)
                if now[0] - cpu > math.ceil(seconds) or now[1] - size > memory:
                    return 1, b""
            if time.monotonic() > deadline:
                return 1, b""
        return child.returncode, reply
    finally:
        child.kill()
        child.wait()


def _meter() -> Callable[[int], tuple[float, int]]:
    """Return a function that gives a process's CPU seconds and resident bytes."""
    import psutil

    def used(pid: int) -> tuple[float, int]:
        with suppress(psutil.Error):  # it has just ended
            process = psutil.Process(pid)
            # In a virtual environment on Windows, the interpreter is a launcher's child.
            family = [process, *(process.children() if sys.platform == "win32" else ())]
            cpu = sum(sum(each.cpu_times()[:2]) for each in family)
            return cpu, sum(each.memory_info().rss for each in family)
        return 0.0, 0

    return used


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
    if not _can_confine():
        return
    import resource

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: math.ceil(seconds + time.process_time() - 0.1) or 1,
        resource.RLIMIT_AS: pages * resource.getpagesize() + memory,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # the user's own hard limit is lower still
            resource.setrlimit(kind, (limit, limit))
