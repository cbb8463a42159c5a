"""Grammars and words as users write them, from audio to result with the bundled model."""

import json

import pynini
import pytest

import wfst_asr as asr
from wfst_asr.core.words import fold

CONTACTS = ["Zoë", "Bob Ng", "Margaret Thompson"]


def hear(grammar, audio, **options):
    return asr.Recognizer(grammar, reject=False, **options).transcribe(audio)


def sentences(grammar, **options):
    """The word sequences of HCLG, as an acceptor, and a test of whether it holds a text."""
    hclg = asr.Transducers(grammar, **options).HCLG()
    words, table = hclg.copy().project("output").arcsort(), hclg.output_symbols()
    return lambda text: (pynini.accep(text, token_type=table) @ words).num_states() > 0


def test_a_repeat_does_not_leak_into_its_alternative(jsgf, cli):
    grammar = jsgf("public <a> = name | <digit>+ unit; <digit> = one | two;")
    holds = sentences(grammar)

    assert holds("one two unit") and holds("name")
    assert not holds("one two name")
    assert cli("check", grammar, "one two name").status == 1


def test_both_public_rules_are_active(jsgf, clip, transcribe):
    grammar = jsgf("public <halt> = stop; public <door> = unlock the front door;")
    results = transcribe(clip("stop"), clip("door"), "-g", grammar, "--no-reject")

    assert [(r["rule"], r["text"]) for r in results] == [
        ("halt", "stop"),
        ("door", "unlock the front door"),
    ]


def test_stop_beside_a_huge_rule_is_heard_as_well_as_alone(jsgf, shared):
    artists = [f"{a} {b}" for a in ("the", "dj", "little") for b in ("stones", "top", "stars")]
    huge = "public <play> = play <artist> from <date> | <date> by <artist>; <artist> = <VOID>;"
    alone = asr.Recognizer(jsgf("public <halt> = stop;"), reject=False)
    beside = asr.Recognizer(jsgf(f"public <halt> = stop; {huge}"), lists={"artist": artists})
    beside = beside.with_options(reject=False)
    corpus = asr.read_corpus(shared / "data" / "short-commands")
    clips = [utterance.audio for utterance in corpus if utterance.text == "stop"][:20]
    pairs = [(alone.transcribe(audio), beside.transcribe(audio)) for audio in clips]

    assert len(pairs) == 20
    assert [b.text for _, b in pairs] == [a.text for a, _ in pairs] == ["stop"] * 20
    assert sum(b.confidence for _, b in pairs) >= 0.95 * sum(a.confidence for a, _ in pairs)


def test_an_empty_list_is_inactive_until_it_is_filled(jsgf, clip):
    grammar = jsgf("public <a> = stop | call <contact> {contact};")
    empty = asr.Recognizer(grammar, lists={"contact": []}, reject=False, beam=40)
    filled = empty.with_lists(contact=CONTACTS)

    assert empty.transcribe(clip("stop")).text == filled.transcribe(clip("stop")).text == "stop"
    assert filled.transcribe(clip("call-zoe")).slots == {"contact": "Zoë"}
    assert filled.transcribe(clip("call-bob-ng")).slots == {"contact": "Bob Ng"}
    assert "call" not in empty.transcribe(clip("call-zoe")).text
    assert "call" not in filled.with_lists(contact=[]).transcribe(clip("call-zoe")).text


def test_lists_come_from_files_and_edits_to_them_are_noticed(jsgf, clip, transcribe, tmp_path):
    names = tmp_path / "names.txt"
    arguments = "-g", jsgf("public <a> = call <contact> {who};"), "--list", f"contact={names}"
    for written in "Zoë", "Zoey":
        names.write_text(f"\ufeffBob Ng\r\n\r\n{written}\r\n", encoding="utf-8")
        [result] = transcribe(clip("call-zoe"), *arguments, "--no-reject")
        assert result["slots"] == {"who": written}


def test_a_grammar_with_no_active_branch_waits_for_its_list(jsgf, clip, cli, tmp_path):
    grammar = jsgf("public <a> = call <contact> {contact};")
    waiting = asr.Recognizer(grammar, lists={"contact": []}, reject=False)
    (tmp_path / "none.txt").write_text("")
    done = cli("transcribe", clip("stop"), "-g", grammar, "--list", f"contact={tmp_path}/none.txt")

    assert waiting.transcribe(clip("call-zoe")).status == "no_match"
    assert waiting.with_lists(contact=CONTACTS).transcribe(clip("call-zoe")).text == "call Zoë"
    assert (done.status, done.out) == (0, "\n")
    assert "<contact>" in done.err


def test_a_list_that_the_grammar_lacks_is_refused():
    with pytest.raises(asr.AsrError, match="room"):
        asr.Recognizer("home").with_lists(rooms=["attic"])


def test_repeats_nested_ten_deep_compile(jsgf, clip):
    body = "stop"
    for word in "one two three four five six seven eight nine ten".split():  # noqa: SIM905
        body = f"({body} [{word}])+"

    assert hear(jsgf(f"public <deep> = {body};"), clip("stop")).text.startswith("stop")


def test_a_grammar_that_doubles_sixty_times_is_refused_by_name(jsgf, cli, tmp_path):
    rules = " ".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(60))
    done = cli("compile", "-g", jsgf(f"public {rules} <r60> = a | b;"), "-o", tmp_path / "g")

    assert done.status == 2 and "<r" in done.err
    assert not (tmp_path / "g").exists()


@pytest.mark.parametrize("rule", ["public <a> = turn <stat>; <state> = on;", "public <a> = (on;"])
def test_a_fault_on_line_two_gives_the_file_the_line_and_a_fix(jsgf, clip, cli, rule):
    grammar = jsgf(rule)
    done = cli("transcribe", clip("stop"), "-g", grammar)

    assert (done.status, done.out) == (2, "")
    assert f"{grammar}:2:" in done.err and "fix:" in done.err


@pytest.mark.parametrize("fast", [False, True])
def test_a_wildcard_gives_its_time_span(jsgf, clip, fast):
    audio = clip("add-bananas-and-rice-to-my-list")
    spelt = hear(jsgf("public <a> = add bananas and rice to my list;"), audio).words
    grammar = jsgf("public <a> = add <GARBAGE> {item} to my list;")
    result = asr.Recognizer(grammar, fast=fast).transcribe(audio)

    filling = [] if fast else [result.slots["item"].pop("text")]
    assert (result.status, result.text) == ("match", " ".join(["add", *filling, "to my list"]))
    span = {"start": spelt[1].start, "end": spelt[3].end}
    assert result.slots["item"] == pytest.approx(span, abs=0.2)


def test_an_ngram_gives_free_text_inside_a_command(jsgf, clip, ngrams, tmp_path):
    (tmp_path / "items.arpa").write_bytes(ngrams[1].read_bytes())
    grammar = jsgf(
        "public <a> = add <items.arpa> {item} to my list | stop | set a timer <items.arpa> {wait};"
    )

    assert hear(grammar, clip("stop")).text == "stop"
    assert hear(grammar, clip("timer")).slots == {"wait": "for twenty five minutes"}
    result = hear(grammar, clip("add-bananas-and-rice-to-my-list"))
    assert result.text == f"add {result.slots['item']} to my list"
    assert result.slots["item"] == "bananas and rice"


def test_a_pynini_acceptor_is_a_grammar(clip):
    table = pynini.SymbolTable()
    for word in "<eps> how are you i am fine".split():  # noqa: SIM905
        table.add_symbol(word)
    fst = pynini.union(*(pynini.accep(t, token_type=table) for t in ("how are you", "i am fine")))

    with pytest.raises(asr.AsrError, match="symbol table"):
        asr.Recognizer(fst)
    assert hear(fst.set_input_symbols(table), clip("i-am-fine")).text == "i am fine"


def test_the_phone_loop_prints_plain_phones(clip, transcribe):
    [result] = transcribe(clip("lights"), "-g", "phones")
    truth = "T ER N AA N DH AH K IH CH AH N L AY T S"

    assert set(result["text"].split()) <= {p.rstrip("012") for p in asr.load_model().phones.names}
    assert asr.score({"a": truth}, {"a": result["text"]}).wer < 60


def test_any_written_word_is_speakable_and_comes_back_as_written(jsgf, clip, cli):
    things = "zigbee | TV | 5 | José | PM2.5 monitor | Wi-Fi | it’s"
    grammar = jsgf(f"public <a> = (check | turn on) the ({things}) {{thing}};")
    audio = clip("check-the-zigbee"), clip("turn-on-the-tv")
    done = cli("transcribe", *audio, "-g", grammar, "--no-reject")
    graph = asr.Recognizer(grammar).graph
    holds = sentences(grammar)

    assert done.out == "check the zigbee\nturn on the TV\n"
    assert "Guessed" in done.err and "zigbee" in done.err and "zigbee" in graph.guessed
    for written in things.split(" | "):
        ways = [graph.readings.get(token, [(fold(token),)])[0] for token in written.split()]
        spoken = ["check", "the", *(word for way in ways for word in way)]
        assert holds(" ".join(spoken))
        assert graph.parser.parse(spoken).slots == {"thing": written}


def test_a_lexicon_with_stress_suits_a_model_without(shared, jsgf, tmp_path):
    folder = shared / "peers" / "kaldi-an4"
    model = asr.import_kaldi(folder)
    (tmp_path / "words.dict").write_text("zorp Y EH1 S\nblick N OW1\n")
    grammar = jsgf("public <a> = zorp | blick;")
    recognizer = asr.Recognizer(grammar, model=model, lexicon=tmp_path / "words.dict", reject=False)
    corpus = asr.read_corpus(shared / "data" / "an4" / "etc" / "an4_train.fileids")
    said = {u.text.lower(): u.audio for u in corpus}

    assert not any(name[-1].isdigit() for name in model.phones.names)
    assert [recognizer.transcribe(said[word]).text for word in ("yes", "no")] == ["zorp", "blick"]


def test_a_word_pronounced_as_silence_compiles(jsgf, clip, tmp_path):
    (tmp_path / "words.dict").write_text("pause SIL\n")
    grammar = jsgf("public <a> = pause stop | pause;")

    assert hear(grammar, clip("stop"), lexicon=tmp_path / "words.dict").text == "pause stop"


def test_a_duration_slot_is_in_seconds(clip, transcribe):
    [result] = transcribe(clip("timer"), "-g", "home", "--no-reject")

    assert (result["rule"], result["slots"]) == ("timer", {"duration": 1500})


def test_a_compiled_grammar_keeps_its_slots_and_takes_new_lists(clip, cli, tmp_path):
    graph = tmp_path / "home.graph"
    assert cli("compile", "-g", "home", "-o", graph).status == 0
    done = cli("transcribe", clip("lights"), "--graph", graph, "--format", "json", "--no-reject")
    swapped = asr.Recognizer(graph=graph, reject=False).with_lists(room=["attic", "Kitchen"])

    assert json.loads(done.out)["slots"] == {"state": "on", "room": "kitchen"}
    assert swapped.transcribe(clip("lights")).slots["room"] == "Kitchen"
