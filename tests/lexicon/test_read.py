import pickle
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError, Faults, SourceError
from wfst_asr.core.phones import PhoneSet
from wfst_asr.core.resources import bundled
from wfst_asr.lexicon.entries import Pronunciation
from wfst_asr.lexicon.ipa import ipa_to_arpabet, split_ipa
from wfst_asr.lexicon.read import english_lexicon, lexicon_from_text, lexicon_to_text, read_lexicon

NAMES = "AA AE AH AO AW AY B CH D EH ER EY G IH IY K L M N OW OY R S T UH UW Z"
ARPABET = PhoneSet.of(NAMES.split())
PLS = """<?xml version="1.0"?>
<lexicon xmlns="http://www.w3.org/2005/01/pronunciation-lexicon" alphabet="ipa" xml:lang="en-US">
{}
</lexicon>"""


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "words.dict"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_lexicon(path, **options)

    return run


def spelled(lexicon):
    return {word: [" ".join(way.phones) for way in ways] for word, ways in lexicon.items()}


@pytest.mark.parametrize(
    "text",
    [
        ";;; note\nREAD  R IY1 D\nREAD(2)  R EH1 D\nZOË  Z OW1 IY0\n",
        "\ufeffread R IY1 D # verb\r\n\r\nread R EH1 D\r\nread R EH1 D\r\nzoe\u0308\tZ OW1 IY0",
        'My words\n\nWord,Pronunciation\nread,R IY1 D\n,\nRead, R EH1 D\n"Zoë","Z OW1 IY0"\n',
        "Note\tPhones\tWord\n\tR IY1 D\tread\npast\tR EH1 D\tread\n\tZ OW1 IY0\tzoë\n",
        '"read"\t"R IY1 D"\n"read"\t"R EH1 D"\n"zoë"\t"Z OW1 IY0"\n',
        "sep=;\nread;R IY1 D;\nread;R EH1 D;\nzoë;Z OW1 IY0;\n",
        "read 1.0 R IY1 D\nread 1 R EH1 D\nzoë\t1,0\tZ OW1 IY0\n",
        "read /ɹiːd/\nread ˈɹ ɛ d\nzoë /ˈzoʊi/\n",
    ],
)
def test_every_text_form_gives_the_same_lexicon(read, text):
    expected = {"read": ["R IY1 D", "R EH1 D"], "zoë": ["Z OW1 IY0"]}
    assert spelled(read(text, phones=ARPABET)) == expected


def test_kaldi_probabilities_are_ranked_and_scaled_to_one(read):
    lexicon = read("a 0.2 0.1 1.3 0.9 EY\na 0.8 0.25 1.0 1.0 AH\n")
    assert lexicon["a"] == (Pronunciation(("AH",), 1.0, 0.25), Pronunciation(("EY",), 0.25, 0.1))


def test_digits_can_be_phones_and_a_tab_allows_a_phrase(read):
    assert spelled(read("öl 2 l\nnew york\tn u\n")) == {"öl": ["2 l"], "new york": ["n u"]}


def test_all_faults_are_reported_with_their_lines(read):
    with pytest.raises(Faults) as caught:
        read("ok OW K EY\nalone\nbad B QQ D\nodd 1.5 AA D\nbare 0.5\n", phones=ARPABET)
    assert [fault.line for fault in caught.value.faults] == [2, 3, 4, 5]
    assert "'QQ'" in str(caught.value)


def test_pls_phonemes_aliases_and_preference(read):
    body = """<lexeme><grapheme>Tomato</grapheme><grapheme>tom8o</grapheme>
      <phoneme>təˈmɑːtəʊ</phoneme><phoneme prefer="true">təˈmeɪtoʊ</phoneme></lexeme>
    <lexeme><grapheme>TS</grapheme><alias>tom8o sauce</alias></lexeme>
    <lexeme><grapheme>ng</grapheme><phoneme alphabet="x-arpabet">IH1 NG</phoneme></lexeme>"""
    lexicon = spelled(read(PLS.format(body)))
    assert lexicon["tomato"] == lexicon["tom8o"] == ["T AH0 M EY1 T OW0", "T AH0 M AA1 T OW0"]
    assert lexicon["ts"][0] == "T AH0 M EY1 T OW0 S AO1 S"
    assert lexicon["ng"] == ["IH1 NG"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<lexeme><grapheme>a</grapheme></lexeme>", "needs a"),
        ("<lexeme><grapheme>a</grapheme><phoneme>a5</phoneme></lexeme>", "not an IPA sound"),
        ("<lexeme><grapheme>a</grapheme><alias>qqzz</alias></lexeme>", "qqzz"),
        ('<lexeme><grapheme>a</grapheme><phoneme alphabet="x">a</phoneme></lexeme>', "alphabet"),
        ("<lexeme></grapheme>", "well-formed"),
    ],
)
def test_pls_faults_name_the_line(read, body, cause):
    with pytest.raises(SourceError, match=cause) as caught:
        read(PLS.format(body))
    assert caught.value.line == 3


def test_xml_entities_are_refused(read):
    with pytest.raises(SourceError, match="entities"):
        read('<!DOCTYPE lexicon [<!ENTITY a "aa">]><lexicon>&a;</lexicon>')


@pytest.mark.parametrize(
    ("ipa", "phones"),
    [
        ("ˌæbəˈlɪʃən", "AE2 B AH0 L IH1 SH AH0 N"),
        ("t͡ʃɜːrtʃ", "CH ER1 CH"),
        ("ˈbʌt.n̩", "B AH1 T AH0 N"),
        ("əbaʊt", "AH0 B AW1 T"),
        ("ˈlɛtər", "L EH1 T ER0"),
    ],
)
def test_ipa_becomes_arpabet_with_stress(ipa, phones):
    assert " ".join(ipa_to_arpabet(ipa)) == phones


def test_ipa_is_cut_into_a_models_own_symbols():
    assert split_ipa("ˈtsaɪ.tʊŋ", PhoneSet.of(["ts", "t", "aɪ"])) == ("ts", "aɪ", "t", "ʊ", "ŋ")
    assert split_ipa("t͡suːk", None) == ("t͡s", "uː", "k")


@given(st.binary(max_size=60), st.integers(0, 260), st.booleans())
def test_damaged_files_give_an_error_or_a_valid_lexicon(tmp_path_factory, noise, at, xml):
    lexeme = "<lexeme><grapheme>a</grapheme><phoneme>eɪ</phoneme><alias>b</alias></lexeme>"
    good = (PLS.format(lexeme) if xml else "a 0.5 EY\nb,B IY\n" * 9).encode()
    path = tmp_path_factory.getbasetemp() / "damaged.dict"
    path.write_bytes(good[:at] + noise + good[at + 3 :])
    with suppress(AsrError):
        lexicon = read_lexicon(path)
        assert spelled(lexicon_from_text(lexicon_to_text(lexicon))) == spelled(lexicon)


WORDS = st.text("ab' é!\x01", min_size=1, max_size=3)
WAYS = st.builds(
    Pronunciation,
    st.sampled_from([("A",), ("1", "B")]),
    st.sampled_from([1.0, 0.25]),
    st.sampled_from([None, 0.0, 0.5]),
)


@given(st.dictionaries(WORDS, st.lists(WAYS, min_size=1, max_size=3).map(tuple)), WORDS)
def test_stored_text_answers_as_a_dict_does(lexicon, other):
    with mock.patch("wfst_asr.lexicon.stored._PAGE", 11):
        stored = lexicon_from_text(lexicon_to_text(lexicon))
    assert all(stored.get(word) == lexicon.get(word) for word in [*lexicon, other])
    assert dict(pickle.loads(pickle.dumps(stored))) == lexicon


@given(st.text("a\t\n 1.", max_size=20))
def test_damaged_stored_text_gives_an_error_or_valid_entries(text):
    with suppress(AsrError):
        assert all(way.phones for way in lexicon_from_text(text).get("a", ()))


def test_the_bundled_dictionary_is_sorted_so_that_it_can_be_bisected():
    lines = (bundled("lexicons") / "en-us.dict").read_text().splitlines()
    words = [line.partition("\t")[0] for line in lines]
    assert words == sorted(words)
    assert english_lexicon()["zebra"][0].phones == ("Z", "IY1", "B", "R", "AH0")
