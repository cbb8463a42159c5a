import json
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Phone, Result, Span, Word
from wfst_asr.corpus.lines import Interval
from wfst_asr.corpus.transcripts import read_segmentation, read_transcript
from wfst_asr.evaluate.formats import FORMATS, format_result
from wfst_asr.evaluate.score import score
from wfst_asr.evaluate.subtitles import make_cues

WORDS = [
    Word("Hi,", 0.25, 0.5, 0.9, phones=(Phone("HH", 0.25, 0.3), Phone("AY", 0.3, 0.5))),
    Word("unsaid", None, None, 0.0, "missing"),
    Word("Zoë", 0.5, 1.0, 1.0),
]
RESULT = Result("match", "Hi, Zoë", 0.9, words=WORDS, audio="in/my clip (2).wav")
AWKWARD = ['"quoted"', '""', "<b>x</b>", "a&amp;b", "-->", "{\\an8}", "item[1]:", "日本語", "עברית"]
TRICKY = Result(
    "match",
    " ".join(AWKWARD),
    words=[Word(text, place / 4, (place + 1) / 4, 1.0) for place, text in enumerate(AWKWARD)],
    extra=[Span(3.0, 3.5)],
)


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("text", "Hi, Zoë\n"),
        ("trn", "Hi, Zoë (my_clip__2_)\n"),
        ("kaldi", "my_clip__2_ Hi, Zoë\n"),
        ("ctm", "my_clip__2_ 1 0.250 0.250 Hi, 0.900\nmy_clip__2_ 1 0.500 0.500 Zoë 1.000\n"),
        ("srt", "1\n00:00:00,250 --> 00:00:01,000\nHi, Zoë\n\n"),
        ("vtt", "WEBVTT\n\n00:00:00.250 --> 00:00:01.000\nHi, Zoë\n\n"),
    ],
)
def test_each_format(format, expected):
    assert format_result(RESULT, format) == expected


@pytest.mark.parametrize("format", ["json", "trn", "kaldi", "ctm"])
def test_what_is_written_can_be_scored(format, tmp_path):
    (tmp_path / "hyp").write_text(format_result(RESULT, format))
    assert score({"my clip (2)": "hi zoë"}, tmp_path / "hyp").wer == 0


def test_json_is_one_line_of_utf8_whatever_the_name():
    result = Result("error", audio="caf\udce9\u2028\n.wav", reason="no\ngood")
    [line] = format_result(result, "json").encode().decode().splitlines()
    assert json.loads(line) == result.to_dict()


def test_a_result_without_words_suits_every_format_and_an_unknown_one_is_refused():
    lengths = {name: len(format_result(Result("no_match"), name).splitlines()) for name in FORMATS}
    assert [name for name, length in lengths.items() if length == 0] == ["ctm", "srt"]
    with pytest.raises(AsrError, match="write srt"):
        format_result(RESULT, "srts")


@pytest.mark.parametrize("format", ["srt", "vtt", "textgrid"])
def test_text_stays_text(format, tmp_path):
    written = format_result(TRICKY, format, duration=4)
    (path := tmp_path / f"a.{format}").write_text(written)
    assert read_transcript(path).split() == AWKWARD
    if format != "textgrid":
        assert "<b>" not in written
        assert all(line.startswith("00:") for line in written.splitlines() if "-->" in line)


def test_a_textgrid_covers_the_recording(tmp_path):
    (path := tmp_path / "a.TextGrid").write_text(format_result(RESULT, "textgrid", duration=2))
    phones = [("SIL", 0, 0.25), ("HH", 0.25, 0.3), ("AY", 0.3, 0.5), ("SIL", 0.5, 2)]
    assert read_segmentation(path) == {"a": phones}


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_praat_opens_the_textgrid(tmp_path):
    result = replace(TRICKY, words=[*TRICKY.words, Word("overlaps", 2.0, 2.0, 1.0)])
    (tmp_path / "a.TextGrid").write_text(format_result(result, "textgrid", duration=4))
    (script := tmp_path / "list.praat").write_text(
        'Read from file: "a.TextGrid"\nList: "no", 3, "yes", "no"\n'
    )
    listing = subprocess.check_output(["praat", "--no-pref-files", "--run", script], text=True)
    labels = [row.split("\t")[2] for row in listing.splitlines()[1:] if row]
    assert labels == [*AWKWARD, "overlaps", "<extra>"]


def test_cues_are_readable_and_lose_no_word():
    rng, words, now = np.random.default_rng(0), [], 3500.0
    for _ in range(3000):
        text = "x" * rng.integers(1, 12) + rng.choice(["", ",", "."], p=[0.92, 0.05, 0.03])
        words.append(Interval(text, now, now := now + rng.uniform(0.1, 0.6)))
        now += rng.choice([0, 0.2, 3], p=[0.9, 0.09, 0.01])
    cues = [cue for _, cue in make_cues([(None, words)], now)]
    assert " ".join(cue.text for cue in cues).split() == [word.text for word in words]
    assert all(first.start < first.end <= second.start for first, second in pairwise(cues))
    assert all(cue.end - cue.start <= 7 and cue.text.count("\n") <= 1 for cue in cues)
    assert max(len(line) for cue in cues for line in cue.text.split("\n")) <= 42
    assert np.mean([cue.end - cue.start < 0.999 for cue in cues]) < 0.02
