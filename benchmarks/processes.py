"""Measuring CPU time and peak memory: of a whole process on one core, or of a call."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# Without stored bytecode, each process would spend seconds compiling numba's and numpy's source.
_AS_INSTALLED = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}

# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float  # of CPU time, start-up included
    megabytes: float  # at the peak
    out: str
    err: str


def run_program(*arguments: object, environment: Mapping[str, str] | None = None) -> Usage:
    """Run a program from the checkout's root; it must succeed."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, arguments)],
            cwd=ROOT, env={**os.environ, **_AS_INSTALLED, **(environment or {})},
            capture_output=True, text=True,
        )  # fmt: skip
        if done.returncode:
            raise RuntimeError(f"{arguments[:6]} failed:\n{done.stderr[-2000:]}")
        seconds, megabytes = map(float, report.read().split())
    return Usage(seconds, megabytes, done.stdout, done.stderr)


def run_python(*arguments: object, environment: Mapping[str, str] | None = None) -> Usage:
    """Run this interpreter with these arguments."""
    return run_program(sys.executable, *arguments, environment=environment)


def run_command(*arguments: object, environment: Mapping[str, str] | None = None) -> Usage:
    """Run `wfst-asr` with these arguments."""
    return run_python("-m", "wfst_asr", *arguments, environment=environment)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return a call's value and its CPU seconds, with those of any processes that it waits for."""

    def so_far() -> float:
        both = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        return sum(sum(resource.getrusage(who)[:2]) for who in both)

    began = so_far()
    return work(*arguments), so_far() - began


def own_peak() -> float:
    """Return the most megabytes that this process has held. getrusage would count its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def apart(job: Callable[..., Any], *arguments: Any) -> Any:
    """Return the value of a call made in a new process, so that `own_peak` is that call's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()
