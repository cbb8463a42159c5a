import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.corpus.transcripts import read_parts
from wfst_asr.corpus.turns import Transcript


def said(*parts):
    return " ".join(f"{who or ''}/{word}" for part in parts for word, _, _, who in part.words())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Q: Why?\nBOB: Just\nso.", "Q/Why? BOB/Just BOB/so."),
        ("Q: Why? BOB: So.", "Q/Why? BOB/So."),
        ("Intro\n>> DR. NG (V.O.): Hi", "/Intro DR. NG/Hi"),
        ("Anna: Hi.\nSpeaker 2: Yes", "Anna/Hi. Speaker 2/Yes"),
        ("[SPEAKER_00]: Hi", "SPEAKER_00/Hi"),
        ("Zoë: A. Bob: B. Zoë: C. Bob: D.", "Zoë/A. Bob/B. Zoë/C. Bob/D."),
        ("Q: Is it OK. BOB: Yes", "Q/Is Q/it Q/OK. BOB/Yes"),
        ("Q: Why? No. BOB: So", "Q/Why? Q/No. BOB/So"),
        ("HE SAID: GO", "/HE /SAID: /GO"),
        ("Note: it is open", "/Note: /it /is /open"),
        ("Hello, Dr. Ng: it's 10:30", "/Hello, /Dr. /Ng: /it's /10:30"),
        ("He said: go\nHe said: no", "/He /said: /go /He /said: /no"),
    ],
)
def test_labels_name_speakers_and_other_colons_are_text(text, expected):
    assert said(Transcript.of(text)) == expected


@given(st.lists(st.sampled_from(["BOB:", "Ann:", "a.", "b", " ", "\n", "-", "[", "]:", "Q"])))
def test_words_keep_their_places_and_only_labels_are_lost(pieces):
    text = "".join(pieces)
    words = list(Transcript.of(text).words())

    assert all(text[first:end] == word for word, first, end, _ in words)
    assert [word[1] for word in words] == sorted({word[1] for word in words})
    if ":" not in text:
        assert "".join(word[0] for word in words) == "".join(text.split())


def test_a_voice_or_a_label_lasts_to_the_end_of_its_cue(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\n00:01.000 --> 00:02.000\n<v.loud A &amp; B>Hi\nthere</v> <v Cy>Yes\n\n"
        "00:03.000 --> 00:04.000\nWell\n\n00:05.000 --> 00:06.000\n- BOB: No\n\n"
        "00:07.000 --> 00:08.000\nso\n"
    )

    assert said(*read_parts(tmp_path / "a.vtt")) == "A & B/Hi A & B/there Cy/Yes /Well BOB/No /so"


@pytest.mark.parametrize(
    ("speakers", "channels", "expected"),
    [(2, 2, [1, 2]), (3, 2, [1, 1, 2]), (4, 2, [1, 1, 2, 2]), (1, 2, [None]), (2, 1, [None] * 2)],
)
def test_the_first_half_of_the_tiers_is_on_the_left(speakers, channels, expected):
    parts = [Transcript("", (), tier=(place, speakers)) for place in range(speakers)]

    assert [part.channel(channels) for part in parts] == expected
