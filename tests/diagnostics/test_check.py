import json

import pytest

from wfst_asr.diagnostics.check import check
from wfst_asr.grammar.load import grammar_from_text


@pytest.mark.parametrize(
    ("sentence", "slots"),
    [
        ("Turn on the Kitchen lights, please!", {"state": "on", "room": "kitchen"}),
        ("set a timer for 25 minutes", {"duration": 1500}),
        ("set a timer for twenty-five minutes", {"duration": 1500}),
        ("dim the lights to 40%", {"brightness": 40}),
        ("wake me at 7:30 am", {"time": "07:30"}),
        ("wake me at 6pm", {"time": "18:00"}),
    ],
)
def test_a_sentence_may_be_typed_as_people_write(cli, sentence, slots):
    run = cli("check", "home", sentence)
    assert (run.status, json.loads(run.out)["slots"]) == (0, slots)


def test_a_sentence_outside_the_grammar_gives_the_word_where_it_stops(cli):
    run = cli("check", "home", "unlock", "the", "side", "door")
    found = json.loads(run.out)
    assert (run.status, found["status"], found["word"]) == (1, "no_match", "side")
    assert (found["position"], found["expected"]) == (2, ["back", "front", "garage"])
    assert check("home", "unlock the").word is None
    assert check("home", "").status == "no_match"


def test_words_come_back_as_written():
    grammar = grammar_from_text("public <a> = (zigbee TV 5 José PM2.5 Wi-Fi it’s) {x};")
    found = check(grammar, "Zigbee tv five josé pm2.5 wi-fi it's")
    assert found.text == found.slots["x"] == "zigbee TV 5 José PM2.5 Wi-Fi it’s"
    assert list(check(grammar).guessed) == ["zigbee"]


def test_faults_exit_with_2(cli, tmp_path):
    (tmp_path / "a.jsgf").write_text("#JSGF V1.0;\npublic <a> = <b> | (x;\npublic <c> = <d>;\n")
    run = cli("check", tmp_path / "a.jsgf")
    assert (run.status, run.out) == (2, "")
    assert "a.jsgf:2:" in run.err and "a.jsgf:3:" in run.err


def test_an_unsayable_word_is_a_fault_until_a_lexicon_has_it(cli, tmp_path):
    (tmp_path / "a.jsgf").write_text("public <a> = visit ,\n北京;", encoding="utf-8")
    assert "a.jsgf:2: '北京' cannot" in cli("check", tmp_path / "a.jsgf").err
    (tmp_path / "a.dict").write_text("北京 B EY2 JH IH1 NG\n", encoding="utf-8")
    assert cli("check", tmp_path / "a.jsgf", "--lexicon", tmp_path / "a.dict").status == 0


def test_a_list_supplies_a_rule(cli, tmp_path):
    (tmp_path / "a.jsgf").write_text("public <a> = call <contact> {who};")
    (tmp_path / "b.txt").write_text("Bob Ng\n")
    run = cli("check", tmp_path / "a.jsgf", "call bob ng", "--list", f"contact={tmp_path}/b.txt")
    assert json.loads(run.out) == {
        "status": "match",
        "text": "call Bob Ng",
        "rule": "a",
        "slots": {"who": "Bob Ng"},
        "tags": ["who"],
    }


def test_warnings_name_unreachable_and_empty_rules_and_scripts():
    text = "public <a> = go {f(n = 1)} | call <who>;\n<who> = <VOID>;\n<spare> = <date>;"
    script, empty, unreachable = check(grammar_from_text(text)).warnings
    assert script.startswith("grammar:1: tag {f(n = 1)}")
    assert empty.startswith("grammar:2: rule <who> is empty")
    assert unreachable.startswith("grammar:3: rule <spare> is unreachable")


def test_only_near_homophones_that_change_the_meaning_are_reported():
    text = """public <a> = (lock | unlock) {action} the (light | lights)
                         | wait (fifteen | fifty | two) {n} | say (pat | <GARBAGE>) {x} | bat;"""
    assert check(grammar_from_text(text)).confusable == [
        ("lock the light", "unlock the light"),
        ("wait fifteen", "wait fifty"),
    ]


def test_the_report_has_samples_that_parse(cli):
    report = json.loads(cli("check", "home", "--format", "json", "--samples", 8).out)
    assert (report["warnings"], report["guessed"], len(set(report["samples"]))) == ([], {}, 8)
    assert all(check("home", sample).status == "match" for sample in report["samples"])
    assert "unlock the front door" in cli("check", "home").out
