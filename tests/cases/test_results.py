"""Audio in its many forms, batches, and what `transcribe` prints."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr

import wfst_asr as asr

LIGHTS = "turn on the kitchen lights"


@pytest.fixture(scope="module")
def orders(shared):
    folder = shared / "data" / "coffee-orders"
    return folder / "coffee.jsgf", sorted((folder / "audio").iterdir())


def test_rate_channels_and_encoding_do_not_change_the_text(orders, transcribe, tmp_path):
    grammar, files = orders
    samples = asr.read_audio(files[0], 16000)
    wide = soxr.resample(samples, 16000, 44100)
    soundfile.write(tmp_path / "a.wav", np.column_stack([wide, wide / 2]), 44100)
    soundfile.write(tmp_path / "b.wav", soxr.resample(samples, 16000, 8000), 8000)
    soundfile.write(tmp_path / "c.wav", samples, 16000, "FLOAT")
    soundfile.write(tmp_path / "d.wav", samples, 16000, "PCM_16")
    recognizer = asr.Recognizer(grammar, reject=False)
    texts = [result["text"] for result in transcribe(tmp_path, "-g", grammar, "--no-reject")]
    texts += [recognizer.transcribe(x, 16000).text for x in (samples, np.int16(samples * 32767))]

    assert texts[0] and texts == texts[:1] * 6


def test_sixty_files_give_the_same_results_in_reverse(orders, transcribe):
    grammar, files = orders
    forward = transcribe(*files[:60], "-g", grammar, "--jobs", 1)
    backward = transcribe(*reversed(files[:60]), "-g", grammar, "--jobs", 2)

    assert [result["audio"] for result in forward] == list(map(str, files[:60]))
    assert forward == backward[::-1]


@pytest.mark.parametrize("free", [False, True])
def test_nbest_lists_different_sentences_with_falling_probabilities(free, clip, ngrams, cli):
    source = ("--lm", ngrams[1]) if free else ("-g", "home", "--no-reject")
    arguments = "transcribe", clip("timer"), *source, "--nbest", 10, "--lattice-beam", 20
    result = json.loads(cli(*arguments, "--beam", 30, "--format", "json").out)
    texts, shares = zip(*((one["text"], one["confidence"]) for one in result["nbest"]), strict=True)
    lines = [line.split("\t") for line in cli(*arguments, "--beam", 30).out.splitlines()]

    assert 1 < len(set(texts)) == len(texts) <= 10
    assert texts[0] == result["text"]
    assert shares[0] <= result["confidence"]  # which counts all sentences with the same slots
    assert list(shares) == sorted(shares, reverse=True) and sum(shares) <= 1.001
    assert [(int(rank), text) for rank, _, text in lines] == list(enumerate(texts, 1))


@pytest.mark.parametrize("free", [False, True])
def test_times_lie_within_a_four_second_file_that_is_cut_off(free, clip, ngrams):
    parts = [asr.read_audio(clip(name), 16000) for name in ("timer", "story")]
    samples = np.concatenate(parts)[4800:][:64000]
    recognizer = asr.Recognizer(lm=ngrams[3]) if free else asr.Recognizer("home", reject=False)
    words = recognizer.transcribe(samples, 16000).words
    times = [0, *(time for word in words for time in (word.start, word.end)), 4]

    assert words and times == sorted(times)


def test_bad_audio_does_not_stop_a_batch(clip, transcribe, cli, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "cut.wav").write_bytes(clip("lights").read_bytes()[:9000])
    soundfile.write(tmp_path / "nan.wav", np.full(8000, np.nan), 16000, "FLOAT")
    bad = [tmp_path / name for name in ("text.wav", "cut.wav", "nan.wav", "none.wav", "x" * 300)]
    results = transcribe(*bad, clip("lights"), "-g", "home", "--no-reject", status=1)
    done = cli("transcribe", bad[0], clip("lights"), "-g", "home", "--no-reject")

    assert [result["status"] for result in results] == ["error"] * 5 + ["match"]
    assert all(path.name in r["reason"] for path, r in zip(bad, results, strict=False))
    assert (done.status, done.out) == (1, f"\n{LIGHTS}\n") and "text.wav" in done.err


def test_no_match_is_explained_beside_the_text(clip, cli):
    done = cli("transcribe", clip("lights"), "-g", "home", "--threshold", 1)

    assert (done.status, done.out) == (0, "\n")
    assert "lights.wav: no match" in done.err and LIGHTS in done.err


def test_raw_audio_takes_its_rate_from_the_option(clip, cli, tmp_path):
    samples = soxr.resample(asr.read_audio(clip("lights"), 16000), 16000, 32000)
    (raw := tmp_path / "a.raw").write_bytes(np.int16(samples * 32000).tobytes())
    arguments = "-g", "home", "--no-reject", "--sample-rate", 32000

    assert cli("transcribe", raw, *arguments).out.strip() == LIGHTS
    assert cli("transcribe", "-", *arguments, stdin=raw.read_bytes()).out.strip() == LIGHTS
    piped = cli("transcribe", "-", *arguments, "--format", "srt", stdin=clip("door").read_bytes())
    assert "unlock the front door" in piped.out


def test_several_inputs_get_distinct_ids_and_files(clip, cli, tmp_path):
    audio = [tmp_path / name for name in ("a/x.wav", "b/x.wav", "b/A-X.wav", "b/-$(y)\n.wav")]
    for path in audio:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(clip("lights"), path)
    arguments, out = ("transcribe", *audio, "-g", "home", "--no-reject"), tmp_path / "out"
    refused = cli(*arguments, "--format", "srt")
    ctm = cli(*arguments, "--format", "ctm").out

    assert refused.status == 2 and "--output" in refused.err
    assert len({line.split()[0] for line in ctm.splitlines()}) == 4
    assert cli(*arguments, "--format", "vtt", "-o", out, "--lattice", out).out == ""
    for extension, content in ("vtt", LIGHTS), ("slf", "W=kitchen"):
        files = list(out.glob(f"*.{extension}"))
        assert len({file.name.lower() for file in files}) == 4
        assert all(content in file.read_text() and "$" not in file.name for file in files)


def test_a_corpus_brings_its_ids_and_its_speakers_are_adapted_to(shared, transcribe, tmp_path):
    folder = shared / "data" / "an4" / "etc"
    corpus = asr.read_corpus(folder / "an4_test.fileids")[:5]
    asr.write_corpus(tmp_path / "five.tsv", corpus)
    arguments, files = ("--lm", folder / "an4.lm", "--fast"), [each.audio for each in corpus]
    adapted = transcribe(tmp_path / "five.tsv", *arguments)
    plain = transcribe(tmp_path / "five.tsv", *arguments, "--no-adapt")

    def words(results):
        return [result["words"] for result in results]

    assert [result["id"] for result in adapted] == [utterance.id for utterance in corpus]
    assert words(plain) == words(transcribe(*files, *arguments, "--no-adapt")) != words(adapted)
    assert words(transcribe(*files, *arguments, "--same-speaker")) == words(adapted)


@pytest.mark.parametrize(
    "arguments, remedy",
    [
        (["--mbr"], "n-grams"),
        (["--rescore", "big.arpa"], "--old-lm"),
        (["--lattice", "out", "--lattice-beam", 0], "wider"),
        (["--nbest", 3, "--format", "ctm"], "json"),
        (["--beam", "nan"], "beam"),
    ],
)
def test_options_that_cannot_work_are_refused(clip, cli, arguments, remedy):
    done = cli("transcribe", clip("stop"), "-g", "home", *arguments)

    assert (done.status, done.out) == (2, "") and remedy in done.err


def test_free_text_adapts_to_each_clip_alone_unless_told_not_to(clip, ngrams):
    twice = asr.Recognizer(lm=ngrams[1], fast=True)
    once, plain = twice.with_options(adapt=False), twice.model.frontend

    (first,), (other,), (again,) = (twice.hear(clip(name)) for name in ("timer", "door", "timer"))
    (unadapted,), (brief,) = once.hear(clip("timer")), twice.hear(clip("stop"))

    assert "twenty five minutes" in " ".join(first.spoken())
    assert unadapted.decoder.model.frontend is brief.decoder.model.frontend is plain
    assert first.decoder.model.emissions is twice.model.speaker_adapted
    assert first.path.cost == again.path.cost != unadapted.path.cost
    assert other.decoder.model.frontend is not first.decoder.model.frontend
