import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.api.batch import speaker_decoders, transcribe_corpus
from wfst_asr.interop.models import load_model

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    path = tmp_path_factory.mktemp("digits") / "digits.txt"
    path.write_text("zero\none\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n")
    return asr.Recognizer(path, reject=False, fast=True)


@pytest.fixture(scope="module")
def george(shared):
    """One speaker's first fifty digits, his other hundred, and the model adapted to the fifty."""
    own = [
        u for u in asr.read_corpus(shared / "data/digits-8k/corpus.tsv") if u.speaker == "george"
    ]
    first = [u for u in own if int(u.audio.stem.split("_")[-1]) < 5]
    return first, [u for u in own if u not in first], asr.adapt(first, jobs=1)


def test_fifty_clips_halve_a_speakers_errors(george, digits, tmp_path):
    _, rest, model = george
    model.save(tmp_path / "george.model")
    before, after = (
        asr.evaluate_corpus(recognizer, rest, jobs=1, adapt=False).wer
        for recognizer in (digits, digits.with_model(tmp_path / "george.model"))
    )
    report = model.provenance["adaptation"]
    assert after <= before / 2
    assert (report["methods"], report["aside"]) == (["fmllr", "mllr", "map"], 10)
    assert report["fit"][1] > report["fit"][0]


def test_an_adapted_model_still_rejects_its_speakers_other_words(george, tmp_path):
    _, rest, model = george
    (tmp_path / "low.txt").write_text("zero\none\ntwo\nthree\nfour\n")
    recognizer = asr.Recognizer(tmp_path / "low.txt", model=model)
    results = transcribe_corpus(recognizer, rest[::2], jobs=1, adapt=False)
    accepted = np.array([result.status == "match" for result in results.values()])
    inside = np.array([u.audio.name[0] < "5" for u in rest[::2]])
    assert accepted[inside].mean() > 0.8
    assert accepted[~inside].mean() < 0.3


def test_adapt_needs_no_text_and_passes_over_a_bad_file(cli, tmp_path):
    for name in "story.flac", "timer.flac", "door.flac":
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "bad.wav").write_bytes(b"not audio")
    run = cli("adapt", tmp_path, "-o", tmp_path / "out.model", "--format", "json", "-j", 1)
    report = json.loads(run.out)
    assert (run.status, report["methods"], report["clips"]) == (0, ["fmllr"], 3)
    assert "bad.wav" in run.err and "wer" not in report
    assert load_model(tmp_path / "out.model").tying_id == load_model().tying_id


@pytest.mark.parametrize("method", ["mllr", "map"])
def test_moving_means_moves_the_garbage_pdf_too(method):
    original = load_model()
    model = asr.adapt(asr.read_corpus(EXAMPLES / "corpus.tsv")[:2], method=method, jobs=1)
    garbage = original.emissions.owners == original.garbage_pdf
    assert np.abs(model.emissions.means - original.emissions.means)[garbage].max() > 0.05


def test_adapt_says_when_it_has_too_little(cli, tmp_path):
    shutil.copy(EXAMPLES / "stop.flac", tmp_path)
    (tmp_path / "stop.txt").write_text("stop")
    run = cli("adapt", tmp_path, "-o", tmp_path / "out.model")
    assert run.status == 2 and "too little" in run.err
    assert not (tmp_path / "out.model").exists()
    with pytest.raises(asr.AsrError, match="fmllr"):
        asr.adapt(tmp_path, method="fmlr")


def test_only_known_speakers_with_enough_speech_get_a_transform(george, digits):
    first, *_ = george
    brief, unknown = replace(first[0], speaker="brief"), replace(first[1], speaker=None)
    decoders = speaker_decoders(digits.decoder, [brief, unknown, *first[2:]], jobs=1)

    assert list(decoders) == [("brief", ""), ("george", "")]
    assert decoders["brief", ""].model.emissions is digits.model.emissions
    assert decoders["george", ""].model.emissions is digits.model.speaker_adapted


def test_the_second_pass_does_not_depend_on_the_jobs(george, digits):
    one, two = (transcribe_corpus(digits, george[0][::2], jobs=jobs) for jobs in (1, 2))
    assert list(one.items()) == list(two.items())


def test_evaluate_counts_an_unreadable_file_and_goes_on(cli, tmp_path):
    (tmp_path / "bad.wav").write_bytes(b"not audio")
    rows = (
        f"audio\ttext\tspeaker\nbad.wav\tstop\ta\n{EXAMPLES}/door.flac\tUnlock the front door.\ta\n"
    )
    (tmp_path / "corpus.tsv").write_text(rows)
    (tmp_path / "g.txt").write_text("stop\nunlock the front door\n")
    run = cli("evaluate", tmp_path / "corpus.tsv", "-g", tmp_path / "g.txt", "--format", "json")
    report = json.loads(run.out)
    assert (run.status, report["wer"], list(report["unreadable"])) == (1, 20.0, ["bad"])
    assert "bad.wav" in run.err
