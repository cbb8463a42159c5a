import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wfst_asr as asr
from wfst_asr.compiler.sources import pronouncer_for
from wfst_asr.corpus.textgrid import read_tiers
from wfst_asr.corpus.turns import Transcript
from wfst_asr.decode.align.text import Text

ROOT = Path(__file__).parents[2]
EXAMPLES, RATE = ROOT / "examples", 16000
STORY, TEXT = EXAMPLES / "story.flac", "And Mr. John walked 10 meters, in 1984."
DOOR, LIGHTS = "Unlock the front door.", "Turn on the kitchen lights."


@pytest.fixture(scope="module")
def aligner():
    return asr.Aligner()


def clip(name):
    return asr.read_audio(EXAMPLES / name, RATE)


def missing(result):
    return [word.text for word in result.words if word.status == "missing"]


def write_grid(path, **tiers):
    """Write a short TextGrid with these (start, end, text) intervals on each tier."""
    body = "".join(
        f'"IntervalTier" "{name}" 0 9 {len(own)}\n' + "".join(f'{a} {b} "{t}"\n' for a, b, t in own)
        for name, own in tiers.items()
    )
    path.write_text(f'"ooTextFile"\n"TextGrid"\n0 9 <exists> {len(tiers)}\n{body}')


def labelled(path):
    return {t.name: [each for each in t.intervals if each.text] for t in read_tiers(path)}


@pytest.fixture
def corpus(tmp_path):
    """Ann, on the left, tells the story from 1 s. Bob speaks over her from 2 s, and at 6 s."""
    audio = np.zeros((9 * RATE, 2), np.float32)
    for side, start, name in (0, 1, "story.flac"), (1, 2, "lights.wav"), (1, 6, "door.flac"):
        samples = clip(name)
        audio[start * RATE :][: len(samples), side] = samples
    (folder := tmp_path / "c/day 1").mkdir(parents=True)
    soundfile.write(folder / "talk.wav", audio, RATE)
    bob = [(2, 5, LIGHTS), (6, 9, DOOR)]
    write_grid(folder / "talk.TextGrid", Ann=[(1, 5.5, TEXT)], Bob=bob, notes=[(0, 9, "windy")])
    return tmp_path / "c"


@pytest.mark.parametrize("kind", ["rain", "chainsaw"])
def test_noise_before_a_sentence_holds_no_word(aligner, shared, kind):
    files = sorted((shared / "data/noise" / kind).glob("*.opus"))[:3]
    noise = np.concatenate([asr.read_audio(file, RATE) for file in files])
    words = aligner.align(np.append(noise, clip("story.flac")), TEXT, RATE).words

    assert all(word.start and word.start >= len(noise) / RATE for word in words)


@pytest.mark.parametrize(
    ("text", "marked", "extra"),
    [
        ("And then Mr. John walked 20 meters, in 1984.", ["then", "20"], 1),
        ("And Mr. John jumped 10 long meters, in 1984.", ["jumped", "long"], 1),
        ("And Mr. John walked meters, in 1984.", [], 1),
    ],
)
def test_single_words_that_differ_are_marked(aligner, text, marked, extra):
    result = aligner.align(STORY, text)

    assert (result.status, missing(result), len(result.extra)) == ("match", marked, extra)


def test_strict_times_every_word_in_order(aligner):
    samples = np.concatenate([clip("story.flac"), clip("lights.wav"), clip("door.flac")] * 3)
    text = f"Well. {TEXT} {LIGHTS} Purple monkeys. {DOOR} " * 3 + "Amen."
    result = aligner.align(samples, text, RATE, strict=True)
    loose = aligner.align(samples, text, RATE).words

    assert (result.status, missing(result)) == ("match", [])
    times = [time for word in result.words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert all(word.start < word.end for word in result.words)
    for strict, usual in zip(result.words, loose, strict=True):
        assert strict.text != "kitchen" or strict.start == pytest.approx(usual.start, abs=0.03)
    with pytest.raises(asr.AsrError, match="too short for its text"):
        aligner.align(STORY, TEXT * 30, strict=True)


def test_speaker_labels_are_not_speech(aligner, tmp_path):
    samples, script = np.append(clip("lights.wav"), clip("door.flac")), f"Q: {LIGHTS}\nBOB: {DOOR}"
    result = aligner.align(samples, script, RATE)
    asr.save_alignment(result, tmp_path / "a.vtt")

    assert (result.text, result.extra) == (f"{LIGHTS} {DOOR}", [])
    assert [script[w.char_start : w.char_end] for w in result.words] == result.text.split()
    assert "<v BOB>Unlock" in (tmp_path / "a.vtt").read_text()
    for each in result, aligner.align(samples, tmp_path / "a.vtt", RATE):
        assert [word.speaker for word in each.words] == ["Q"] * 5 + ["BOB"] * 4


def test_a_folder_of_textgrids_is_mirrored_with_tiers_for_each_speaker(cli, corpus, tmp_path):
    shutil.copy(STORY, corpus / "day 1/bad.flac")
    (corpus / "day 1/bad.TextGrid").write_text("not a grid")
    run = cli("align", corpus, "--format", "textgrid", "--no-punctuation", "-o", tmp_path / "out")
    tiers = labelled(tmp_path / "out/day 1/talk.TextGrid")

    assert "bad.TextGrid" in run.err
    assert list(tiers) == ["Ann - words", "Ann - phones", "Bob - words", "Bob - phones"]
    assert " ".join(w.text for w in tiers["Ann - words"]) == "And Mr John walked 10 meters in 1984"
    assert [int(w.start // 6) for w in tiers["Bob - words"]] == [0] * 5 + [1] * 4
    assert tiers["Ann - words"][0].start == pytest.approx(1.28, abs=0.1)
    assert 2 < tiers["Bob - words"][0].start < tiers["Ann - words"][-1].start


def test_a_textgrid_is_followed_for_one_recording_and_so_is_its_output(cli, corpus, tmp_path):
    audio, grid = corpus / "day 1/talk.wav", corpus / "day 1/talk.TextGrid"
    cli("align", audio, grid, "-o", tmp_path / "a.TextGrid", "--cut", tmp_path / "cut")
    again = json.loads(cli("align", "-", tmp_path / "a.TextGrid", stdin=audio.read_bytes()).out)
    rows = [row.split() for row in cli("align", audio, grid, "--format", "ctm").out.splitlines()]

    assert [(w["speaker"], w["status"]) for w in again["words"]] == (
        [("Ann", "aligned")] * 8 + [("Bob", "aligned")] * 9
    )
    assert [row[1] for row in rows] == ["1"] * 8 + ["2"] * 9
    clips = asr.read_corpus(tmp_path / "cut")
    assert [(u.speaker, u.text) for u in clips] == [("Ann", TEXT), ("Bob", LIGHTS), ("Bob", DOOR)]
    assert all(not missing(result) for _, result in asr.Aligner().align_corpus(clips, jobs=1))


def test_no_output_replaces_a_corpus_s_textgrid(cli, corpus):
    before = (grid := corpus / "day 1/talk.TextGrid").read_text()
    run = cli("align", corpus, "--format", "textgrid", "-o", corpus)

    assert (run.status, grid.read_text()) == (2, before)
    assert "one of the inputs" in run.err


def test_a_channel_can_be_picked(aligner, corpus):
    audio = corpus / "day 1/talk.wav"
    result = aligner.align(audio, f"{LIGHTS} {DOOR}", channel=2)

    assert (missing(result), result.extra) == ([], [])
    with pytest.raises(asr.AsrError, match="no channel 3"):
        aligner.align(audio, DOOR, channel=3)


def test_a_table_s_segments_keep_the_recording_s_times(cli, corpus, tmp_path):
    rows = (6, 9, DOOR), (30, 31, "Late."), (2, 5, LIGHTS)
    (table := corpus / "t.tsv").write_text(
        "audio\tstart\tend\ttext\taudio_channel\n"
        + "".join(f"day 1/talk.wav\t{start}\t{end}\t{text}\t2\n" for start, end, text in rows)
    )
    first = json.loads(cli("align", table).out.splitlines()[0])
    run = cli("align", table, "-o", tmp_path / "out")
    words = json.loads((tmp_path / "out/talk.json").read_text())["words"]

    assert 6 < first["words"][0]["start"] < 7
    assert run.status == 1
    assert [w["start"] and int(w["start"] // 6) for w in words] == [0] * 5 + [1] * 4 + [None]


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_retiming_moves_the_times_and_nothing_else(cli, aligner, tmp_path, suffix):
    mark, head = (",", "") if suffix == "srt" else (".", "WEBVTT\r\n\r\nNOTE kept\r\n\r\n")
    texts = "<i>And Mr. John\r\nwalked</i>", "♪", "BOB: 10 meters,  in 1984."
    cues = "".join(f"{n}\r\n@ line:0\r\n{text}\r\n\r\n" for n, text in enumerate(texts, 7))
    template = f"\ufeff{head}{cues}".replace("@", "{} --> {}")
    old = [f"00:01:{second}{mark}000" for second in range(10, 16)]
    (path := tmp_path / f"a.{suffix}").write_bytes(template.format(*old).encode())

    out = tmp_path / f"b.{suffix}"
    assert cli("align", STORY, path, "--retime", "-o", out).status == 0

    words = aligner.align(STORY, TEXT).words
    times = [part[:12] for part in out.read_bytes().decode().replace("--> ", "\n").split("\n")]
    times = [time for time in times if time.startswith("00:")]
    seconds = [float(time[6:].replace(",", ".")) for time in times]
    assert out.read_bytes().decode() == template.format(*times)
    assert [seconds[0], seconds[4], seconds[5]] == [words[0].start, words[4].start, words[-1].end]
    assert seconds[0] < seconds[2] <= seconds[4]
    assert "only subtitles" in cli("align", STORY, EXAMPLES / "story.txt", "--retime").err


def test_times_within_a_cue_move_with_it(aligner, tmp_path):
    cue = "01:00.000 --> 01:04.000\nAnd Mr. John walked <01:02.000>10 meters, in 1984."
    (path := tmp_path / "a.vtt").write_text(f"WEBVTT\n\n{cue}\n")
    result = aligner.align(STORY, path)
    asr.save_alignment(result, tmp_path / "b.vtt", retime=True)

    middle = float((tmp_path / "b.vtt").read_text().split("<00:00:")[1][:6])
    assert middle == pytest.approx((result.words[0].start + result.words[-1].end) / 2, abs=0.002)


def test_phones_can_be_ipa(aligner):
    assert [p.text for p in aligner.align(STORY, TEXT, ipa=True).words[4].phones] == list("tɛn")


def test_a_word_has_the_readings_that_its_neighbours_give_it(aligner):
    model, source = aligner.model, Transcript.of("On 3 March, $5 million")
    passage = Text(source, model, pronouncer_for(model)).passage(0, 5)
    spoken = set(zip(passage.owner.tolist(), passage.spoken, strict=True))

    assert {(1, "third"), (1, "of"), (4, "dollars")} <= spoken


def test_german_is_aligned_or_asks_for_its_language(aligner, shared):
    pytest.importorskip("espeakng_loader")
    first = asr.read_corpus(shared / "data/german")[0]

    assert "--language" in aligner.align(first.audio, first.text).reason
    assert missing(asr.Aligner(language="de").align(first.audio, first.text)) == []


def test_a_second_cut_joins_the_first_and_a_repeat_adds_nothing(cli, tmp_path):
    for name, source, text in ("a", "story.flac", TEXT), ("b", "door.flac", DOOR):
        (tmp_path / name).mkdir()
        shutil.copy(EXAMPLES / source, tmp_path / name / "talk.flac")
        (tmp_path / name / "talk.txt").write_text(text)
    for name in "aba":
        files = tmp_path / name / "talk.flac", tmp_path / name / "talk.txt"
        assert cli("align", *files, "--cut", tmp_path / "cut").status == 0

    clips = asr.read_corpus(tmp_path / "cut")
    assert [u.text for u in clips] == [TEXT, DOOR]
    assert soundfile.info(clips[0].audio).duration > soundfile.info(clips[1].audio).duration + 1


def test_common_voice_keeps_its_audio_in_clips(tmp_path):
    (tmp_path / "clips").mkdir()
    shutil.copy(STORY, tmp_path / "clips/a.flac")
    (tmp_path / "test.tsv").write_text(f"client_id\tpath\tsentence\nann\ta.flac\t{TEXT}\n")

    assert asr.read_corpus(tmp_path / "test.tsv")[0].audio == tmp_path / "clips/a.flac"
