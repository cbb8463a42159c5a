"""Pipes, and a microphone that ALSA makes out of a file."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.api.pipe import transcribe_pipe

EXAMPLES, SAID = Path(__file__).parents[2] / "examples", ["unlock the front door", "stop"]


@pytest.fixture(scope="module")
def home():
    return asr.Recognizer("home")


def commands(rate=16000):
    quiet = np.random.default_rng(0).normal(0, 3e-4, rate)
    door, stop = (asr.read_audio(EXAMPLES / name, rate) for name in ("door.flac", "stop.flac"))
    return np.concatenate([door, quiet, stop, quiet])


def pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


def endless_wav(samples, rate=16000, subtype="PCM_16", size=b"\xff\xff\xff\x7f"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format="WAV")
    at = file.getvalue().index(b"data") + 4
    return file.getvalue()[:at] + size + file.getvalue()[at + 4 :]


@pytest.mark.parametrize("name", ["lights.wav", "door.flac", "story.flac"])
def test_a_piped_file_gives_the_one_result_of_the_file(home, name):
    data = (EXAMPLES / name).read_bytes()

    (result,) = transcribe_pipe(home, io.BytesIO(data), sample_rate=8000)

    assert result.to_dict() == home.transcribe(data).to_dict() | {"audio": "-"}


@pytest.mark.parametrize(
    ("rate", "channels", "subtype", "size"),
    [
        (16000, 1, "PCM_16", bytes(4)),
        (44100, 2, "PCM_24", b"\xff" * 4),
        (48000, 1, "FLOAT", bytes(4)),
    ],
)
def test_a_wav_without_a_length_gives_each_utterance(home, rate, channels, subtype, size):
    data = endless_wav(np.column_stack([commands(rate)] * channels), rate, subtype, size)

    assert [result.text for result in transcribe_pipe(home, io.BytesIO(data))] == SAID


def test_results_come_while_the_pipe_is_open(home):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb", 0) as recorder:
        stop = asr.read_audio(EXAMPLES / "stop.flac", 16000)
        recorder.write(pcm(np.append(stop, np.zeros(8000))))

        assert next(transcribe_pipe(home, pipe, sample_rate=16000)).text == "stop"


@given(st.integers(0, 60), st.binary(max_size=4), st.integers(0, 400))
def test_a_damaged_header_gives_one_result(home, at, damage, length):
    data = endless_wav(np.zeros(200))
    data = (data[:at] + damage + data[at + len(damage) :])[:length]

    (result,) = transcribe_pipe(home, io.BytesIO(data))

    assert result.status in ("error", "no_match")


@pytest.fixture
def with_microphone(tmp_path):
    """Return a function that runs a command whose only microphone plays `commands`."""
    if sys.platform != "linux":
        pytest.skip("the virtual device needs ALSA")
    try:
        pytest.importorskip("sounddevice")
    except OSError:
        pytest.skip("needs PortAudio")
    (voice := tmp_path / "voice.raw").write_bytes(pcm(commands()) + bytes(320_000))
    (config := tmp_path / "asound.conf").write_text(
        f'pcm.virtual {{ type file; slave.pcm.type null; file "/dev/null"; infile "{voice}" }}\n'
        "pcm.absent.type hw\n"  # PortAudio 19.6 fails an assertion if every listed device opens
    )

    def run(*args):
        return subprocess.run(
            [sys.executable, "-m", "wfst_asr", *args], capture_output=True, text=True, timeout=200,
            env=os.environ | {"ALSA_CONFIG_PATH": str(config)},
        )  # fmt: skip

    return run


def test_listen_prints_what_the_microphone_hears(with_microphone):
    assert "virtual" in with_microphone("listen", "--list-devices").stdout
    done = with_microphone("listen", "-g", "home", "--device", "virtual", "--seconds", "7")

    assert (done.returncode, done.stdout.splitlines()) == (0, SAID)


def test_spot_watches_the_microphone(with_microphone):
    done = with_microphone(
        "spot", "-k", "front door", "--device=virtual", "--seconds=7", "--format=json"
    )

    assert json.loads(done.stdout)["text"] == "front door"


def test_an_unknown_microphone_is_answered_with_the_known_ones(with_microphone):
    done = with_microphone("listen", "-g", "home", "--device", "studio")

    assert done.returncode == 2
    assert "(virtual)" in done.stderr
