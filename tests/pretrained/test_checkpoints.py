"""Fetching, checking and doing without the checkpoint."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import wfst_asr as asr
from wfst_asr.pretrained import hub
from wfst_asr.pretrained import whisper as loading

ROOT = Path(__file__).parents[2]
LIGHTS, TEXT = ROOT / "examples/lights.wav", "turn on the kitchen lights"


def run(*arguments, **environment):
    command = [sys.executable, "-m", "wfst_asr", "transcribe", *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=ROOT)


@pytest.fixture
def no_hub(tmp_path):
    """An empty cache, and a hub on this machine that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield {"HF_HUB_CACHE": tmp_path / "hub", "HF_ENDPOINT": address}


@pytest.fixture
def copy(whisper, tmp_path):
    return asr.download(to=tmp_path / "copy")


def test_without_the_checkpoint_it_says_so_once_and_goes_on(no_hub):
    done = run(LIGHTS, LIGHTS, "-g", "home", **no_hub)

    assert (done.returncode, done.stdout) == (0, f"{TEXT}\n" * 2)
    assert done.stderr.count("first pass alone") == 1


def test_fast_asks_the_hub_for_nothing_and_free_text_says_what_it_needs(no_hub):
    fast, free = run(LIGHTS, "-g", "home", "--fast", **no_hub), run(LIGHTS, "--fast", **no_hub)

    assert fast.stdout == f"{TEXT}\n" and "whisper" not in fast.stderr
    assert free.returncode == 2 and "train-lm" in free.stderr


def test_a_downloaded_folder_serves_a_machine_with_no_network_and_no_torch(copy, no_hub, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    paths = os.pathsep.join([str(tmp_path), str(ROOT)])

    done = run(LIGHTS, "--pretrained", copy, **no_hub, PYTHONPATH=paths)

    assert done.stdout.strip(".\n").lower() == TEXT, done.stderr


def flip_a_byte(path):
    with path.open("r+b") as file:
        file.seek(-1000, os.SEEK_END)
        byte = file.read(1)[0]
        file.seek(-1000, os.SEEK_END)
        file.write(bytes([byte ^ 1]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (hub.WEIGHTS, flip_a_byte),
        (hub.WEIGHTS, lambda path: os.truncate(path, 50 << 20)),
        ("tokenizer.json", lambda path: os.truncate(path, 1000)),
        ("config.json", lambda path: path.write_text("[]")),
        ("generation_config.json", Path.unlink),
    ],
)
def test_a_damaged_folder_is_refused(copy, name, damage):
    damage(copy / name)

    with pytest.raises(asr.AsrError, match="copy"):
        asr.Recognizer("home", pretrained=copy)


def test_a_damaged_download_is_fetched_again(whisper, copy, monkeypatch):
    flip_a_byte(copy / hub.WEIGHTS)
    monkeypatch.setattr(
        hub, "folder_of", lambda _, afresh=False: whisper.folder if afresh else copy
    )

    assert loading._from_hub.__wrapped__(hub.DEFAULT_CHECKPOINT).folder == whisper.folder
    shutil.rmtree(copy)


def test_a_name_that_is_no_checkpoint_and_a_model_with_no_head_are_errors():
    with pytest.raises(asr.AsrError, match="no pretrained checkpoint"):
        asr.Recognizer("home", pretrained="./nowhere")
    with pytest.raises(asr.AsrError, match="no head"):
        asr.Recognizer("home", model="en-us-hybrid", pretrained="tiny")
