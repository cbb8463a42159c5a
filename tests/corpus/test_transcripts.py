from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.corpus.textgrid import read_tiers
from wfst_asr.corpus.transcripts import read_segmentation, read_transcript

SAMPLES = {
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>Tom & Zoë,</i>\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\nit's\n1984\n\n",
    "a.vtt": "WEBVTT - a film\nKind: captions\n\nNOTE not said\n\nintro\n"
    "00:01.000 --> 00:02.000 align:start\n<v Ann>Tom &amp; Zoë,\n\nNOTE\nnor this\n\n"
    "00:03.000 --> 00:04.000\nit's <00:03.500><c>1984</c>\n",
    "a.TextGrid": '"ooTextFile"\n"TextGrid"\n0 4 <exists> 2 ! a comment, 7\n'
    '"IntervalTier" "phones" 0 4 2\n0 5e-1 ""\n0.5 4 "T"\n'
    '"IntervalTier" "words" 0 4 3\n0 1 "Tom & Zoë,"\n1 2 "sil"\n2 4 "it\'s\n1984"\n',
    "a.lab": "Tom & Zoë,\nit's 1984\n",
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_format_gives_the_spoken_text(name, newline, tmp_path):
    (tmp_path / name).write_text(SAMPLES[name], "utf-8-sig", newline=newline)
    assert read_transcript(tmp_path / name).split() == ["Tom", "&", "Zoë,", "it's", "1984"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "empty"),
        ("a.vtt", "WEBVTT\n", "empty"),
        ("a.srt", "just words\n", "no subtitle cues"),
        ("a.srt", SAMPLES["a.srt"] + "3\n00:00 --> soon\nhi\n", ":11: .*times"),
        ("a.TextGrid", SAMPLES["a.TextGrid"][:-20], "truncated"),
        ("a.TextGrid", SAMPLES["a.TextGrid"].replace("0 4 3", "0 4 2"), "more than"),
    ],
)
def test_a_faulty_transcript_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(AsrError, match=message):
        read_transcript(tmp_path / name)


def test_every_public_textgrid_is_read(shared):
    grids = {path.stem: path for path in (shared / "formats/textgrid").glob("*/*.TextGrid")}
    assert len(grids) == 17
    for name, path in grids.items():
        assert read_tiers(path)
        if name.startswith("mary"):
            assert read_transcript(path) == "mary rolled the barrel"
            assert "ə" in [phone for phone, _, _ in read_segmentation(path)[name]]
        if name.startswith("bobby_words"):
            assert read_transcript(path) == "BOBBY RIPPED THE LEDGER"
    assert read_tiers(grids["long_format"])[:2] == read_tiers(grids["short_format"])[:2]
    assert read_transcript(grids["textgrid_to_merge"], tier="Sarah") == "03a 03b 03c"
    with pytest.raises(AsrError, match="phones but no words"):
        read_transcript(grids["bobby_phones"])


def test_phone_times_come_from_a_ctm_a_textgrid_or_a_folder(tmp_path):
    (tmp_path / "a.TextGrid").write_text(SAMPLES["a.TextGrid"], "utf-16")
    (tmp_path / "p.ctm").write_text(";; phones\na 1 0.5 3.5 T 0.9\na 1 0 0.5 SIL\n")
    for name in "a.TextGrid", "p.ctm", "":
        assert read_segmentation(tmp_path / name) == {"a": [("SIL", 0, 0.5), ("T", 0.5, 4)]}
    (tmp_path / "p.ctm").write_text("a 1 0 0.5 SIL\na 1 0.5 -1 T\n")
    with pytest.raises(AsrError, match=":2: '-1' is not a time"):
        read_segmentation(tmp_path / "p.ctm")


@given(
    st.integers(0, 200),
    st.integers(0, 9),
    st.binary(max_size=9) | st.sampled_from([b'"', b"9e999"]),
)
def test_damaged_files_give_text_or_an_asr_error(tmp_path, place, length, junk):
    for name, content in (SAMPLES | {"a.ctm": "a 1 0.5 3.5 T 0.9\n" * 12}).items():
        data = content.encode()
        (tmp_path / name).write_bytes(data[:place] + junk + data[place + length :])
        for reader in read_transcript, read_segmentation:
            with suppress(AsrError):
                assert reader(tmp_path / name)
