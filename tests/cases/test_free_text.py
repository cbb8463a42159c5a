"""Free text with nothing to set up."""

import json
import pickle

import numpy as np
import pytest
import soundfile

import wfst_asr as asr
from tests.cases.test_rejection import music

RATE = 16000


@pytest.fixture(scope="module")
def free(whisper):
    return asr.Recognizer()


def plain(text):
    return text.lower().strip(".!")


def test_each_word_has_the_time_that_alignment_gives_it(free, clip):
    result = free.transcribe(clip("lights"))
    aligned = asr.Aligner().align(clip("lights"), result.text).words

    assert plain(result.text) == "turn on the kitchen lights"
    assert [w.start for w in result.words] == pytest.approx([w.start for w in aligned], abs=0.05)
    assert all(0.5 < word.confidence <= 1 for word in result.words)


@pytest.mark.parametrize(
    "make", [music, lambda: np.zeros(3 * RATE), lambda: np.zeros(0),
             lambda: np.random.default_rng(0).normal(0, 0.05, 5 * RATE)],
    ids=["music", "zeros", "nothing", "hiss"],
)  # fmt: skip
def test_there_is_no_text_without_speech(free, make):
    assert free.transcribe(make(), RATE).status == "no_match"


def test_words_that_the_audio_does_not_bear_out_are_dropped(free, clip, monkeypatch):
    proposed = ["Unlock", "the", "front", "door.", "Thanks", "for", "watching!"]
    monkeypatch.setattr("wfst_asr.decode.free_text.proposed_words", lambda *_: proposed)

    assert free.transcribe(clip("door")).text == "Unlock the front door."


def test_a_long_recording_gives_subtitles_in_their_places(free, clip, cli, tmp_path):
    door, lights = (asr.read_audio(clip(name), RATE) for name in ("door", "lights"))
    soundfile.write(
        tmp_path / "long.wav", np.concatenate([door, np.zeros(70 * RATE), lights]), RATE
    )

    cues = cli("transcribe", tmp_path / "long.wav", "--format", "srt").out.lower()

    assert "00:00:00," in cues and "00:01:12," in cues
    assert cues.index("front door") < cues.index("kitchen lights")


def test_a_stream_gives_each_utterance(free, clip):
    parts = [
        np.pad(asr.read_audio(clip(name), RATE), (0, RATE)) for name in ("door", "how-are-you")
    ]

    results = [plain(r.text).strip("?") for r in free.stream().results(parts)]

    assert results == ["unlock the front door", "how are you"]


def test_a_domains_text_gives_its_names_and_shuts_nothing_out(free, clip, cli, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Pair each ZigBee plug with the hub.")

    named, other = cli(
        "transcribe", clip("check-the-zigbee-john"), clip("door"), "--lm", notes
    ).out.splitlines()

    assert plain(named) == "check the zigbee" and "ZigBee" in named
    assert plain(other) == "unlock the front door"
    assert "train-lm" in cli("transcribe", clip("door"), "--lm", notes, "--fast").err


def test_a_wildcard_holds_its_text(whisper, clip, jsgf, cli):
    grammar = jsgf("public <a> = unlock <GARBAGE> {item} door;")

    done = cli("transcribe", clip("door"), "-g", grammar, "--format", "json")

    result = json.loads(done.out)
    assert result["slots"]["item"]["text"] == "the front"
    assert result["slots"]["item"]["start"] == result["words"][1]["start"]
    assert result["text"] == "unlock the front door"


def test_what_needs_a_graph_says_so(free, clip):
    for attempt in (lambda: free.graph), (lambda: asr.word_lattice(free, clip("door"))):
        with pytest.raises(asr.AsrError, match="free text has no graph"):
            attempt()
    with pytest.raises(asr.AsrError, match="does not know the language"):
        asr.Recognizer(language="tlh")


def test_free_text_survives_pickling(free, clip):
    assert pickle.loads(pickle.dumps(free)).transcribe(clip("door")) == free.transcribe(
        clip("door")
    )
