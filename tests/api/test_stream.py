import gc
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr

import wfst_asr as asr
from wfst_asr.api.train_text import train_lm
from wfst_asr.decode import speakers
from wfst_asr.lm.arpa import write_arpa

ROOT, RATE = Path(__file__).parents[2], 16000


def clip(name):
    (path,) = (p for f in ("examples", "tests/speech") for p in (ROOT / f).glob(f"{name}.[fw]*"))
    return asr.read_audio(path, RATE)


def hush(seconds, level=3e-4):
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE)).astype(np.float32)


def audio(*parts):
    return np.concatenate([clip(p) if isinstance(p, str) else hush(p) for p in parts])


def chunked(samples, size):
    return (samples[at : at + size] for at in range(0, len(samples), size))


def finals(stream, samples):
    """Return each final result that feeding gives, with the time at which it came."""
    results = (result for chunk in chunked(samples, 160) for result in stream.feed(chunk))
    return [(result, stream.seconds) for result in results if result.status != "partial"]


def matches(recognizer, samples, **options):
    results = recognizer.stream(**options).results([samples])
    return [result.text for result in results if result.status == "match"]


@pytest.fixture(scope="module")
def home():
    return asr.Recognizer("home")


def test_a_command_that_nothing_can_follow_is_final_at_once(home):
    ((result, at),) = finals(home.stream(), audio("stop", 3))

    assert result.text == "stop"
    assert at - result.words[-1].end <= 0.3


def test_an_incomplete_sentence_waits_for_its_end(home):
    stream = home.stream()
    words = home.with_options(reject=False).transcribe(clip("timer"), RATE).words
    rest = clip("timer")[int(words[4].start * RATE) :]

    assert finals(stream, audio("set-a-timer-for", 1.5)) == []
    assert stream.in_utterance
    ((result, _),) = finals(stream, np.concatenate([rest, hush(2)]))
    assert result.slots == {"duration": 1500}


def test_an_abandoned_sentence_ends_as_no_match_and_does_not_block_the_next(home):
    heard = finals(home.stream(), audio("set-a-timer-for", 4, "door", 2))

    assert [result.status for result, _ in heard] == ["no_match", "match"]


@pytest.mark.parametrize("pause", [0.5, 1.2])
def test_a_sentence_that_could_go_on_waits_for_the_pause(home, pause):
    ((result, at),) = finals(home.stream(pause=pause), audio("lights", 3))

    assert result.slots == {"state": "on", "room": "kitchen"}
    assert pause <= at - result.words[-1].end <= pause + 0.4


def test_partial_results_come_before_the_final_one_and_only_when_they_change(home):
    *partials, final = home.stream().results(chunked(audio("timer", 2), 800))

    assert final.status == "match"
    assert {result.status for result in partials} == {"partial"}
    assert len({result.text for result in partials}) == len(partials) > 2
    assert any(result.text.startswith("set a timer") for result in partials)


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (44100, 2), (8000, 1)])
def test_any_chunk_size_gives_the_same_results(home, rate, channels):
    samples = soxr.resample(audio("story", 0.2, "door", 1, "lights", 0.1), RATE, rate)
    frames = (np.column_stack([samples, samples / 2][:channels]) * 20000).astype("<i2")

    def results(source, size):
        return list(home.stream(rate, channels=channels).results(chunked(source, size)))

    whole = results(frames, len(frames))
    assert any(result.rule == "door" for result in whole)
    assert results(frames, 97) == results(frames, 4096) == results(frames.tobytes(), 333) == whole


def test_the_caller_may_reuse_its_buffer_and_ignore_what_feed_returns(home):
    stream, buffer = home.stream(), np.zeros(160, np.float32)
    for chunk in chunked(audio("door", 1), 160):
        buffer[: len(chunk)] = chunk
        stream.feed(buffer[: len(chunk)])

    assert stream.finish().text == "unlock the front door"


def test_finish_gives_the_match_even_if_feed_did_and_flush_never_repeats(home):
    stream = home.stream()
    delivered = stream.feed(audio("stop", 1))[-1]

    assert stream.finish() is delivered
    assert stream.finish().status == "no_match"
    assert stream.feed(audio("stop", 1))[-1].text == "stop"
    assert stream.flush() == []


def test_finish_ends_the_utterance_in_progress_and_times_run_on(home):
    stream, lights = home.stream(), clip("lights")
    stream.feed(lights)
    first = stream.finish()
    stream.feed(lights)
    second = stream.finish()

    whole = home.transcribe(lights, RATE)
    assert first.text == second.text == whole.text
    assert first.words[2].start == pytest.approx(whole.words[2].start, abs=0.05)
    assert second.words[2].start == pytest.approx(
        first.words[2].start + len(lights) / RATE, abs=0.01
    )


@pytest.mark.parametrize(
    "before",
    [
        lambda: audio("story", 0.6),
        lambda: audio("story", "how-are-you", "story", 0.1, "ten-of-clubs", "story", 0.6),
        lambda: np.concatenate([hush(1), hush(0.4, 0.2) * np.linspace(1, 0, 6400), hush(0.1)]),
        lambda: np.zeros(40 * RATE),
        lambda: hush(40),
    ],
    ids=["a remark", "much talk", "a cough", "digital silence", "long quiet"],
)
def test_what_comes_before_a_command_does_not_block_it(home, before):
    samples = np.concatenate([before(), audio("door", 1)])

    results = home.stream().results([samples])

    assert [r.slots for r in results if r.status == "match"] == [
        {"action": "unlock", "door": "front"}
    ]


def test_words_before_a_short_break_count_against_the_command_after_it(home):
    whole = clip("not-door")
    phrase = asr.grammar_from_phrases(["do not unlock the front door"])
    cut = round(asr.Recognizer(phrase).transcribe(whole, RATE).words[1].end * RATE)

    def broken(seconds):
        return np.concatenate([whole[:cut], hush(seconds), whole[cut:], hush(1)])

    assert [matches(home, broken(seconds)) for seconds in (0.3, 0.5)] == [[], []]


def test_a_command_within_other_words_is_no_match(home):
    assert [result.status for result, _ in finals(home.stream(), audio("not-door", 4))] == [
        "no_match"
    ]


def test_silence_and_nothing_give_no_result_until_finish(home):
    stream = home.stream()

    assert stream.feed(b"") == stream.feed(np.zeros(0)) == stream.feed(hush(5)) == []
    assert stream.finish().status == home.stream().finish().status == "no_match"


def test_lists_change_between_utterances_and_never_within_one():
    calls = asr.Recognizer(
        asr.grammar_from_text("public <a> = call <who> {who};", lists={"who": ["Zoë"]})
    )
    stream, zoe = calls.stream(), audio("call-zoe", 1)
    stream.feed(zoe[:14000])
    assert stream.in_utterance
    stream.switch(calls.with_lists(who=["Zoey"]))

    results = stream.results([zoe[14000:], zoe])

    assert [r.slots["who"] for r in results if r.status == "match"] == ["Zoë", "Zoey"]


def test_a_stream_refuses_a_model_that_hears_differently(home):
    frontend = home.model.frontend
    other = replace(home.model, frontend=replace(frontend, transform=frontend.transform * 2))

    with pytest.raises(asr.AsrError, match="cannot change its model"):
        home.stream().switch(home.with_model(other))


def test_free_text_ends_at_pauses_and_at_the_longest_length(tmp_path):
    (text := tmp_path / "text.txt").write_text("how are you\ni am fine\nunlock the front door\n")
    write_arpa(train_lm(text), tmp_path / "lm.arpa")
    dictation = asr.Recognizer(lm=tmp_path / "lm.arpa")

    said = matches(dictation, audio("how-are-you", 1, "door", 1))
    assert said == ["how are you", "unlock the front door"]
    assert len(matches(dictation, audio(*["door"] * 6), pause=5, longest=4)) >= 3


@pytest.mark.parametrize("talk", [("door", 1), ("story",)], ids=["commands", "endless talk"])
def test_memory_does_not_grow(home, talk):
    stream, samples = home.stream(longest=8), audio(*talk)

    def traced_after(repeats):
        for _ in range(repeats):
            stream.feed(samples)
        stream.flush()  # an utterance in progress holds its scores, up to the longest length
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    traced_after(1)
    tracemalloc.start()
    try:
        sizes = [traced_after(3) for _ in range(9)]
    finally:
        tracemalloc.stop()
    assert sizes[-1] < sizes[-3] + 50_000


@pytest.mark.parametrize(
    "options",
    [{"sample_rate": 0}, {"channels": 0}, {"encoding": "MP3"}, {"pause": -1}, {"longest": np.nan}],
)
def test_bad_options_are_refused(home, options):
    with pytest.raises(asr.AsrError):
        home.stream(**options)


@pytest.mark.parametrize("chunk", [np.full(9, np.nan), "words", np.zeros((2, 2, 2))])
def test_a_bad_chunk_is_refused_and_the_stream_goes_on(home, chunk):
    stream = home.stream()
    with pytest.raises(asr.AsrError):
        stream.feed(chunk)

    stream.feed(clip("stop"))
    assert stream.finish().text == "stop"


def test_adaptation_raises_the_confidence_in_a_known_voice_and_lowers_none(home, monkeypatch):
    monkeypatch.setattr(speakers, "_DOUBTFUL", 1.01)  # a second look at everything
    monkeypatch.setattr(speakers, "_SURE", 0.3)
    home = home.with_options(fast=True)
    samples = audio(*["timer", 1, "lights", 1, "door", 1] * 2)

    plain, adapted = (
        [r for r in home.stream(adapt=adapt).results([samples]) if r.status != "partial"]
        for adapt in (False, True)
    )

    assert [result.text for result in adapted] == [result.text for result in plain]
    gains = [a.confidence - b.confidence for a, b in zip(adapted, plain, strict=True)]
    assert gains[0] == min(gains) == 0 < max(gains)


class LookingAhead:
    """Gaussians that answer as a network does: every third frame, twelve frames late."""

    family = "network"
    step = 3

    def __init__(self, gmm):
        self.num_pdfs, self.dimension, self.scorer = gmm.num_pdfs, gmm.dimension, gmm.scorer

    def streams(self, pdfs):
        score = self.scorer(pdfs)

        def open_stream():
            held = np.zeros((0, self.dimension), np.float32)

            def advance(features, last):
                nonlocal held
                held = np.concatenate([held, features])
                count = len(held) if last else max(0, len(held) - 12) // 3 * 3
                ready, held = held[:count], held[count:]
                return score(ready[::3])

            return advance

        return open_stream


def test_emissions_that_look_ahead_give_the_same_commands_and_times(home):
    model = replace(home.model, emissions=LookingAhead(home.model.emissions), speaker_adapted=None)
    samples = audio("story", 0.2, "door", 1, "lights")

    usual, late = (
        [r for r in recognizer.stream().results([samples]) if r.status == "match"]
        for recognizer in (home, home.with_model(model))
    )

    assert [r.slots for r in late] == [r.slots for r in usual] != []
    starts = [[result.words[-1].start for result in results] for results in (late, usual)]
    assert starts[0] == pytest.approx(starts[1], abs=0.08)


def woken(recognizer, samples, wake="hello"):
    return matches(recognizer, samples, wake=wake)


def test_only_what_follows_a_wake_phrase_is_a_command(home):
    talk = audio("lights", 1, "story", "hello", "door", 1, "lights", 1, "hello", 1, "stop", 1)

    assert woken(home, talk) == ["unlock the front door", "stop"]
    assert woken(home, audio("hello", 7, "door", 1)) == []


def test_a_command_may_follow_the_wake_phrase_with_no_gap(home):
    (hello,) = asr.Spotter("hello", sensitivity=1).spot(clip("hello"), RATE)
    start = home.transcribe(clip("door"), RATE).words[0].start
    samples = np.concatenate(
        [clip("hello")[: int(hello.end * RATE)], clip("door")[int(start * RATE) :]]
    )
    stream = home.stream(wake=["hello", "hey computer"])

    for chunk in chunked(samples, 777):
        stream.feed(chunk)

    result = stream.finish()
    assert result.text == "unlock the front door"
    assert result.words[0].start == pytest.approx(hello.end, abs=0.06)


def test_a_command_may_hold_the_wake_phrase(home):
    assert woken(home, audio("lights", 0.5, "lights", 1), "kitchen lights") == [
        "turn on the kitchen lights"
    ]


def test_only_the_first_pass_runs_while_a_stream_waits_to_be_woken(home, monkeypatch):
    stream = home.stream(wake="hello")
    monkeypatch.delattr("wfst_asr.decode.second_pass.SecondPass.score")

    assert list(stream.results([audio("story", "door", 1)])) == []
