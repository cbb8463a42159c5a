import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wfst_asr as asr

EXAMPLES = Path(__file__).parents[2] / "examples"
DOOR, NOT_DOOR = EXAMPLES / "door.flac", EXAMPLES / "not-door.flac"


def only(*phrases, **options):
    return asr.Recognizer(asr.grammar_from_phrases(phrases), **options)


@pytest.fixture(scope="module")
def home():
    return asr.Recognizer("home")


def test_a_good_clip_has_the_result_of_transcribe_and_no_findings(home):
    found = asr.explain(home, DOOR, text="Unlock the front door!")
    assert found.result == home.transcribe(DOOR)
    assert (found.findings, found.lost, found.expected.recognised) == ([], None, True)


def test_the_word_that_was_not_said_fails():
    found = asr.explain(only("unlock the music door"), DOOR)
    assert found.nearest.failed.text == "music"
    assert any('"music"' in finding for finding in found.findings)


def test_extra_speech_is_located():
    door, stop = (asr.read_audio(clip, 16000) for clip in (DOOR, EXAMPLES / "stop.flac"))
    found = asr.explain(only("unlock the front door"), np.append(door, stop), 16000)
    assert found.nearest.unexplained
    assert all(span.start > len(door) / 16000 for span in found.nearest.unexplained)


def test_a_path_that_a_narrow_beam_loses_is_found(home):
    found = asr.explain(home.with_options(beam=1.5, max_active=4), EXAMPLES / "timer.flac")
    assert found.result.status == "no_match"
    assert found.lost.slots == {"duration": 1500}
    assert any("Raise --beam" in finding for finding in found.findings)


def test_an_expected_sentence_outside_the_grammar_is_the_first_finding(home):
    found = asr.explain(home, DOOR, text="unlock the side door")
    assert "'side'" in found.findings[0]
    assert "front" in found.findings[0]


def test_an_expected_sentence_that_lost_is_forced_and_compared(home):
    found = asr.explain(home, DOOR, text="unlock the garage door")
    assert found.expected.fit.failed.text == "garage"
    assert found.expected.fit.cost > found.nearest.cost
    assert any("sounds worse" in finding for finding in found.findings)


def test_an_ngram_reports_the_words_that_it_lacks(tmp_path):
    unigrams = "".join(f"-0.7 {word}\n" for word in ("<s>", "</s>", "unlock", "the", "door"))
    (lm := tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=5\n\\1-grams:\n{unigrams}\\end\\\n")
    found = asr.explain(asr.Recognizer(lm=lm), DOOR, text="unlock the front door")
    assert found.findings[0] == "The language model lacks these words: front."


def test_a_file_is_examined_at_its_own_rate(home, tmp_path):
    soundfile.write(tmp_path / "a.wav", (8 * asr.read_audio(DOOR, 8000)).clip(-1, 1), 8000)
    audio = asr.explain(home, tmp_path / "a.wav").audio
    assert (audio.sample_rate, set(audio.faults)) == (8000, {"clipping", "bandwidth"})


@pytest.mark.parametrize(("length", "fault"), [(0, "short"), (500, "short"), (9000, "silent")])
def test_next_to_no_audio_is_explained_and_drawn(home, tmp_path, length, fault):
    found = asr.explain(home, np.zeros(length, np.float32), 16000, text="stop")
    found.plot(tmp_path / "a.svg")
    assert (found.result.status, list(found.audio.faults)) == ("no_match", [fault])
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_long_recording_needs_a_span(home):
    samples = np.append(np.zeros(16000 * 41, np.float32), asr.read_audio(DOOR, 16000))
    with pytest.raises(asr.AsrError, match="--start"):
        asr.explain(home, samples, 16000)
    assert asr.explain(home, samples, 16000, span=(41, np.inf)).result.status == "match"


def test_words_are_drawn_as_text_and_pyplot_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    (tmp_path / "words.dict").write_text("$x^^<b>$ S T AA1 P\n")
    recognizer = only("$x^^<b>$", lexicon=tmp_path / "words.dict")
    asr.explain(recognizer, EXAMPLES / "stop.flac").plot(tmp_path / "a.svg")
    assert "$x^^&lt;b&gt;$" in (tmp_path / "a.svg").read_text()


def test_the_command_prints_text_or_json(cli):
    plain = cli("explain", NOT_DOOR, "-g", "home", "--text", "do not unlock the front door")
    data = json.loads(cli("explain", "-", "-g", "home", "--format", "json",
                          stdin=DOOR.read_bytes()).out)  # fmt: skip

    assert plain.status == 0
    assert "Expected: do not unlock the front door" in plain.out
    assert [word["text"] for word in data["nearest"]["words"]] == data["result"]["text"].split()


def test_the_command_reports_a_missing_clip(cli):
    done = cli("explain", "absent.wav", "-g", "home")
    assert done.status == 2
    assert "absent.wav" in done.err
