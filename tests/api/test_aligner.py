from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.lexicon.spoken import split_written

ROOT = Path(__file__).parents[2]
STORY, LIGHTS = ROOT / "examples/story.flac", ROOT / "examples/lights.wav"
RATE = 16000


@pytest.fixture(scope="module")
def aligner():
    return asr.Aligner()


@pytest.fixture(scope="module")
def book(shared):
    return sorted(asr.read_corpus(shared / "data/librispeech/dev-clean-2"), key=lambda u: u.id)


@pytest.fixture(scope="module")
def sentences(book):
    """Twelve consecutive sentences as (samples, text): 75 s."""
    return [(asr.read_audio(u.audio, RATE), u.text) for u in book[700:712]]


def missing(result):
    return [word.text for word in result.words if word.status == "missing"]


def align_sentences(aligner, spoken, written):
    """Return the result, the share of spoken words in their sentence, and of others aligned."""
    ends = np.cumsum([len(samples) / RATE for samples, _ in spoken])
    spans = {text: span for (_, text), span in zip(spoken, pairwise([0, *ends]), strict=True)}
    result = aligner.align(np.concatenate([s for s, _ in spoken]), " ".join(written), RATE)
    right, false = [], [False]
    wanted = (spans.get(text) for text in written for _ in text.split())
    for word, span in zip(result.words, wanted, strict=True):
        if span:
            right.append(word.start is not None and span[0] <= word.start < word.end <= span[1])
        else:
            false.append(word.status == "aligned")
    return result, np.mean(right), np.mean(false)


def test_every_word_comes_back_as_written_with_the_reading_that_was_spoken(aligner):
    text = "And Mr. John walked 10 meters, in 1984."
    result = aligner.align(STORY, text)

    assert (result.status, result.text, result.extra) == ("match", text, [])
    assert [text[w.char_start : w.char_end] for w in result.words] == text.split()
    spoken = " ".join(word.spoken for word in result.words).replace("-", " ")
    assert spoken == "and mister john walked ten meters in nineteen eighty four"
    phones = [phone for word in result.words for phone in word.phones]
    assert [phone.text[0] for phone in result.words[4].phones] == ["T", "E", "N"]
    assert all(a.start < a.end <= b.start for a, b in pairwise(phones))
    assert 0.2 < phones[0].start < 0.4
    assert all((w.start, w.end) == (w.phones[0].start, w.phones[-1].end) for w in result.words)


def test_the_audio_chooses_among_readings(aligner):
    fifteen = aligner.align(ROOT / "tests/speech/fifteen.flac", "XV").words[0]
    timer = aligner.align(ROOT / "examples/timer.flac", "Set a timer for 25 minutes.").words

    assert (fifteen.spoken, timer[-2].spoken.replace("-", " ")) == ("fifteen", "twenty five")


def test_five_words_added_to_the_text_are_missing(aligner, sentences):
    samples, text = sentences[3]
    words, added = text.split(), ["purple", "monkeys", "juggle", "frozen", "oranges"]
    result = aligner.align(samples, " ".join(words[:8] + added + words[8:]), RATE)

    assert (result.status, missing(result), result.extra) == ("match", added, [])
    assert all(w.start is w.end is None for w in result.words[8:13])


def test_five_words_left_out_of_the_text_are_extra(aligner, sentences):
    samples, text = sentences[3]
    words, whole = text.split(), aligner.align(samples, text, RATE).words
    result = aligner.align(samples, " ".join(words[:8] + words[13:]), RATE)

    assert (result.status, missing(result)) == ("match", [])
    assert result.extra[0].start == pytest.approx(whole[8].start, abs=0.25)
    assert result.extra[-1].end == pytest.approx(whole[12].end, abs=0.25)
    assert result.words[-1].start == pytest.approx(whole[-1].start, abs=0.03)


def test_a_transcript_of_something_else_does_not_match(aligner):
    clubs = ROOT / "tests/speech/ten-of-clubs.flac"
    result = aligner.align(clubs, "seven of hearts")

    assert (result.status, result.text) == ("no_match", "")
    assert "something else" in result.reason
    assert missing(result) == ["seven", "of", "hearts"]
    assert aligner.align(clubs, "ten of clubs").status == "match"


def test_a_long_transcript_of_something_else_does_not_match(aligner, sentences):
    samples = np.concatenate([samples for samples, _ in sentences[:5]])
    text = " ".join(text for _, text in sentences[6:])

    assert aligner.align(samples, text, RATE).status == "no_match"


def test_a_long_recording_needs_no_beam(aligner, sentences):
    """benchmarks/alignment.py does the same for an hour, and for ten."""
    result, right, _ = align_sentences(aligner, sentences, [text for _, text in sentences])

    assert result.status == "match"
    assert right >= 0.985


def test_an_introduction_and_an_unread_chapter_are_passed_over(aligner, book, sentences):
    texts, chapter = [text for _, text in sentences], " ".join(u.text for u in book[:200])
    written = [*texts[6:9], chapter, *texts[9:]]
    result, right, false = align_sentences(aligner, sentences, written)

    assert right >= 0.97
    assert false <= 0.002
    introduction = sum(len(samples) for samples, _ in sentences[:6]) / RATE
    assert sum(span.end - span.start for span in result.extra) > 0.75 * introduction


def test_a_preview_and_a_second_take_are_extra(aligner, sentences):
    spoken = [sentences[n] for n in (8, 0, 1, 2, 3, 3, 4, 5, 6, 7, 8)]
    result, _, _ = align_sentences(aligner, spoken, [text for _, text in sentences[:9]])

    assert len(missing(result)) <= 3
    assert result.words[0].start > len(sentences[8][0]) / RATE
    repeated = (len(sentences[8][0]) + len(sentences[3][0])) / RATE
    assert sum(span.end - span.start for span in result.extra) == pytest.approx(repeated, rel=0.25)


def test_speech_after_the_end_of_the_text_is_extra(aligner, sentences):
    result, right, _ = align_sentences(aligner, sentences[:7], [t for _, t in sentences[:2]])

    assert (result.status, right) == ("match", 1)
    assert result.extra[-1].end > sum(len(samples) for samples, _ in sentences[:7]) / RATE - 1


def test_adapting_fits_a_voice_that_the_model_does_not(sentences):
    samples, text = sentences[3]
    rate = RATE * 5 // 4  # played this much faster, it has a child's formants
    aligners = (asr.Aligner(fast=True, adapt=adapt) for adapt in (False, True))
    first, second = (aligner.align(samples, text, rate) for aligner in aligners)

    assert second.confidence > first.confidence


def test_a_false_start_is_extra(aligner):
    samples, text = asr.read_audio(STORY, RATE), "And Mr. John walked 10 meters, in 1984."
    cut = round(aligner.align(samples, text, RATE).words[2].end * RATE)
    result = aligner.align(np.concatenate([samples[:cut], samples]), text, RATE)

    assert (missing(result), len(result.extra)) == ([], 1)


def test_later_clips_have_no_set_up_cost(aligner, monkeypatch):
    stop = asr.read_audio(ROOT / "examples/stop.flac", RATE)
    first = aligner.align(stop, "Stop.", RATE)
    for opener in "builtins.open", "io.open", "os.fork":  # no model, dictionary or compiler
        monkeypatch.setattr(opener, None)

    assert all(aligner.align(stop, "Stop.", RATE) == first for _ in range(20))
    assert aligner.align(stop, "stop it", RATE).words[0].status == "aligned"


def test_words_without_a_sound_or_a_pronunciation_keep_their_place(aligner, caplog):
    result = aligner.align(LIGHTS, "— Turn on [cough] the 厨房 lights !")
    dash, turn, on, cough, _, kitchen, lights, mark = result.words

    assert (missing(result), result.extra) == ([], [])
    assert (dash.start, dash.end, cough.start, mark.end) == (turn.start,) * 2 + (on.end, lights.end)
    assert kitchen.end - kitchen.start > 0.2
    assert "厨房" in caplog.text


def test_lexicons_and_rules_choose_the_phones(tmp_path):
    (tmp_path / "a.dict").write_text("xq K IH1 CH AH0 N\n")
    (tmp_path / "a.rules").write_text("across DH -> D / N # _\n")
    aligner = asr.Aligner(lexicon=tmp_path / "a.dict", rules=tmp_path / "a.rules")
    words = aligner.align(LIGHTS, "turn on the xq lights").words

    assert (words[2].phones[0].text, words[3].phones[2].text) == ("D", "CH")


def test_a_model_of_letters_without_context_aligns(tmp_path):
    corpus = asr.read_corpus(ROOT / "examples/corpus.tsv")[:5]
    model = asr.train(corpus, language="nl", recipe="monophones", jobs=1, work=tmp_path)
    text = "Do not open or unlock the front door."
    result = asr.Aligner(model).align(ROOT / "examples/not-door.flac", text)

    assert missing(result) == ["open", "or"]
    assert [phone.text for phone in result.words[1].phones] == list("not")


@pytest.mark.parametrize(
    ("samples", "text", "message"),
    [
        (RATE, " \n", "transcript is empty"),
        (RATE, "... !", "transcript is empty"),
        (RATE, "厨房", "can be pronounced"),
        (RATE // 5, "a sentence that is much too long for it", "too short for its text"),
        (100, "stop", "too short for its text"),
        (0, "stop", "too short for its text"),
        (RATE, str(ROOT / "examples/story.txt"), "name of a file"),
    ],
)
def test_what_cannot_be_aligned_says_why(aligner, samples, text, message):
    with pytest.raises(asr.AsrError, match=message):
        aligner.align(np.zeros(samples, np.float32), text, RATE)


def test_silence_does_not_match(aligner):
    result = aligner.align(np.zeros(3 * RATE, np.float32), "unlock the door", RATE)

    assert (result.status, result.reason) == ("no_match", "there is no speech in the audio")


@settings(max_examples=40)
@given(
    st.lists(
        st.text(max_size=5)
        | st.sampled_from(["turn", "on", "the", "kitchen", "1,5", "[a]", "<unk>"])
    ),
    st.booleans(),
)
def test_any_text_gives_its_words_or_an_error(aligner, pieces, strict):
    text = " ".join(pieces)
    try:
        result = aligner.align(LIGHTS, text, strict=strict)
    except asr.AsrError:
        return
    assert [(w.text, w.char_start, w.char_end) for w in result.words] == split_written(text)
    times = [time for w in result.words if w.status == "aligned" for time in (w.start, w.end)]
    assert times == sorted(times)
    assert not (strict and missing(result))
