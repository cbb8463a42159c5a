"""Words that were not said are never acted on, and those that were survive their surroundings."""

import json
import re

import numpy as np
import pytest
import soundfile

import wfst_asr as asr
from benchmarks.command_sets import by_telephone
from benchmarks.tasks import in_kitchen

RATE = 16000
pytestmark = pytest.mark.usefixtures("whisper")


def phrases(*texts, **options):
    return asr.Recognizer(asr.grammar_from_phrases(texts), **options)


def finals(recognizer, samples, **options):
    results = recognizer.stream(**options).results([samples])
    return [result for result in results if result.status != "partial"]


def hiss(seconds, level=3e-4):
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE)).astype(np.float32)


@pytest.fixture(scope="module")
def said(clip):
    return lambda name: asr.read_audio(clip(name), RATE)


@pytest.fixture(scope="module")
def coffee(shared):
    folder = shared / "data/coffee-orders"
    orders = list(json.loads((folder / "slots.json").read_text()).items())[1:40:4]
    clips = [(asr.read_audio(folder / name, RATE), slots) for name, slots in orders]
    return asr.Recognizer(folder / "coffee.jsgf"), clips


@pytest.fixture(scope="module")
def an4(shared):
    return asr.read_corpus(shared / "data/an4/etc/an4_test.fileids")


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(
    ("name", "other"), [("lights", "turn off the kitchen lights"), ("door", "lock the front door")]
)
def test_the_opposite_of_what_was_said_is_no_match(said, name, other, fast):
    result = phrases(other, fast=fast).transcribe(said(name), RATE)

    assert (result.status, result.nearest) == ("no_match", other)


def test_a_no_match_says_what_was_heard(said):
    result = asr.Recognizer("home").transcribe(said("not-door"), RATE)

    assert result.heard.lower().strip(".") == "do not unlock the front door"
    assert asr.Recognizer("home").transcribe(hiss(2), RATE).heard == ""


@pytest.mark.parametrize("name", ["turn-off-the-fridge", "who-turned-on-the-heater"])
def test_an_unlisted_device_and_a_question_lead_to_no_action(said, name):
    devices = "public <a> = turn (on | off) {state} the (heater | fan | lights | fryer) {device};"

    assert asr.Recognizer(asr.grammar_from_text(devices)).transcribe(said(name), RATE).text == ""


def test_seven_digits_are_not_eight(an4):
    digit = "(ZERO|OH|ONE|TWO|THREE|FOUR|FIVE|SIX|SEVEN|EIGHT|NINE)"
    numbers = [u.audio for u in an4 if re.fullmatch(f"{digit}( {digit}){{6}}", u.text)]
    seven, eight = (asr.grammar_from_text(f"public <a> = <digits:{n}>;") for n in (7, 8))

    def matches(grammar):
        return [
            r.status == "match" for r in asr.Recognizer(grammar).transcribe_all(numbers, jobs=1)
        ]

    assert len(numbers) > 4 and all(matches(seven)) and not any(matches(eight))


def test_a_spelled_name_gains_no_letters(an4):
    (cindy,) = (u for u in an4 if u.text == "C I N D Y")
    letters = asr.Recognizer(asr.grammar_from_text("public <a> = <letters> {name};"))

    samples = by_telephone(asr.read_audio(cindy.audio, RATE))
    assert letters.transcribe(samples, RATE).slots == {"name": "CINDY"}


@pytest.mark.parametrize("fast", [False, True])
def test_homophones_do_not_split_the_confidence(shared, fast):
    alone, all_three = phrases("two", fast=fast), phrases("two", "too", "to", fast=fast)

    for take in range(3):
        two = shared / f"data/digits-8k/audio/2_jackson_{take}.flac"
        sure = alone.transcribe(two).confidence
        assert all_three.transcribe(two).confidence == pytest.approx(sure, abs=0.05)


def test_one_order_within_two_minutes_of_kitchen_noise(coffee):
    recognizer, ((samples, slots), *_) = coffee
    noisy = in_kitchen(np.pad(samples, (50 * RATE, 62 * RATE)), 15, 0)

    assert slots.items() <= recognizer.transcribe(noisy, RATE).slots.items()


def test_two_orders_in_one_file_are_no_match_and_a_stream_gives_each(coffee, transcribe, tmp_path):
    recognizer, clips = coffee
    soundfile.write(both := tmp_path / "two.wav", np.append(clips[0][0], clips[1][0]), RATE)

    result = recognizer.transcribe(both)
    each = transcribe(both, "-g", recognizer.request.grammar, "--stream")

    assert result.status == "no_match" and "--stream" in result.reason
    assert [r["slots"] for r in each if r["status"] == "match"] == [slots for _, slots in clips[:2]]


def test_orders_beside_a_steady_tone(coffee):
    recognizer, clips = coffee

    for samples, slots in clips:
        level = np.sqrt(
            2 * np.square(samples[: len(samples) // 2048 * 2048]).reshape(-1, 2048).mean(1).max()
        )
        tone = level * 10**-0.5 * np.sin(2 * np.pi * 3000 / RATE * np.arange(len(samples)))
        assert slots.items() <= recognizer.transcribe(samples + tone, RATE).slots.items()


@pytest.mark.parametrize("fast", [False, True])
def test_a_stream_matches_before_an_optional_tail(said, fast):
    grammar = asr.grammar_from_text("public <a> = turn on the kitchen lights [in the hall];")

    (result,) = finals(asr.Recognizer(grammar, fast=fast), np.append(said("lights"), hiss(3)))

    assert result.text == "turn on the kitchen lights"


@pytest.mark.parametrize(("at", "zeros"), [(0, 0.03), (0.3, 0.1)], ids=["first", "a dropout"])
def test_zeros_do_not_hide_an_order_from_a_stream(coffee, at, zeros):
    recognizer, clips = coffee

    for samples, slots in clips[:5]:
        samples = np.insert(samples, int(at * RATE), np.zeros(int(zeros * RATE)))
        assert [r.slots for r in finals(recognizer, samples) if r.status == "match"] == [slots]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("level", [3e-4, 3e-2])
def test_zeros_and_then_hiss_are_nothing(level, fast):
    samples = np.append(np.zeros(RATE, np.float32), hiss(3, level))

    assert list(asr.Recognizer("digits", fast=fast).stream().results([samples])) == []


def test_the_first_pass_alone_is_as_sure_of_a_stream_as_of_a_file(coffee):
    fast, clips = coffee[0].with_options(fast=True), coffee[1]

    def confidences(hear):
        return np.mean([hear(samples).confidence for samples, _ in clips])

    as_files = confidences(lambda samples: fast.transcribe(samples, RATE))
    as_streams = confidences(lambda samples: finals(fast, samples)[0])
    assert as_streams == pytest.approx(as_files, abs=0.05)


def test_minutes_of_other_talk_do_not_wake_a_stream(shared):
    sentences = asr.read_corpus(shared / "data/librispeech/dev-clean-2")[700:740]
    talk = np.concatenate([asr.read_audio(sentence.audio, RATE) for sentence in sentences])

    assert finals(asr.Recognizer("home"), talk, wake="computer") == []
