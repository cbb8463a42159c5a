import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError, Faults
from wfst_asr.core.openfst import machine_to_bytes
from wfst_asr.grammar import expand
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.load import (
    grammar_from_machine,
    grammar_from_text,
    load_grammar,
    locate,
    read_list,
)
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.tree import Grammar

ABNF = "#ABNF 1.0;\nlanguage en; root $a;\n"
XML = '<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="en" root="a">\n'
UTF16 = '<?xml version="1.0" encoding="utf-16"?>'
FSG = "FSG_BEGIN a\nNUM_STATES 2\nSTART_STATE 0\nFINAL_STATE 1\n"
SOURCES = [
    '#JSGF V1.0;\ngrammar g;\npublic <a> = /2/ go [<b>]+ {t} | /1/ "x y";\n<b> = [<b>] on*;',
    '#JSGF V1.0;\npublic <a> = go (<GARBAGE> | <1..9>) {t} /* c */ [<a>];\n',
    ABNF + "$a = go ($b {out.x=1})<0-2 /.5/> | /2/ $<builtin:1..3>!en;\n$b = $GARBAGE;",
    XML + '<rule id="a">go<item repeat="0-2"><one-of><item weight="2">x<tag>t</tag></item>'
    '<item><ruleref special="NULL"/></item></one-of></item></rule></grammar>',
    FSG + "TRANSITION 0 1 0.5 go\nT 1 0 1.0\nFSG_END\n",
]  # fmt: skip


def accepts(grammar, sentence):
    return Parser(grammar, {}).parse(sentence.split()) is not None


def test_all_faults_come_at_once_with_line_and_fix(tmp_path):
    path = tmp_path / "a.jsgf"
    path.write_text(
        "#JSGF V1.0;\npublic <a> = (x | y;\npublic <b> = <rom>\n<room> = x;\n"
        "public <c> = x <c> y | z;\n<room> = y;\n"
    )
    with pytest.raises(Faults) as caught:
        load_grammar(path)
    assert sorted(fault.line for fault in caught.value.faults) == [2, 3, 3, 5, 6]
    assert all(fault.remedy for fault in caught.value.faults)
    for part in f"{path}:2:", "no matching )", "semicolon", "write <room>", "<c> is not finite":
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no public rule"),
        ("turn on the lights\nstop", "neither a rule nor a declaration"),
        ("#JSGF V2.0;\npublic <a> = x;", ":1: the header"),
        ("public <a> = x |\n| y;", ":2: .* empty"),
        ("public <a> = /-1/ x | /1/ y;", "not a weight"),
        ("public <a> = x {oops;\n<b> = y;", ":1: .* never closed"),
        ('public <a> = x;\n<b> = "oops;', ":2: .* never closed"),
        ("public <a> = x; /* oops", "never closed"),
        ("public <a> = <9..1>;", "not a possible range"),
        ("public <a> = " + "[" * 5000 + "x" + "]" * 5000 + ";", "<a> nests deeper"),
        ("public <a> = x" + "*" * 5000 + ";", "<a> nests deeper"),
        (ABNF + "$a = x<3-2>;", ":3: .* repeat count"),
        (ABNF + "$a = $<http://example.invalid/a.gram>;", "not fetched"),
        (XML + '<rule id="a">' + "<item repeat='1'>" * 5000 + "x" + "</item>" * 5000
         + "</rule></grammar>", "<a> nests deeper"),
        (XML + '<rule id="a"><itme>x</itme></rule></grammar>', ":2: <itme> cannot stand"),
        (XML + '<rule id="a">x</grammar>', ":2: broken XML"),
        ('<!DOCTYPE g [<!ENTITY e "x">]>' + XML + '<rule id="a">&e;</rule></grammar>', "entities"),
        ('<!DOCTYPE g SYSTEM "g.dtd">' + XML + '<rule id="a">x &e;</rule></grammar>', "&e;"),
        (FSG + "TRANSITION 0 2 1 x\nFSG_END", ":5: there is no state"),
        (FSG + "TRANSITION 0 1 1 x\n", "lacks FSG_END"),
    ],
    ids=lambda text: text[-30:],
)  # fmt: skip
def test_a_fault_names_its_cause(text, message):
    with pytest.raises(AsrError, match=message):
        grammar_from_text(text)


def test_text_can_refer_to_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "b.jsgf").write_text("public <b> = x;")
    (tmp_path / "n.arpa").write_text("")
    for text in (
        "import <b.*>; public <a> = x;",
        "public <a> = <b.b>;",
        "public <a> = <n.arpa>;",
        f"{ABNF} $a = $<{tmp_path}/b.jsgf#b>;",
    ):
        with pytest.raises(AsrError, match="cannot refer to files"):
            grammar_from_text(text)


def test_imports_are_resolved_listed_and_checked(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/b.gram").write_text("grammar lib.b; public <x> = bee <own>; <own> = b;")
    (tmp_path / "c.jsgf").write_text("grammar c; public <x> = sea;")
    (tmp_path / "names.txt").write_text("Ann Lee\n")
    main = tmp_path / "a.jsgf"
    imports = "import <lib.b.*>; import <c.x>; import <names.*>;"
    main.write_text(imports + "public <a> = <b.x> <c.x> <own> <names>; <own> = a;")
    grammar = load_grammar(main)
    assert accepts(grammar, "bee b sea a ann lee") and not accepts(grammar, "sea")
    assert accepts(grammar.with_lists({"names": ["Al"]}), "bee b sea a al")
    assert {path.name for path in grammar.files} == {"a.jsgf", "b.gram", "c.jsgf", "names.txt"}
    for use, message in ("<x>", "several"), ("<lib.b.own>", "private"), ("<d.x>", "no grammar d"):
        main.write_text(f"{imports} public <a> = {use};")
        with pytest.raises(AsrError, match=message):
            load_grammar(main)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsgf", "\ufeff#jsgf v1.0 en-US;\r\nPUBLIC <a> = José;\r\n".encode()),
        ("a.gram", "#JSGF V1.0 ISO8859-1;\npublic <a> = José;".encode("latin-1")),
        ("a.jsgf", (ABNF + "$a = José;").encode("utf-16")),
        ("a.xml", f'{UTF16}{XML}<rule id="a">José</rule></grammar>'.encode()),
        ("a.txt", "#JSGF V1.0;\npublic <a> = José;".encode()),
        ("a.TXT", "\ufeff# people\r\n\r\n  José \r\n".encode()),
    ],
)
def test_the_header_gives_format_and_encoding(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert load_grammar(tmp_path / name).tokens() == ["José"]


def test_an_unknown_grammar_name_suggests_a_bundled_one():
    with pytest.raises(AsrError, match="write digits"):
        locate("digit")


@pytest.mark.parametrize(
    "text",
    [
        "<r0> = x;"
        + "".join(f"<r{n + 1}> = <r{n}> <r{n}>;" for n in range(60))
        + "public <a> = <r60>;",
        ABNF + "$a = " + "(" * 10 + "x" + ")<1-9>" * 10 + ";",
        ABNF + "$a = $NULL<999999999999>;",
    ],
    ids=["doubling", "nested", "huge"],
)
def test_a_grammar_past_the_size_limit_is_refused_by_rule_name(text, monkeypatch):
    monkeypatch.setattr(expand, "MAX_ITEMS", 50_000)
    with pytest.raises(AsrError, match=r"<a>,? expands past the limit"):
        build_automaton(grammar_from_text(text), {})


def test_open_repeats_nested_ten_deep_and_long_chains_of_rules_compile():
    nested = grammar_from_text("public <a> = " + "(y " * 10 + "x" + ")+" * 10 + ";")
    assert build_automaton(nested, {}).machine.num_arcs < 50
    chain = "".join(f"<r{n}> = x <r{n + 1}>;" for n in range(2000))
    assert accepts(grammar_from_text(f"public {chain} <r2000> = [<r0>];"), "x " * 4000)


def test_an_acceptor_is_a_grammar_with_its_own_costs():
    symbols = {1: "Go", 2: "#0", 3: "lost"}
    arcs = [(2, 0, 1, 1, -0.5), (0, 2, 2, 0, 1.0), (0, 1, 3, 3, 0.0)]
    grammar = grammar_from_machine(ArrayFst.of(arcs, {0: 0.25}, start=2), symbols, "x/G.fst")
    assert grammar.tokens() == ["Go"]
    assert Parser(grammar, {}).parse(["go", "go"]).rule == "G"
    assert sorted(filter(None, build_automaton(grammar, {}).machine.cost)) == [-0.5, 0.25, 1.0]
    for arc, message in [
        ((0, 0, 1, 1, -0.1), "negative"),
        ((0, 0, 1, 3, 0.0), "transducer"),
        ((0, 0, 9, 9, 0.0), "label 9"),
    ]:
        with pytest.raises(AsrError, match=message):
            grammar_from_machine(ArrayFst.of([arc], {0: 0.0}), symbols, "G")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffZoë\r\n\r\n Ng,  Bob \r\n"),
        ("a.txt", 'Zoë\t\n"Ng, Bob"\t\n\t\n'),
        ("a.csv", 'Zoë,,\n"Ng, Bob",,\n,,\n'),
        ("a.csv", 'My friends,\n\nPhone,Name\n1,Zoë\n2,"Ng, Bob"\n3\n'),
        ("guests.tsv", "Guest\nZoë\nNg, Bob\n"),
        ("a.csv", "sep=;\nZoë;\nNg, Bob;\n"),
    ],
)
def test_lists_are_read_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_list(tmp_path / name) == ["Zoë", "Ng, Bob"]


def test_openfst_files_are_grammars(tmp_path):
    (tmp_path / "G.fst.txt").write_text("0 1 go 0.5\n1\n")
    assert accepts(load_grammar(tmp_path / "G.fst.txt"), "go")
    (tmp_path / "G.fst").write_bytes(machine_to_bytes(ArrayFst.of([(0, 1, 7, 7, 0.0)], {1: 0.0})))
    with pytest.raises(AsrError, match=r"words\.txt"):
        load_grammar(tmp_path / "G.fst")
    (tmp_path / "words.txt").write_text("<eps> 0\ngo 7\n")
    grammar = load_grammar(tmp_path / "G.fst")
    assert accepts(grammar, "go") and grammar.files[1].name == "words.txt"


def test_srgs_xml_needs_no_namespace():
    text = '<grammar version="1.0" xml:lang="en" root="a"><rule id="a">go</rule></grammar>'
    assert accepts(grammar_from_text(text), "go")


def test_a_list_with_uneven_rows_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("Ann\nBob,555\n")
    with pytest.raises(AsrError, match=r"a\.csv:2: this row has 2 columns"):
        read_list(tmp_path / "a.csv")


def test_a_saved_grammar_parses_without_lark():
    code = (
        "import sys, wfst_asr.grammar.load as l, wfst_asr.grammar.parse as p;"
        "g = l.Grammar.from_json(input());"
        "print(p.Parser(g, {}).parse(['stop']).rule, 'lark' in sys.modules)"
    )
    saved = load_grammar("home").to_json()
    done = subprocess.run([sys.executable, "-c", code], input=saved, capture_output=True, text=True)
    assert done.stdout == "stop False\n"


def exercise(grammar):
    build_automaton(grammar, {})
    for words in ["go"], ["go", "x"], ["go", "two"]:
        found = Parser(grammar, {}).parse(words)
        json.dumps(found and found.slots, allow_nan=False)


@settings(max_examples=400)
@given(
    st.sampled_from(SOURCES),
    st.integers(0, 300),
    st.integers(0, 6),
    st.binary(max_size=4) | st.text('<>()[]{}|/*+;=$"!.-09 \n#&', max_size=3).map(str.encode),
)
def test_damaged_sources_load_or_give_an_asr_error(tmp_path_factory, source, at, cut, patch):
    path = tmp_path_factory.getbasetemp() / "damaged.gram"
    data, at = source.encode(), at % len(source)
    path.write_bytes(data[:at] + patch + data[at + cut :])
    with contextlib.suppress(AsrError):
        exercise(load_grammar(path))
    with contextlib.suppress(AsrError):
        assert all(read_list(path.replace(path.with_suffix(".csv"))))


@settings(max_examples=200)
@given(st.sampled_from(SOURCES), st.data())
def test_damaged_json_loads_or_gives_a_value_error(source, data):
    saved = place = json.loads(grammar_from_text(source).to_json())
    for _ in range(data.draw(st.integers(1, 9))):
        if isinstance(place, dict | list) and place:
            keys = list(place) if isinstance(place, dict) else range(len(place))
            parent, key = place, data.draw(st.sampled_from(keys[::-1]))
            place = parent[key]
    junk = [None, -1, 7, float("nan"), "", "a", "date", [], ["ref", "a", 0], {}]
    parent[key] = data.draw(st.sampled_from(junk))
    try:
        grammar = Grammar.from_json(json.dumps(saved))
    except ValueError:
        return
    exercise(grammar)
