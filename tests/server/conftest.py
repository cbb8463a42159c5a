from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def home():
    return asr.Recognizer("home")


@pytest.fixture(scope="session")
def start(home):
    """Return a function that makes a server on two free loopback ports."""
    for module in "starlette", "uvicorn", "websockets", "wyoming", "python_multipart":
        pytest.importorskip(module)
    from wfst_asr.server.serve import Server

    return lambda recognizer=home, **options: Server(
        recognizer, **{"http": 0, "wyoming": 0} | options
    )


@pytest.fixture(scope="session")
def server(start):
    with start() as running:
        yield running


@pytest.fixture(scope="session")
def pcm():
    """Return a function from an example's name to its 16-bit samples."""

    def read(name, rate=16000, then=0.0):
        samples = asr.read_audio(EXAMPLES / name, rate)
        quiet = np.random.default_rng(0).normal(0, 3e-4, int(then * rate))
        return (np.append(samples, quiet) * 32767).astype("<i2").tobytes()

    return read
