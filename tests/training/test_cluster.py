import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import wfst_asr as asr
from wfst_asr.training import alignment, cluster, prepare
from wfst_asr.training.trainer import Trainer

distributed = pytest.importorskip("distributed")
LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def dask(tmp_path):
    """The address of a scheduler on loopback, and the processes of its two workers."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOCAL]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        options = "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
        workers = [start("worker", address, *options) for _ in range(2)]
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_losing_a_worker_midway_changes_nothing(six, dask, tmp_path, monkeypatch):
    address, workers = dask
    monkeypatch.setattr(prepare, "_SHARD_SECONDS", (3, 3))
    recipe = [six.first, {"stage": "triphones", "passes": 2}]
    six.train(recipe, output=tmp_path / "here.model")
    run = Trainer.run

    def run_and_kill(trainer, work, calls):
        for result in run(trainer, work, calls):
            if work is alignment._align:  # while other shards are still being aligned
                workers[0].kill()
            yield result

    monkeypatch.setattr(Trainer, "run", run_and_kill)
    six.train(recipe, output=tmp_path / "there.model", scheduler=address)

    assert (workers[0].poll() is None, workers[1].poll() is None) == (False, True)
    assert (tmp_path / "there.model").read_bytes() == (tmp_path / "here.model").read_bytes()


def test_a_scheduler_that_is_not_there_is_an_error(six, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswered, pytest.raises(asr.AsrError, match="cannot reach"):
        unanswered.bind(("127.0.0.1", 0))
        six.train(scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")
