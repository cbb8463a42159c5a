"""Timing a whole process on one core."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent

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


def run_python(*arguments: object, environment: Mapping[str, str] | None = None) -> Usage:
    """Run this interpreter with these arguments, from the checkout's root; it must succeed."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report.name, sys.executable, *map(str, arguments)],
            cwd=ROOT, env=os.environ | {"OPENBLAS_NUM_THREADS": "1", **(environment or {})},
            capture_output=True, text=True,
        )  # fmt: skip
        if done.returncode:
            raise RuntimeError(f"{arguments[:6]} failed:\n{done.stderr[-2000:]}")
        seconds, megabytes = map(float, report.read().split())
    return Usage(seconds, megabytes, done.stdout)


def run_command(*arguments: object, environment: Mapping[str, str] | None = None) -> Usage:
    """Run `wfst-asr` with these arguments."""
    return run_python("-m", "wfst_asr", *arguments, environment=environment)
