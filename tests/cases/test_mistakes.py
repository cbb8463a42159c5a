"""Slips at the command line are refused with their cause, and never cost a file."""

import shutil
from pathlib import Path

import pytest

import wfst_asr as asr

FILES = {
    "a.jsgf": "#JSGF V1.0; grammar a; public <a> = stop | call <who>; <who> = ann;",
    "words.txt": "stop\ngo\n",
    "words.dict": "stop S T AA1 P\ngo G OW1\n",
    "a.arpa": "\\data\\\nngram 1=3\n\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 stop\n\n\\end\\\n",
    "corpus.tsv": "audio\ttext\nstop.flac\tstop\n",
    "stop.txt": "Stop!\n",
}


@pytest.fixture
def contents(clip, monkeypatch, tmp_path):
    """Work among FILES and a recording; return a function that reads all the folder's files."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip("stop"), tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    return lambda: {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compile -g a.jsgf -o ./a.jsgf", "one of the inputs"),
        ("compile --lm a.arpa -o a.arpa", "one of the inputs"),
        ("compile -g words.txt --export .", "one of the inputs"),
        ("compile -g a.jsgf --list who=words.txt -o words.txt", "one of the inputs"),
        ("compile -g a.jsgf --lexicon words.dict -o words.dict", "one of the inputs"),
        ("compile -g a.jsgf -o stop.flac", "name of a recording"),
        ("align stop.flac stop.txt --lexicon words.dict -o words.dict --format json", "inputs"),
        ("adapt corpus.tsv -g a.jsgf --list who=words.txt -o words.txt", "one of the inputs"),
        ("calibrate corpus.tsv -g a.jsgf -o corpus.tsv", "one of the inputs"),
        ("train corpus.tsv -o stop.flac", "name of a recording"),
        ("train-lm words.txt -o words.txt", "one of the inputs"),
        ("train-lm a.arpa -o b.arpa", "an ARPA file, not text"),
        ("train-g2p words.dict -o words.dict", "one of the inputs"),
        ("transcribe stop.flac -g a.jsgf -o .", "would replace this transcript"),
        ("transcribe stop.flac -g a.jsgf -o words.txt", "name a folder"),
        ("transcribe stop.flac -g a.jsgf --grammar words.txt", "more than once"),
        ("transcribe stop.flac -g a.jsgf --list who=words.txt --list <who>=stop.txt", "twice"),
        ("transcribe a.jsgf -g stop.flac", "order of the arguments"),
        ("transcribe stop.flac -g a.arpa", "--lm"),
    ],
)
def test_a_slip_is_refused_and_changes_nothing(cli, contents, line, cause):
    before = contents()
    done = cli(*line.split())

    assert done.status == 2 and cause in done.err
    assert contents() == before


def test_a_cached_graph_is_not_used_for_the_same_file_in_another_role(contents):
    asr.Recognizer("a.jsgf", lexicon="words.dict")
    with pytest.raises(asr.AsrError, match="not a wfst-asr g2p file"):
        asr.Recognizer("a.jsgf", g2p="words.dict")


def test_bundled_rules_are_found_by_name_unless_a_file_has_it(contents):
    Path("water.txt").write_text("water")
    plain, flapped = (asr.Recognizer("water.txt", rules=r).graph.graph for r in (None, "flapping"))
    Path("flapping").write_text("S -> Z")

    assert len(flapped.arcs) > len(plain.arcs)
    assert asr.read_rules("flapping").outputs == ("Z",)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_results_that_cannot_be_written_are_an_error(contents, launch):
    full = "import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1)"
    process = launch("score", *[Path("words.txt").absolute()] * 2, before=full)
    err = process.communicate()[1]

    assert process.returncode == 2 and "No space left" in err and "Traceback" not in err


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "50%", "5"])
def test_a_probability_that_is_no_number_never_becomes_a_phone(cell, tmp_path):
    (path := tmp_path / "words.csv").write_text(
        f"word,probability,phones\ngo,,G OW\nno,{cell},N OW"
    )

    with pytest.raises(asr.AsrError, match=r"words.csv:3: .* is not a probability") as refusal:
        asr.read_lexicon(path)
    assert ":2:" not in str(refusal.value)


def test_an_empty_list_is_reported(caplog, tmp_path):
    (path := tmp_path / "rooms.csv").write_text("room,floor\n,1\n")

    assert asr.read_list(path) == [] and "the list is empty" in caplog.text
