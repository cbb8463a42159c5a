import csv
import math
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.corpus.read import Utterance, read_corpus, write_corpus


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def summary(utterances):
    return [(u.id, u.text, u.speaker) for u in utterances]


@pytest.mark.parametrize(
    "table",
    [
        'audio\ttext\tspeaker\nw/a.wav\t"Oh, no\tann\nw/b.wav\tsay "Zoë"\t\n',
        '\ufeffAudio\tText \tSpeaker\r\nw/a.wav\t"""Oh, no"\tann\r\n\t\t\r\nw/b.wav\t"say ""Zoë"""',
        'speaker,text,audio\nann,"""Oh,\nno",w/a.wav\n\n,"say ""Zoë""",w\\b.wav\n',
        'sep=;\nMy audio;;\n;;\n"audio";text;speaker\nw/a.wav;"""Oh, no";ann\nw/b.wav;say "Zoë";',
        'client_id\tpath\tsentence\tvotes\nann\tw/a.wav\t"Oh, no\t2\n\tw/b.wav\tsay "Zoë"\t0\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, tmp_path):
    assert read_corpus(make(tmp_path, {"c.csv": table}) / "c.csv") == [
        Utterance("a", tmp_path / "w/a.wav", '"Oh, no', "ann"),
        Utterance("b", tmp_path / "w/b.wav", 'say "Zoë"', None),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a.wav\thello\n", ":1: .*header"),
        ("audio\tspeaker\na.wav\tann\n", ":1: .*no text column"),
        ("audio,text,text\n", ":1: two columns"),
        ("audio,text\na.wav,hi\nb.wav,well, no\n", ":3: .*3 cells"),
        ('audio,text\na.wav,"hi\nb.wav,no\n', ":2: .*quotes"),
        ("audio\ttext\n\nb.wav hello\n", ":3: .*both"),
        ("audio\ttext\n\thello\n", ":2: .*audio path"),
        ("audio\ttext\tstart\tend\na.wav\thi\t2\t1\n", ":2: .*not after"),
        ("audio\ttext\tstart\tend\na.wav\thi\t0:02\t9\n", ":2: .*not a time"),
        ("audio\ttext\n", "no utterances"),
    ],
)
def test_a_faulty_table_names_its_line(table, message, tmp_path):
    with pytest.raises(AsrError, match=message):
        read_corpus(make(tmp_path, {"c.tsv": table}) / "c.tsv")


def test_ids_are_stems_where_those_are_unique(tmp_path):
    names = ["ann/1.wav", "bob/1.wav", "x.wav", "y.wav", "y.wav", "y-1.wav"]
    make(tmp_path, {"c.tsv": "\n".join(["audio", *names])})
    utterances = read_corpus(tmp_path / "c.tsv", need_text=False)
    assert [u.id for u in utterances] == ["ann-1", "bob-1", "x", "y-2", "y-3", "y-1"]
    assert {u.text for u in utterances} == {None}


def test_a_written_corpus_reads_back_and_runs_no_formula(tmp_path):
    utterances = [
        Utterance("a", tmp_path / "a.wav", '"Quoted", she said', None),
        Utterance("b-1", tmp_path / "=b.wav", "=1+1", "@ann", (0.0, 1.25)),
        Utterance("b-2", tmp_path / "=b.wav", "", "ann", (1.25, math.inf)),
    ]
    write_corpus(tmp_path / "c.tsv", utterances)
    assert read_corpus(tmp_path / "c.tsv") == utterances
    cells = csv.reader((tmp_path / "c.tsv").read_text().splitlines(), delimiter="\t")
    assert not any(cell.startswith(tuple("=+-@")) for row in cells for cell in row)


def test_a_folder_pairs_audio_with_text_and_names_speakers(tmp_path, caplog):
    make(tmp_path, {"wav/ann/a.wav": "", "wav/ann/a.txt": "Hello\r\nthere\n", "wav/ann/._a.wav": "",
                    "wav/bob/day/b.FLAC": "", "wav/bob/day/b.lab": "bye",
                    "wav/bob/c.wav": ""})  # fmt: skip
    assert summary(read_corpus(tmp_path)) == [("a", "Hello there", "ann"), ("b", "bye", "bob")]
    assert "c.wav" in caplog.text
    assert ("c", None, "bob") in summary(read_corpus(tmp_path, need_text=False))
    assert summary(read_corpus(tmp_path / "wav/ann")) == [("a", "Hello there", None)]


def test_librispeech_is_read_at_any_depth(tmp_path):
    make(tmp_path, {"dev/84/1/84-1.trans.txt": "84-1-0 HI THERE\n84-1-1 BYE\n",
                    "dev/84/1/._84-1.trans.txt": b"\xff", "dev/84/1/84-1-0.opus": ""})  # fmt: skip
    for folder in "", "dev", "dev/84/1":
        utterances = read_corpus(tmp_path / folder)
        assert summary(utterances) == [("84-1-0", "HI THERE", "84"), ("84-1-1", "BYE", "84")]
        assert [u.audio.name for u in utterances] == ["84-1-0.opus", "84-1-1.flac"]
        assert {u.voice for u in utterances} == {("84", "1")}


KALDI = {
    "data/train/wav.scp": "rec audio/my talk.wav\n",
    "data/train/segments": "u1 rec 0 1.5\nu2 rec 1.5 -1\n",
    "data/train/text": "u1 hello  there\nu2\n",
    "data/train/utt2spk": "u1 ann\nu2 bob\n",
    "audio/my talk.wav": "",
}


def test_a_kaldi_directory_with_segments(tmp_path):
    audio = make(tmp_path, KALDI) / "audio/my talk.wav"
    assert read_corpus(tmp_path / "data/train") == [
        Utterance("u1", audio, "hello there", "ann", (0, 1.5)),
        Utterance("u2", audio, "", "bob", (1.5, math.inf)),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wav.scp", "rec touch ran |\n", "wav.scp:1: .*never run"),
        ("wav.scp", "rec a.wav\nrec b.wav\n", "wav.scp:2: .*already"),
        ("segments", "u1 other 0 1\n", "segments:1: .*not in wav.scp"),
        ("text", "u1 a\nu2 b\nu3 c\n", "text:3: .*u3"),
        ("text", "u1 a\n", "u2 has no line"),
    ],
)
def test_a_faulty_kaldi_directory(name, content, message, tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, KALDI | {f"data/train/{name}": content}))
    with pytest.raises(AsrError, match=message):
        read_corpus("data/train")
    assert not Path("ran").exists()


SPHINX = {
    "etc/t.fileids": "set/ann/a\nset/bob/b\n",
    "etc/t.transcription": "<s> THE(2) END </s> (a)\nGO (b)\n",
    "wav/set/ann/a.sph": "",
    "wav/set/bob/b.raw": "",
}


def test_a_sphinx_list(tmp_path):
    utterances = read_corpus(make(tmp_path, SPHINX) / "etc/t.fileids")
    assert summary(utterances) == [("a", "THE END", "ann"), ("b", "GO", "bob")]
    assert all(u.audio.exists() for u in utterances)
    make(tmp_path, {"etc/t.transcription": "GO (b)\nTHE END (a)\n"})
    with pytest.raises(AsrError, match=":1: this line is for b"):
        read_corpus(tmp_path / "etc/t.fileids")


@pytest.mark.parametrize(
    ("corpus", "size"),
    [("an4/etc/an4_train.fileids", 948), ("librispeech/dev-clean-2", 1089), ("german", 450)],
)
def test_real_corpora(corpus, size, shared):
    utterances = read_corpus(shared / "data" / corpus)
    assert len({u.id for u in utterances}) == size
    assert all(u.text and u.speaker and u.audio.is_file() for u in utterances)


PIECES = ["audio", "text", "start", "rec", "u1", "1", "-1", "nan", *'\t,;|"\n ()\\/.é']
JUNK = st.binary() | st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.sampled_from([*list(KALDI)[:4], *list(SPHINX)[:2], "c.tsv"]), JUNK, st.booleans())
def test_any_content_gives_a_corpus_or_an_asr_error(tmp_path, name, junk, need_text):
    make(tmp_path, KALDI | SPHINX | {"c.tsv": ""} | {name: junk})
    for corpus in "data/train", "etc/t.fileids", "c.tsv":
        with suppress(AsrError):
            ids = [u.id for u in read_corpus(tmp_path / corpus, need_text=need_text)]
            assert 0 < len(ids) == len(set(ids))
