import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from wfst_asr.api.train_text import train_lm
from wfst_asr.lm.arpa import write_arpa

ROOT = Path(__file__).resolve().parents[2]
SENTENCES = """turn on the kitchen lights
turn off the kitchen light
turn on the bedroom lights
set a timer for twenty five minutes
set the timer for twenty nine minutes
unlock the front door
lock the front door
do not unlock the back door
stop
add bananas and rice to my list
and mister john walked ten meters in nineteen eighty four
"""


@pytest.fixture(scope="session")
def clip():
    """Find a synthetic recording by its stem."""
    files = [*(ROOT / "examples").iterdir(), *(ROOT / "tests" / "speech").iterdir()]
    return {file.stem: file for file in files if file.suffix in (".wav", ".flac")}.__getitem__


@pytest.fixture
def jsgf(tmp_path):
    """Write rules as a grammar file, with the first rule on line 2."""
    numbers = itertools.count()

    def write(rules):
        path = tmp_path / f"case{next(numbers)}.jsgf"
        path.write_text(f"#JSGF V1.0; grammar case;\n{rules}\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def transcribe(cli):
    """Run `transcribe --format json`, expecting this exit status; return the results."""

    def run(*args, status=0, **options):
        done = cli("transcribe", *args, "--format", "json", **options)
        assert done.status == status, done.err
        return list(map(json.loads, done.out.splitlines()))

    return run


@pytest.fixture(scope="session")
def ngrams(tmp_path_factory):
    """ARPA files of the examples' words, by order."""
    folder = tmp_path_factory.mktemp("ngrams")
    (folder / "text.txt").write_text(SENTENCES)
    for order in 1, 3:
        write_arpa(train_lm(folder / "text.txt", order=order), folder / f"{order}.arpa")
    return {order: folder / f"{order}.arpa" for order in (1, 3)}


@pytest.fixture
def launch():
    """Start `wfst-asr ARGS` in a process of its own, after running the Python in `before`."""
    started = []

    def start(*args, before="", env=None, **options):
        script = f"import sys\n{before}\nfrom wfst_asr.cli import main\nmain()"
        process = subprocess.Popen(
            [sys.executable, "-c", script, *map(str, args)], env=os.environ | (env or {}),
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **{"cwd": ROOT} | options,
        )  # fmt: skip
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()
