import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.load import grammar_from_phrases, grammar_from_text, load_grammar
from wfst_asr.grammar.parse import Parser

ABNF = "#ABNF 1.0;\nlanguage en; root $a;"


def parse(text, sentence, readings=None, **lists):
    return Parser(grammar_from_text(text, lists=lists), readings or {}).parse(sentence.split())


def test_alternatives_do_not_mix():
    text = "public <a> = name | <digit>+ unit; <digit> = one | two;"
    assert parse(text, "one two unit") and parse(text, "name")
    assert parse(text, "one two name") is None
    parser = Parser(grammar_from_phrases(["how are you", "i am fine"]), {})
    assert parser.parse(["how", "fine"]) is parser.parse(["how", "are"]) is None


def test_every_public_rule_is_active_and_named():
    text = "public <go> = go; public <halt> = halt; <secret> = hush;"
    assert [parse(text, word).rule for word in ("go", "halt")] == ["go", "halt"]
    assert parse(text, "hush") is None


@pytest.mark.parametrize(
    ("body", "sentence", "slots"),
    [
        ("(big | very big) {size} tea", "very big tea", {"size": "very big"}),
        ("(on | up) { state = on }", "up", {"state": "on"}),
        ("x {n=5; room=living room; ok=true}", "x", {"n": 5, "room": "living room", "ok": True}),
        ('x {n="5"} {code=007}', "x", {"n": "5", "code": "007"}),
        ("[big] {size} tea", "tea", {}),
        ("((x | y) {last})+ {all}", "x y", {"last": "y", "all": "x y"}),
        ("(<1..9> cups) {order}", "two cups", {"order": "two cups"}),
        ("([about] <1..9>) {n}", "two", {"n": 2}),
        ("x {run(); y=1} {out.z = 1 + f()}", "x", {}),
        ("x {first} | x {second}", "x", {"first": "x"}),
        ("x {first} | x", "x", {"first": "x"}),
        ("/1/ x {light} | /2/ x {heavy}", "x", {"heavy": "x"}),
        ("x | (y <a>) {tail}", "y y x", {"tail": "y y x"}),
        ("x | y <a> {tail}", "y y x", {"tail": "y x"}),
        ("x | <a> {head} y", "x y y", {"head": "x y"}),
        ("<GARBAGE> {any} | stop", "stop", {}),
        ("[x]", "", {}),
    ],
)
def test_tags_fill_slots(body, sentence, slots):
    assert parse(f"public <a> = {body};", sentence).slots == slots


def test_tags_are_listed_verbatim():
    assert parse(r"public <a> = x { a \} b } y {} {c};", "x y").tags == [" a } b ", "", "c"]


@pytest.mark.parametrize(
    ("rules", "slots"),
    [
        ('$a = to $c {out.to = rules.c;}; $c = new york {out = "NYC"};', {"to": "NYC"}),
        ("$a = to $c {out.to = rules.latest()}; $c = new york;", {"to": "new york"}),
        ("$a = $b $c {out.b=rules.b; out.n=2.5}; $b = to; $c = new york;", {"b": "to", "n": 2.5}),
        ("$a = to $c {out.x = rules.c.id}; $c = new york {out.id = 7};", {"x": 7}),
        ("$a = to $c {out = rules.c}; $c = {out = 'a;b'} new york;", {"a": "a;b"}),
        ("$a = to $c {city}; $c = new york {out='NYC'};", {"city": "NYC"}),
        ("tag-format <semantics/1.0-literals>; $a = to new york {NYC};", {"a": "NYC"}),
    ],
)
def test_simple_srgs_assignments_fill_slots(rules, slots):
    assert parse(ABNF + rules, "to new york").slots == slots


def test_words_come_back_as_written_whether_spoken_or_typed():
    text, readings = "public <a> = (PM2.5 it’s) {x} José;", {"PM2.5": [("p", "m", "two")]}
    spoken = parse(text, "p m two it's josé", readings)
    assert spoken.tokens == [("PM2.5", 0, 3), ("it’s", 3, 4), ("José", 4, 5)]
    assert spoken.slot_spans == {"x": (0, 4)}
    assert parse(text, "pm2.5 IT'S JOSÉ", readings).slots == spoken.slots == {"x": "PM2.5 it’s"}
    assert parse("public <a> = PM2.5;", "p m", readings) is None


def test_unspoken_tokens_stay_in_slots_but_are_not_words():
    found = parse("public <a> = <b> {b};", "tom jerry", {"-": [()]}, b=["Tom - Jerry"])
    assert (found.slots, found.tokens) == ({"b": "Tom - Jerry"}, [("Tom", 0, 1), ("Jerry", 1, 2)])


def test_a_wildcard_gives_its_span():
    text = "public <a> = add <GARBAGE> {item} to my {whose} list;"
    decoded = parse(text, f"add {GARBAGE} to my list")
    assert (decoded.wildcard_slots, decoded.slot_spans["item"]) == ({"item"}, (1, 2))
    typed = parse(text, "add Things to do to my list")
    assert (typed.slots["item"], typed.tokens[1]) == ("Things to do", (GARBAGE, 1, 4))
    assert parse(text, "add to my list").slots == {"whose": "my"}


def test_an_ngram_stands_for_free_text(tmp_path):
    (tmp_path / "notes.arpa").write_text("")
    (tmp_path / "a.jsgf").write_text("public <a> = note <notes.arpa> {note} [please];")
    grammar = load_grammar(tmp_path / "a.jsgf")
    assert grammar.ngrams == grammar.files[1:] == ((tmp_path / "notes.arpa").resolve(),)
    assert "<ngram:0>" in build_automaton(grammar, {}).words
    found = Parser(grammar, {}).parse(["note", "buy", "milk", "please"])
    assert (found.slots, found.wildcard_slots) == ({"note": "buy milk"}, set())
    assert found.tokens[1:3] == [("buy", 1, 2), ("milk", 2, 3)]
    assert Parser(grammar, {}).parse(["note"]) is None


def test_progress_says_where_a_sentence_stops_and_what_could_follow():
    grammar = grammar_from_text("public <a> = stop [now] | set 25 <GARBAGE> x;")
    progress = Parser(grammar, {"25": [("twenty", "five")]}).progress
    assert progress([]) == (0, ["set", "stop"], False)
    assert progress(["stop"]) == (1, ["now"], True)
    assert progress(["stop", "it"]) == (1, ["now"], False)
    assert progress(["set", "twenty"]) == (2, ["five"], False)
    assert progress(["set", "25"]) == (2, [GARBAGE, "x"], False)


@pytest.mark.parametrize("body", ["(x {t})+", "x {t} [<a>]", "[<a>] x {t}"])
def test_long_sentences_parse(body):
    assert len(parse(f"public <a> = {body};", "x " * 5000).tags) == 5000


def test_lists_replace_rules_and_leave_the_original_alone():
    grammar = grammar_from_text("public <a> = call <contact> {who} | stop; <contact> = Ann;")
    swapped = grammar.with_lists({"contact": ["Zoë", " Bob  Ng ", "", "Zoë"]})
    assert Parser(swapped, {}).parse(["call", "bob", "ng"]).slots == {"who": "Bob Ng"}
    assert set(swapped.tokens()) == {"call", "stop", "Zoë", "Bob", "Ng"}
    assert "Ann" in grammar.tokens()
    emptied = grammar.with_lists({"contact": []})
    assert emptied.tokens() == ["stop"]
    assert "call" in emptied.with_lists({"contact": ["Al"]}).tokens()


@pytest.mark.parametrize(
    ("lists", "message"),
    [({"rooms": ["a"]}, "write room"), ({"room": "a"}, "not a list"), ({"room": [1]}, "not text")],
)
def test_a_bad_list_is_refused(lists, message):
    with pytest.raises(AsrError, match=message):
        load_grammar("home").with_lists(lists)


@pytest.mark.parametrize(
    ("sentence", "rule", "slots"),
    [
        ("turn on the kitchen lights", "lights", {"state": "on", "room": "kitchen"}),
        ("set a timer for twenty five minutes", "timer", {"duration": 1500}),
        ("unlock the front door", "door", {"action": "unlock", "door": "front"}),
        ("stop", "stop", {}),
    ],
)
def test_the_home_grammar(sentence, rule, slots):
    found = Parser(load_grammar("home"), {}).parse(sentence.split())
    assert (found.rule, found.slots) == (rule, slots)
