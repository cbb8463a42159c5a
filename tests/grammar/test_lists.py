import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.diagnostics.check import check
from wfst_asr.grammar.lists import ListEntry, read_keywords, read_list
from wfst_asr.grammar.load import grammar_from_phrases, grammar_from_text, load_grammar
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.tree import Grammar

ROOMS = [ListEntry("kitchen", "area.1"), ListEntry("room", "area.2")]


def saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_a_slot_holds_the_value_of_an_entry():
    rooms = {"kitchen": "area.1", "Back  Room": {"id": 2}, "hall": None, "porch": 0}
    grammar = load_grammar("home").with_lists({"room": rooms})
    for copy in grammar, Grammar.from_json(grammar.to_json()), pickle.loads(pickle.dumps(grammar)):
        said = (f"turn on the {room} lights" for room in rooms)
        assert [check(copy, text).slots["room"] for text in said] == [
            "area.1",
            {"id": 2},
            "hall",
            0,
        ]


def test_scripts_read_the_value_of_an_entry():
    text = "#ABNF 1.0;\nlanguage en; public $a = to $city {out.to = rules.city.code}; $city = x;"
    grammar = grammar_from_text(text, lists={"city": {"Paris": {"code": "CDG"}}})
    assert check(grammar, "to paris").slots == {"to": "CDG"}


def test_a_string_given_as_a_list_opens_no_file(tmp_path):
    with pytest.raises(AsrError, match="not a list"):
        grammar_from_text("public <a> = <b>;", lists={"b": str(saved(tmp_path, "b.txt", "x"))})


def test_a_value_must_be_plain_data():
    with pytest.raises(AsrError, match="value or context of 'hall' is not plain data"):
        load_grammar("home", lists={"room": {"hall": object()}})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "kitchen,area.1\nroom,area.2\n"),
        ("rooms.csv", "\ufeffkitchen;area.1\r\n\r\nroom;area.2\r\n"),
        ("a.txt", "# rooms\nkitchen\tarea.1\nroom\tarea.2\t\n"),
        ("a.tsv", "Our rooms\nValue\tfloor\tSpoken\narea.1\t1\tkitchen\narea.2\t1\troom\n"),
        ("a.csv", "in,out\nkitchen,area.1\nroom,area.2\n"),
    ],
)
def test_a_second_column_holds_values(tmp_path, name, text):
    assert read_list(saved(tmp_path, name, text)) == ROOMS


def test_a_domain_column_gives_the_context(tmp_path):
    path = saved(tmp_path, "a.csv", "name,domain\nlamp,Light\nthing,\n")
    assert read_list(path) == [ListEntry("lamp", context={"domain": "light"}), "thing"]


def test_headings_are_not_read_as_an_entry(tmp_path):
    with pytest.raises(AsrError, match=r"a\.csv:1: no column is headed as the phrases"):
        read_list(saved(tmp_path, "a.csv", "what,value\nlamp,1\n"))


def test_only_a_title_can_stand_above_the_heading(tmp_path):
    rooms = ["kitchen", "room", "attic"]
    assert read_list(saved(tmp_path, "rooms.csv", "kitchen\nroom\nattic\n")) == rooms
    assert (
        read_list(saved(tmp_path, "rooms.csv", "Ours\nRoom,m²\nkitchen,9\nroom\nattic\n")) == rooms
    )


def test_an_unsayable_entry_is_left_out_and_named(tmp_path):
    path = saved(tmp_path, "rooms.txt", "kitchen\n\n北京\n🎄\nattic\n")
    report = check("home", lists={"room": path}, samples=200)
    assert report.warnings == [
        f"{path}:3: '北京' cannot be pronounced, and is left out",
        f"{path}:4: '🎄' cannot be pronounced, and is left out",
    ]
    words = set(" ".join(report.samples).split())
    assert {"kitchen", "attic"} <= words and not {"北京", "🎄"} & words


def test_sphinx_thresholds_are_not_read_as_words(tmp_path, caplog):
    path = saved(tmp_path, "a.list", "smart mirror /1e-30/\nstop/1.0/\nhello\nAC/DC\n")
    assert read_keywords(path) == ["smart mirror", "stop", "hello", "AC/DC"]
    assert "--sensitivity" in caplog.text
    assert read_keywords(saved(tmp_path, "a.list", "smart mirror\t/1e-30/\nstop\n")) == [
        "smart mirror", "stop",
    ]  # fmt: skip
    for line in "smart mirror /1e-30", "/1e-30/", "smart mirror /high/", "smart mirror\t1e-30":
        with pytest.raises(AsrError, match=r"a\.list:2: "):
            read_keywords(saved(tmp_path, "a.list", f"stop\n{line}\n"))


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.lists(st.sampled_from("ab"), min_size=1, max_size=3), min_size=1, max_size=6))
def test_a_list_has_exactly_its_phrases(phrases):
    grammar = grammar_from_phrases(map(" ".join, phrases))
    assert all(Parser(grammar, {}).parse(words) for words in phrases)
    assert all(words in phrases for words in sample_sentences(grammar, 9, np.random.default_rng(0)))
