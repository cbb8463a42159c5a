from pathlib import Path

import numpy as np
import pytest

from wfst_asr.audio.health import examine
from wfst_asr.audio.read import read_audio

RATE = 16000
NOISE = np.random.default_rng(0).normal(size=5 * RATE).astype(np.float32)
DAMAGE = {
    "clipping": lambda x: 0.5 * (6 * x).clip(-1, 1),
    "level": lambda x: x / 100,
    "noise": lambda x: x + 0.05 * NOISE[: len(x)],
    "bandwidth": lambda x: read_audio(
        read_audio(x, 8000, sample_rate=RATE), RATE, sample_rate=8000
    ),
    "cut_start": lambda x: x[np.abs(x).argmax() - 300 :],
    "cut_end": lambda x: x[: np.abs(x).argmax() + 300],
    "silent": lambda x: 0 * x + 0.1,
    "short": lambda x: x[:1000],
}


@pytest.fixture(scope="module")
def speech():
    return read_audio(Path(__file__).parents[2] / "examples" / "timer.flac", RATE)


def test_good_speech_has_no_faults(speech):
    assert examine(speech, RATE).faults == {}


@pytest.mark.parametrize("fault", DAMAGE)
def test_each_kind_of_damage_is_named_and_no_other(speech, fault):
    assert list(examine(DAMAGE[fault](speech), RATE).faults) == [fault]


def test_the_level_is_in_decibels_below_full_scale():
    tone = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE)
    assert examine(tone, RATE).level == pytest.approx(-20, abs=0.1)
