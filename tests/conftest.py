import io
import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from wfst_asr.cli import main

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that a test can need, so a skip there would hide a fault."""
    report = yield
    if report.skipped and os.environ.get("WFST_ASR_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"CI may not skip: {report.longrepr}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and public test files beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep compiled graphs out of the user's cache."""
    os.environ["WFST_ASR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `wfst-asr ARGS` in this process; return its `status`, `out` and `err`."""

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["wfst-asr", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        log = logging.getLogger("wfst_asr")
        capsys.readouterr()
        try:
            with pytest.raises(SystemExit) as stop:
                main()
        finally:
            log.handlers.clear()
            log.setLevel(logging.NOTSET)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def whisper():
    """The second pass's checkpoint, for tests that the first pass alone cannot pass."""
    from wfst_asr.core.errors import AsrError
    from wfst_asr.pretrained.whisper import load_whisper

    try:
        return load_whisper()
    except AsrError as error:
        pytest.skip(f"needs the checkpoint: {error}")
