"""What is not a command gives `no_match`, and what is one survives noise before it."""

import json
from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr

ROOT = Path(__file__).resolve().parents[2]
RATE = 16000


@pytest.fixture(scope="module", params=["en-us", "en-us-hybrid"])
def model(request):
    return asr.load_model(request.param)


@pytest.fixture(scope="module")
def door(model):
    return asr.Recognizer(asr.grammar_from_phrases(["unlock the front door"]), model=model)


def said(name):
    return asr.read_audio(ROOT / f"{name}.flac", RATE)


def music():
    """A tune of plucked notes with overtones."""
    time = np.arange(RATE // 4) / RATE
    notes = [
        np.exp(-6 * time)
        * sum(np.sin(2 * np.pi * k * 220 * 2 ** (step / 12) * time) / k for k in range(1, 9))
        for step in (0, 4, 7, 12, 7, 9, 5, 2, 0, -5, 0, 4)
    ]
    return 0.2 * np.concatenate(notes)


def burst(decay, seed):
    """Half a second of shaped noise: a cough if it dies quickly, a breath if not."""
    noise = np.convolve(
        np.random.default_rng(seed).standard_normal(RATE // 2), np.hanning(7), "same"
    )
    time = np.linspace(0, 1, len(noise))
    return noise * (np.exp(-decay * time) * 0.15 if decay else np.sin(np.pi * time) * 0.01)


def test_the_command_itself_matches(door):
    result = door.transcribe(said("examples/door"), RATE)
    assert (result.status, result.text) == ("match", "unlock the front door")
    assert result.confidence > 0.8


@pytest.mark.parametrize(
    "make",
    [lambda: said("examples/story"), music, lambda: np.zeros(3 * RATE), lambda: np.zeros(0),
     lambda: said("examples/not-door")],
    ids=["other speech", "music", "digital silence", "no audio", "do not unlock"],
)  # fmt: skip
def test_anything_else_does_not(door, make):
    result = door.transcribe(make(), RATE)
    assert (result.status, result.text, result.slots, result.words) == ("no_match", "", {}, [])
    assert result.reason
    assert result.nearest is not None


def test_sentences_from_novels_do_not(door, shared):
    sentences = asr.read_corpus(shared / "data/librispeech/dev-clean-2")[::60]
    assert {door.transcribe(sentence.audio).status for sentence in sentences} == {"no_match"}


def test_two_phrases_are_never_mixed_or_cut(model):
    greeting = asr.Recognizer(asr.grammar_from_phrases(["how are you", "i am fine"]), model=model)
    clips = "how-are-you", "i-am-fine", "how-fine"
    texts = [greeting.transcribe(said(f"tests/speech/{clip}"), RATE).text for clip in clips]
    assert texts == ["how are you", "i am fine", ""]


def test_a_near_miss_is_rejected_and_named(model):
    back = asr.Recognizer(asr.grammar_from_phrases(["unlock the garage door"]), model=model)
    result = back.transcribe(said("examples/door"), RATE)
    assert (result.status, result.nearest) == ("no_match", "unlock the garage door")
    assert back.with_options(reject=False).transcribe(said("examples/door"), RATE).status == "match"


@pytest.mark.parametrize("decay", [0, 8], ids=["breath", "cough"])
def test_a_noise_before_the_command_does_not_hide_it(door, decay):
    samples = np.concatenate([burst(decay, 0), said("examples/door")])
    assert door.transcribe(samples, RATE).text == "unlock the front door"


def test_a_doubtful_slot_has_a_runner_up(model):
    grammar = asr.grammar_from_text("public <level> = (fifteen | fifty) {level};")
    recognizer = asr.Recognizer(grammar, model=model, reject=False, lattice_beam=30)
    result = recognizer.transcribe(said("tests/speech/fifteen"), RATE)
    detail = result.slot_details["level"]
    assert (result.slots["level"], detail.runner_up) == ("fifteen", "fifty")
    assert detail.runner_up_confidence < detail.confidence <= 1 - detail.runner_up_confidence + 1e-3


def test_real_coffee_orders_fill_their_slots(model, shared):
    folder = shared / "data/coffee-orders"
    orders = list(json.loads((folder / "slots.json").read_text()).items())[::8]
    coffee = asr.Recognizer(folder / "coffee.jsgf", model=model)
    right = [
        slots.items() <= coffee.transcribe(folder / name).slots.items() for name, slots in orders
    ]
    assert np.mean(right) >= 0.9  # of 39; the benchmark measures all 310
