"""Taking a stage, changing it with pynini, and decoding with it."""

from pathlib import Path

import pynini
import pytest

import wfst_asr as asr

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LIGHTS, STOP, DOOR = (EXAMPLES / name for name in ("lights.wav", "stop.flac", "door.flac"))
GRAMMAR = "public <a> = turn (on | off) {state} the (kitchen | hall) {room} lights | halt;"


@pytest.fixture(scope="module")
def stages():
    return asr.Transducers(asr.grammar_from_text(GRAMMAR))


def heard(graph, clip, **options):
    return asr.Recognizer(graph=graph, fast=True, **{"reject": False} | options).transcribe(clip)


def spelled(text, table):
    fst = pynini.accep(text, token_type=table)
    return fst.set_input_symbols(table).set_output_symbols(table)


def with_words(fst, *words):
    table = fst.output_symbols().copy()
    for word in words:
        table.add_symbol(word)
    return fst.set_input_symbols(table).set_output_symbols(table), table


def with_pronunciation(lexicon, word, phones):
    """Add a way to say a word at L's start, and go on as after a pause."""
    inputs, outputs = lexicon.input_symbols(), lexicon.output_symbols()
    [pause] = (a for a in lexicon.arcs(lexicon.start()) if a.ilabel == inputs.find("SIL"))
    for state in lexicon.start(), pause.nextstate:
        for at, phone in enumerate(names := phones.split(), 1):
            target = lexicon.start() if at == len(names) else lexicon.add_state()
            written = outputs.find(word) if at == 1 else 0
            lexicon.add_arc(state, pynini.Arc(inputs.find(phone), written, 0, target))
            state = target
    return lexicon


def test_unchanged_stages_decode_as_the_grammar_does(stages):
    plain = asr.Recognizer(asr.grammar_from_text(GRAMMAR), fast=True).transcribe(LIGHTS)

    assert heard(stages, LIGHTS, reject=None) == plain
    for given in ["G"], ["L"], ["LG"], ["C"], ["H"], ["HCLG"], ["H", "C", "L", "G"]:
        same = stages.with_stages(**{name: getattr(stages, name)() for name in given})
        result = heard(same, LIGHTS)
        assert (result.rule, result.slots) == ("a", {"state": "on", "room": "kitchen"})
        assert [word.start for word in result.words] == [word.start for word in plain.words]


def test_a_changed_g_keeps_slots_where_its_sentences_still_parse(stages, tmp_path):
    g, table = with_words(stages.G(), "unlock", "front", "door")
    stages.with_stages(G=g | spelled("unlock the front door", table)).graph.save(tmp_path / "g")

    assert heard(tmp_path / "g", LIGHTS).slots == {"state": "on", "room": "kitchen"}
    added = heard(tmp_path / "g", DOOR)
    assert (added.text, added.rule, added.slots) == ("unlock the front door", "edited", {})


def test_a_sentence_taken_out_of_g_is_not_heard(stages):
    g = stages.G()
    fewer = pynini.difference(g, spelled("turn on the kitchen lights", g.input_symbols()))

    assert heard(stages.with_stages(G=fewer), LIGHTS).text == "turn off the kitchen lights"


@pytest.mark.parametrize("route", ["L", "LG", "by hand"])
def test_a_pronunciation_added_to_l_gets_contexts_and_decodes(stages, route):
    lexicon = with_pronunciation(stages.L(), "halt", "S_B T_I AA1_I P_E")
    graph = stages.with_stages(**{"LG": lexicon @ stages.G()} if route == "LG" else {"L": lexicon})
    if route == "by hand":
        graph = graph.H() @ (graph.C() @ (lexicon @ stages.G()))

    [word] = heard(graph, STOP).words
    [stop] = heard(asr.Transducers(asr.grammar_from_phrases(["stop"])), STOP).words
    assert word.text == "halt"
    assert (word.start, word.end) == pytest.approx((stop.start, stop.end), abs=0.02)


def test_homophones_without_a_disambiguation_symbol_still_compile(stages):
    lexicon = with_pronunciation(stages.L(), "off", "AA1_B N_E")
    lexicon = with_pronunciation(lexicon, "halt", "HH_B AO1_I L_I T_E")

    assert heard(stages.with_stages(L=lexicon), LIGHTS).slots["room"] == "kitchen"


def test_a_changed_h_is_the_one_that_is_searched(stages, caplog):
    h = stages.H()
    for state in h.states():
        arcs = list(h.arcs(state))
        h.delete_arcs(state)
        for arc in arcs:
            if "-CH_I+" not in h.output_symbols().find(arc.olabel):
                h.add_arc(state, arc)

    assert heard(stages.with_stages(H=h), LIGHTS).slots["room"] == "hall"
    assert "H never writes" in caplog.text and "-CH_I+" in caplog.text


@pytest.mark.parametrize("embedded", [True, False])
def test_an_exported_hclg_decodes_from_its_file(stages, cli, embedded, tmp_path):
    stages.export(tmp_path)
    if embedded:
        for table in tmp_path.glob("*.txt"):
            table.unlink()
    else:
        stages.HCLG().set_input_symbols(None).set_output_symbols(None).write(tmp_path / "HCLG.fst")

    done = cli("transcribe", LIGHTS, "--graph", tmp_path / "HCLG.fst")
    assert done.out == "turn on the kitchen lights\n"
    other = cli("transcribe", LIGHTS, "--graph", tmp_path / "LG.fst")
    assert other.status == 2 and "LG.fst: HCLG reads 'SIL', which is not an HMM state" in other.err


def renamed(fst, old, new):
    table = pynini.SymbolTable()
    for label, name in fst.input_symbols():
        table.add_symbol(new if name.startswith(old) and not table.member(new) else name, label)
    return fst.set_input_symbols(table)


def with_loop(fst, label=0):
    return fst.add_arc(fst.start(), pynini.Arc(label, 0, 1, fst.start()))


def unpronounceable(g):
    g, table = with_words(g, "日本")
    return g | spelled("日本", table)


FAULTS = [
    ("G", lambda s: "yes", "G cannot be a str"),
    ("G", lambda s: pynini.accep("yes"), "G has no output symbol table"),
    ("G", lambda s: s.L(), "G must be an acceptor"),
    ("G", lambda s: s.G() @ spelled("on", s.G().input_symbols()), "G has no sentence"),
    ("G", lambda s: unpronounceable(s.G()), "G has the word '日本'"),
    ("L", lambda s: s.G(), "L reads 'turn', which is not a phone"),
    ("L", lambda s: with_loop(s.L(), 99_999), "L reads label 99999"),
    ("L", lambda s: with_pronunciation(s.L(), "halt", "S T AA1 P"), "L has a path whose phones"),
    ("L", lambda s: with_pronunciation(s.L(), "halt", "S_B P_I"), "L has a path whose phones"),
    ("LG", lambda s: s.LG().set_input_symbols(None), "LG has no input symbol table"),
    ("LG", lambda s: with_loop(s.LG()), "LG cannot be searched"),
    ("C", lambda s: s.L(), "C reads 'SIL', which is not a phone of the model in context"),
    ("H", lambda s: s.HCLG(), "H writes 'turn'"),
    ("H", lambda s: renamed(s.H(), "#tying", "#tying-0"), "H was built for another model"),
    ("HCLG", lambda s: renamed(s.HCLG(), "SIL@", "pdf99999"), "HCLG reads 'pdf99999'"),
    ("HCLG", lambda s: with_loop(s.HCLG()), "HCLG cannot be searched"),
    ("HCLG", lambda s: s.HCLG().delete_states([s.HCLG().start()]), "HCLG has no complete path"),
    ("CLG", lambda s: s.G(), "there is no stage CLG"),
]


@pytest.mark.parametrize(("stage", "make", "message"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_wrong_stage_is_named(stages, stage, make, message):
    with pytest.raises(asr.AsrError, match=message):
        asr.Recognizer(graph=stages.with_stages(**{stage: make(stages)}), fast=True)


def test_an_edit_is_never_dropped_in_silence(stages):
    with pytest.raises(asr.AsrError, match="G would have no effect, since LG"):
        stages.with_stages(LG=stages.LG()).with_stages(G=stages.G())
    with pytest.raises(asr.AsrError, match="would lose its edited stages"):
        asr.Recognizer(graph=stages.with_stages(L=stages.L()), fast=True).with_lists(a=["stop"])


def test_lists_are_filled_with_the_lexicon_of_unedited_stages(tmp_path):
    (tmp_path / "a.dict").write_text("halt S T AA1 P\n")
    stages = asr.Transducers(asr.grammar_from_text(GRAMMAR), lexicon=tmp_path / "a.dict")

    filled = asr.Recognizer(graph=stages, fast=True).with_lists(a=["halt", "start"])

    assert filled.transcribe(STOP).text == "halt"
