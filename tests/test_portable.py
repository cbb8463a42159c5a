"""The main jobs need no pynini. CI also runs these with fork and `resource` taken away."""

import sys
from pathlib import Path

import pytest

import wfst_asr as asr

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES, SPEECH = ROOT / "examples", ROOT / "tests" / "speech"


@pytest.fixture(autouse=True)
def without_pynini(monkeypatch, tmp_path):
    pytest.importorskip("kaldifst")
    monkeypatch.setitem(sys.modules, "pynini", None)
    monkeypatch.setattr("wfst_asr.compiler.cache.cache_folder", lambda: tmp_path / "cache")


def test_the_readmes_first_command(cli):
    done = cli("transcribe", EXAMPLES / "lights.wav", "-g", "home")
    assert done.out == "turn on the kitchen lights\n"


def test_a_list_long_enough_to_be_optimised_in_another_process():
    words = "ann", "bea", "carl", "dan", "eve", "fay", "gus", "hal", "ian", "jill", "kim"
    names = [f"{a} {b} {c}" for a in words for b in words for c in words]
    grammar = asr.grammar_from_text("public <c> = call <who> {who};", lists={"who": ["nobody"]})

    recognizer = asr.Recognizer(grammar, fast=True).with_lists(who=[*names, "Bob Ng"])

    assert recognizer.transcribe(SPEECH / "call-bob-ng.flac").slots == {"who": "Bob Ng"}


def test_rules_across_words_and_an_ngram(cli, tmp_path):
    (tmp_path / "text.txt").write_text("turn on the kitchen lights\nturn off a light\n")
    cli("train-lm", tmp_path / "text.txt", "-o", tmp_path / "a.arpa")

    done = cli(
        "transcribe", EXAMPLES / "lights.wav", "--lm", tmp_path / "a.arpa", "--rules", "flapping"
    )
    assert done.out == "turn on the kitchen lights\n"


def test_spotting():
    [event] = asr.Spotter(["kitchen lights"]).spot(EXAMPLES / "lights.wav")
    assert event.text == "kitchen lights"


def test_alignment():
    text = (EXAMPLES / "story.txt").read_text(encoding="utf-8")
    words = asr.Aligner().align(EXAMPLES / "story.flac", text).words
    assert [word.status for word in words] == ["aligned"] * len(text.split())


def test_training_with_several_jobs(monkeypatch, tmp_path):
    monkeypatch.setattr("wfst_asr.training.train.FEWEST_UTTERANCES", 1)
    (tmp_path / "r.toml").write_text('[[stages]]\nstage = "monophones"\n')

    model = asr.train(EXAMPLES / "corpus.tsv", recipe=tmp_path / "r.toml", jobs=2)

    phrases = asr.grammar_from_phrases(["stop", "unlock the front door"])
    recognizer = asr.Recognizer(phrases, model=model, reject=False, fast=True)
    assert recognizer.transcribe(EXAMPLES / "door.flac").text == "unlock the front door"
