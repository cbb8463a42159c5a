"""Free text: confidences, long recordings, and lattices in each format."""

import shutil
import subprocess
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from rapidfuzz.distance import Levenshtein

import wfst_asr as asr
from wfst_asr.decode.dictation import lattice_of
from wfst_asr.lattice.slf import to_slf


@pytest.fixture(scope="module")
def loop(ngrams):
    return asr.Recognizer(lm=ngrams[1], beam=25, lattice_beam=12, adapt=False, fast=True)


@pytest.fixture(scope="module")
def lattice(loop, clip):
    return asr.word_lattice(loop, clip("timer"))


def test_the_lattices_best_path_is_the_searchs_own(loop, clip, lattice):
    [heard] = loop.hear(clip("timer"))
    best = lattice.pruned(0)
    times = [tuple(map(heard.seconds, ends)) for ends in heard.segments.word_frames().tolist()]

    assert [word.text for word in lattice.best_path()] == heard.spoken()
    assert [(word.start, word.end) for word in lattice.best_path()] == times
    assert best.costs.sum() == pytest.approx(heard.path.cost, abs=0.01)
    assert best.loglike.sum() == pytest.approx(heard.path.loglike.sum(), abs=0.2)


def test_word_confidence_is_a_probability_on_real_speech(shared):
    folder = shared / "data" / "an4" / "etc"
    recognizer, rows, lattices = asr.Recognizer(lm=folder / "an4.lm"), [], []
    corpus = asr.read_corpus(folder / "an4_test.fileids")[::3]
    for utterance in corpus:
        words = recognizer.transcribe(utterance.audio).words
        for run in Levenshtein.opcodes([word.text for word in words], utterance.text.split()):
            rows += [(w.confidence, run.tag == "equal") for w in words[run.src_start : run.src_end]]
        lattices.append(asr.word_lattice(recognizer, utterance.audio))
    confidence, right = np.array(sorted(rows)).T

    for third in np.array_split(np.arange(len(rows)), 3):
        assert confidence[third].mean() == pytest.approx(right[third].mean(), abs=0.2)
    assert confidence[right == 1].mean() > confidence[right == 0].mean() + 0.1
    assert asr.oracle_error_rate(lattices, [u.text for u in corpus]) < 70 * (1 - right.mean())


def test_nbest_spans_the_pieces_of_a_long_recording(loop, clip, tmp_path):
    hush = np.random.default_rng(0).normal(0, 1e-4, 16000 * 24).astype(np.float32)
    timer, door = (asr.read_audio(clip(name), 16000) for name in ("timer", "door"))
    samples = np.concatenate([timer, hush, hush, door])
    pieces = [lattice_of(heard).nbest(8) for heard in loop.hear(samples, 16000)]
    result = loop.with_options(nbest=8).transcribe(samples, 16000)
    ranked = sorted(product(*pieces), key=lambda way: -np.prod([one.confidence for one in way]))
    texts = dict.fromkeys(" ".join(one.text for one in way if one.text) for way in ranked)
    whole = asr.word_lattice(loop, samples, 16000)

    assert len(pieces) > 1 and result.words[-1].start > 48
    assert [one.text for one in result.nbest] == list(texts)[:8]
    assert [one.text for one in whole.nbest(8)] == list(texts)[:8]
    soundfile.write(tmp_path / "long.wav", samples, 16000, "FLOAT")
    [shared_out] = asr.transcribe_batch(loop, asr.list_recordings(tmp_path), jobs=2)
    assert shared_out.words == result.words


def test_rejection_happens_only_when_asked_for(loop, clip, transcribe, ngrams):
    assert loop.with_options(threshold=0.999).transcribe(clip("timer")).status == "match"
    [result] = transcribe(clip("timer"), "--lm", ngrams[3], "--reject", "--threshold", 0.999)
    assert (result["status"], result["text"]) == ("no_match", "") and "timer" in result["nearest"]
    assert transcribe(clip("timer"), "--lm", ngrams[3], "--reject")[0]["status"] == "match"


@pytest.mark.parametrize("length", [0, 1, 500, 16000])
def test_silence_of_any_length_gives_no_match_and_a_lattice(loop, length):
    silence = np.zeros(length, np.float32)

    assert loop.with_options(nbest=3).transcribe(silence, 16000).status == "no_match"
    assert asr.word_lattice(loop, silence, 16000).oracle_errors("one two") <= 2


@pytest.mark.parametrize("lattice_beam", [0, 6])
def test_noise_is_no_word_and_an_unknown_word_is_only_in_the_text(ngrams, clip, lattice_beam):
    graph = asr.Recognizer(lm=ngrams[3]).graph
    words = tuple({"set": "[noise]", "timer": "<UNK>"}.get(word, word) for word in graph.words)
    foreign = asr.Recognizer(graph=replace(graph, words=words), lattice_beam=lattice_beam, nbest=2)
    result = foreign.transcribe(clip("timer"))

    assert result.text == result.nbest[0].text and result.text.startswith("a <UNK> for twenty")
    assert [word.text for word in result.words[:3]] == ["a", "for", "twenty"]


def test_rescoring_gives_what_decoding_with_the_larger_ngram_does(ngrams, clip, lattice, cli):
    rescored = asr.Rescorer(ngrams[1], ngrams[3])(lattice).pruned(0)
    [direct] = asr.Recognizer(lm=ngrams[3], beam=25, adapt=False, fast=True).hear(clip("timer"))
    arguments = "--lm", ngrams[1], "--rescore", ngrams[3], "--beam", 25, "--lattice-beam", 12
    done = cli("transcribe", clip("timer"), *arguments, "--mbr", "--no-adapt", "--fast")

    assert [word.text for word in rescored.best_path()] == direct.spoken()
    assert done.out.split() == [word.text for word in rescored.mbr()]
    assert rescored.costs.sum() == pytest.approx(direct.path.cost, abs=0.05)


def test_an_slf_file_holds_the_times_and_both_scores(lattice, tmp_path):
    asr.save_lattice(lattice, tmp_path / "a.slf")
    rows = [
        dict(field.split("=") for field in line.split())
        for line in (tmp_path / "a.slf").read_text().splitlines()
    ]
    header = {key: value for row in rows[:5] for key, value in row.items()}
    arcs, scale = [row for row in rows if "J" in row], float(header["lmscale"])

    assert [float(row["t"]) for row in rows if "I" in row] == lattice.seconds.tolist()
    assert (int(header["N"]), int(header["L"])) == (len(lattice.seconds), len(arcs))
    assert [row["W"] for row in arcs] == [lattice.words[n] or "!NULL" for n in lattice.label]
    scores = [float(row["a"]) / scale + float(row["l"]) for row in arcs]
    assert scores == pytest.approx(-lattice.costs, abs=0.01)
    odd = replace(lattice, words=("", *["'em a\\b"] * (len(lattice.words) - 1)))
    assert r"W=\'em\040a\\b " in to_slf(odd, "a")


@pytest.mark.skipif(not shutil.which("fstshortestpath"), reason="needs libfst-tools")
def test_openfsts_tools_find_the_same_best_sentence(ngrams, clip, cli, tmp_path):
    options = "--lm", ngrams[1], "--lattice", tmp_path, "--lattice-format", "fst"
    done = cli("transcribe", clip("timer"), *options)
    script = "fstshortestpath timer.fst | fstrmepsilon | fsttopsort"
    script += " | fstprint --acceptor --isymbols=timer.syms"
    printed = subprocess.check_output(script, shell=True, cwd=tmp_path, text=True)

    assert [line.split()[2] for line in printed.splitlines()[:-1]] == done.out.split()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_picture_shows_words_as_text(lattice, tmp_path):
    words = tuple(word.replace("timer", 'timer"<b>') for word in lattice.words)
    asr.save_lattice(replace(lattice, words=words), tmp_path / "a.svg")

    assert 'timer"<b> ' in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    with pytest.raises(asr.AsrError, match=r"\.slf"):
        asr.save_lattice(lattice, tmp_path / "a.lat")
