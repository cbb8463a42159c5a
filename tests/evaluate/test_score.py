import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.evaluate.score import score

REFERENCES = {
    "r.trn": "<s> Turn it on. </s> (u1)\nStop! (u2)\nGo (u3)\n",
    "text": "u1 Turn it on.\nu2 Stop!\nu3 Go\n",
    "r.txt": "Turn it on.\nStop!\nGo\n",
    "r.csv": "audio,text,speaker\nu1.wav,Turn it on.,ann\nu2.wav,Stop!,bob\nu3.wav,Go,bob\n",
}
HYPOTHESES = {
    "trn": "turn at on now (dir/U1 -4021)\n(u2)\ngo (u3)\n",
    "kaldi": "u1 turn at on now\nu2\nu3 go\n",
    "lines": "turn at on now\n\ngo\n",
    "json": '{"audio": "x/u1.wav", "status": "match", "text": "turn at on now"}\n'
    '{"audio": "x/u2.wav", "status": "no_match", "text": "", "nearest": "stop"}\n'
    '{"audio": "x/u3.wav", "status": "partial", "text": "g"}\n{"id": "u3", "text": "go"}\n',
    "ctm": "u1 1 0.5 0.1 at\nu1 1 0.0 0.5 turn 0.9\nu1 1 0.6 0.2 on\nu1 1 0.8 0.2 now\n"
    "u3 1 0.0 1.0 go\n",
}


@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("format", HYPOTHESES)
def test_every_pair_of_formats_gives_the_same_score(reference, format, tmp_path):
    (tmp_path / reference).write_text(REFERENCES[reference], "utf-8-sig", newline="\r\n")
    (tmp_path / "hyp").write_text(HYPOTHESES[format])
    if (reference, format) == ("r.txt", "ctm"):  # a CTM has no line for the silent utterance
        with pytest.raises(AsrError, match="paired in order"):
            score(tmp_path / reference, tmp_path / "hyp")
        return
    counts = score(tmp_path / reference, tmp_path / "hyp").counts
    assert (counts.words, counts.substitutions, counts.deletions, counts.insertions) == (5, 1, 1, 1)
    assert (counts.wer, counts.letters, counts.letter_errors) == (60, 14, 8)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "words"),
    [
        ("turn on\nstop it\n", "turn off\nstop it\n", 4),
        ("lights turn on\nhalt stop it\n", "halt stop it\nlights turn off\n", 4),
        ("1 turn on\n2 stop it\n", "1 turn off\n2 stop it\n", 4),
        ("7 up\n", "7 down\n\n", 2),
    ],
)
def test_ids_are_told_from_first_words(reference, hypothesis, words, tmp_path):
    (tmp_path / "r").write_text(reference)
    (tmp_path / "h").write_text(hypothesis)
    counts = score(tmp_path / "r", tmp_path / "h").counts
    assert (counts.words, counts.errors) == (words, 1)


def test_missing_and_unexpected_utterances_are_reported(caplog):
    outcome = score({"a": "one two", "b": "three"}, {"b": "three", "c": "four"})
    assert (outcome.missing, outcome.unexpected, outcome.counts.errors) == (("a",), ("c",), 2)
    assert "no hypothesis" in caplog.text
    with pytest.raises(AsrError, match="no id in common"):
        score({"a": "one"}, {"b": "one"})
    with pytest.raises(AsrError, match="empty"):
        score({}, {})


def test_counts_agree_with_sclite(sentences, sctk, tmp_path):
    paths = tmp_path / "r.trn", tmp_path / "h.trn"
    for path, texts in zip(paths, sentences(500, 0.25), strict=True):
        path.write_text("".join(f"{text} ({name})\n" for name, text in texts.items()))
    report = sctk("sclite", "-r", paths[0], "-h", paths[1], "-i", "rm", "-o", "pra", "stdout")
    theirs = [tuple(map(int, row)) for row in re.findall(r"#I\) \d+ (\d+) (\d+) (\d+)", report)]
    ours = [u.counts for u in score(*paths).utterances]
    ours = [(counts.substitutions, counts.deletions, counts.insertions) for counts in ours]
    # sclite's weights now and then accept an extra error for the sake of more words right.
    differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    assert all(sum(a) < sum(b) for a, b in differing)
    assert len(differing) <= 5


def test_the_command_lists_errors_and_speakers(cli, tmp_path):
    (reference := tmp_path / "r.csv").write_text(REFERENCES["r.csv"])
    (hypothesis := tmp_path / "h").write_text(HYPOTHESES["json"])
    report = cli("score", reference, hypothesis).out
    assert "  REF turn it on ***\n  HYP turn at on now\n           S     I\n" in report
    assert "WER 60.00%" in report
    fields = json.loads(cli("score", reference, hypothesis, "--format", "json").out)
    assert (fields["wer"], fields["speakers"]["bob"]["wer"]) == (60, 50)
    assert {"reference": "it", "hypothesis": "at", "count": 1} in fields["commonest_errors"]
    hypothesis.write_text("a (u1)\nb\nc (u3)\n")
    failed = cli("score", reference, hypothesis)
    assert (failed.status, failed.out) == (2, "")
    assert ":2: this line has no utterance id" in failed.err


JSON = st.recursive(
    st.none() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "audio", "text", "words", "start"]), inner)
    ),
    max_leaves=6,
)


@given(st.binary() | st.text("u1 ()\n.0{;").map(str.encode) | JSON.map(json.dumps).map(str.encode))
def test_any_content_gives_a_score_or_an_asr_error(tmp_path, content):
    (path := tmp_path / "any").write_bytes(content)
    for format in None, *HYPOTHESES:
        with suppress(AsrError):
            assert score(path, path, reference_format=format, hypothesis_format=format).wer == 0


STM = """;; a comment
call A ann 0.0 2.0 <o,f0,female> Turn it on.
call A ann 2.0 3.0 IGNORE_TIME_SEGMENT_IN_SCORING
call A ann 4.0 5.0 stop
call B bob 0.5 1.5 go
"""


@pytest.mark.parametrize("name", ["ref.stm", "ref"])
@pytest.mark.parametrize(("stop_at", "errors"), [(4.2, 0), (3.2, 0), (1.6, 2)])
def test_an_stm_takes_the_words_of_a_ctm_by_time(tmp_path, name, stop_at, errors):
    words = [("A", 0.1, "turn"), ("A", 0.5, "it"), ("A", 0.9, "on"), ("A", 2.4, "um"),
             ("A", stop_at, "stop"), ("B", 0.7, "go")]  # fmt: skip
    (tmp_path / name).write_text(STM)
    (tmp_path / "hyp.ctm").write_text("".join(f"call {c} {at} 0.3 {w}\n" for c, at, w in words))

    outcome = score(tmp_path / name, tmp_path / "hyp.ctm")

    assert (outcome.counts.words, outcome.counts.errors) == (5, errors)
    assert list(outcome.speakers) == ["ann", "bob"]


def test_an_stm_needs_times_to_share_out_a_recording(tmp_path):
    (tmp_path / "ref.stm").write_text(STM)

    with pytest.raises(AsrError, match="no times"):
        score(tmp_path / "ref.stm", {"call-A": "turn it on stop"})
