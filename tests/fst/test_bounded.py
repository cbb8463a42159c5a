import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import read_text
from wfst_asr.fst import bounded
from wfst_asr.fst.bounded import LimitError, run_bounded

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits and /proc are Linux's")
NO_RESOURCE = "sys.modules['resource'] = None"
LIMITS = {"seconds": 1, "memory": 64 << 20}


@pytest.fixture(params=["alone", "among threads"])
def run(request):
    if request.param == "alone":
        yield lambda *job: run_bounded(*job, **LIMITS)
    else:
        with ThreadPoolExecutor(1) as pool:
            yield lambda *job: pool.submit(run_bounded, *job, **LIMITS).result()


def test_results_and_errors_come_back_from_another_process(run, tmp_path):
    assert run(os.getppid) == os.getpid()
    assert run(bytes, 3 << 20) == bytes(3 << 20)
    with pytest.raises(SourceError, match="absent"):
        run(read_text, tmp_path / "absent")


def test_too_much_memory_or_a_crash_is_refused(run):
    for job in (bytearray, 1 << 30), (os.abort,):
        with pytest.raises(LimitError, match="64 MB"):
            run(*job)


def test_native_code_that_never_ends_is_stopped():
    with pytest.raises(LimitError, match="1 s"):
        run_bounded(sum, range(10**15), **LIMITS)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        ("sum(range(10**15))", "1 s"),
        ("import time; a = b'a' * (200 << 20); time.sleep(20)", "64 MB"),
    ],
)
def test_where_the_system_sets_no_limits_the_parent_watches(work, message, monkeypatch):
    pytest.importorskip("psutil")  # which itself needs `resource` on Linux
    monkeypatch.setattr(bounded, "_BOOTSTRAP", f"import sys; {NO_RESOURCE}; {bounded._BOOTSTRAP}")
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.delattr(os, "fork", raising=False)

    assert run_bounded(bytes, 3 << 20, **LIMITS) == bytes(3 << 20)
    with pytest.raises(LimitError, match=message):
        run_bounded(exec, work, {}, **LIMITS)


WAITER = """
import os, threading, time
from wfst_asr.fst.bounded import run_bounded
if {threads}:
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
work = "import os, time; os.write({fd}, b'%d' % os.getpid()); time.sleep(60)"
run_bounded(exec, work, {{}}, seconds=60, memory=1 << 30)
"""


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return "zombie" in read_text(f"/proc/{pid}/status")
    except SourceError:
        return True


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_the_child_ends_with_its_parent(stop, threads, tmp_path):
    note = tmp_path / "pid"
    note.touch()
    script = WAITER.format(threads=threads, fd=f"os.open({str(note)!r}, os.O_WRONLY)")
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + script
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        wait_for(note.read_text)
        parent.send_signal(signal.Signals[stop])
        assert parent.wait(30) != 0
    wait_for(lambda: has_ended(note.read_text()))
