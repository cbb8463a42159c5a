import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.openfst import machine_to_bytes
from wfst_asr.core.phones import Position, label_of
from wfst_asr.interop.hclg import read_hclg
from wfst_asr.interop.mdl import read_mdl

WORDS = "<eps> 0\nab 1\n"
# The word "ab": A_B is transition 4 and loops by 3; B_E after it is 16 and loops by 15.
AB = [(0, 1, 4, 1, 0), (1, 1, 3, 0, 0), (1, 2, 16, 0, 0), (2, 2, 15, 0, 0)]


def test_a_text_model_keeps_its_tree_transitions_and_gaussians(tiny_kaldi, tmp_path):
    asr.import_kaldi(tiny_kaldi()).save(tmp_path / "tiny.model")

    model = asr.load_model(tmp_path / "tiny.model")

    a, b = label_of(2, Position.BEGIN), label_of(3, Position.END)
    contexts = [[0, 1, 0, 0], [0, a, b, 0], [a, b, 0, 0], [a + 1, b, 0, 0], [0, a + 3, 0, 0]]
    assert model.phones.names == ("SIL", "<any>", "A", "B")
    assert model.tree.lookup(np.array(contexts)).tolist() == [0, 1, 2, 3, 1]
    assert model.topologies[2].transitions == pytest.approx(np.array([[1, 0], [0.8, 0.2]]))
    assert model.emissions.means[:4, 0].tolist() == [0, 1, 2, 3]
    assert (model.emissions.variances[:4] == 4).all()
    assert (model.garbage_pdf, model.speaker_adapted) == (4, None)
    assert model.foreign_labels[15].tolist() == [2, b, 0, -1]


def test_an_alignment_model_hears_first_and_the_final_one_is_the_adapted(tiny_kaldi):
    model = asr.import_kaldi(tiny_kaldi(adapted=True))

    assert (model.emissions.means[0, 0], model.speaker_adapted.means[0, 0]) == (1, 0)


def test_a_transform_applies_to_frames_spliced_as_the_options_say(tiny_kaldi):
    matrix = np.random.default_rng(0).normal(size=(2, 4 * 13 + 1)).round(3)
    rows = "\n".join(" ".join(map(str, row)) for row in matrix)
    files = {"final.mat": f" [\n{rows} ]", "splice_opts": "--left-context=2 --right-context=1"}
    frontend = asr.import_kaldi(tiny_kaldi(2, cmvn_opts="--norm-vars=true", **files)).frontend
    samples = np.random.default_rng(1).normal(0, 0.1, 4000).astype(np.float32)

    features = frontend.features(samples).values

    cepstra = frontend.cepstra(frontend.filterbank.power(samples)).values
    assert cepstra.std(axis=0) == pytest.approx(np.ones(13), abs=1e-3)
    assert features[7] == pytest.approx(matrix @ np.append(cepstra[5:9], 1), abs=1e-3)


@pytest.mark.parametrize(
    "files",
    [
        {"lexicon.txt": "AB A B\n"},
        {"align_lexicon.txt": "<eps> <eps> SIL\nAB AB A_B B_E\n"},
        {"lexiconp.txt": "AB 1.0 A B\n", "word_boundary.int": None},
    ],
)
def test_the_lexicon_in_the_folder_goes_into_the_model(tiny_kaldi, files):
    lexicon = asr.import_kaldi(tiny_kaldi(**files), language="xx").lexicon

    assert {word: [way.phones for way in lexicon[word]] for word in lexicon} == {"ab": [("A", "B")]}


def swap(old, new):
    return lambda text: text.replace(old, new)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"final.mdl": None}, "there is no final.mdl"),
        ({"mfcc.conf": None}, "--mfcc-config"),
        ({"final.mdl": lambda text: text[:-200]}, "final.mdl: .* damaged"),
        ({"final.mdl": swap("<DIMENSION>", "<Nnet3>")}, "only GMMs"),
        ({"final.mdl": swap("<PdfClass>", "<ForwardPdfClass>")}, "only GMMs"),
        ({"final.mdl": swap(" 0.25", " 0")}, "variances must be positive"),
        ({"tree": swap("CE 2 CE 3", "CE 2 CE 7")}, "tree: .* not that of the model"),
        ({"tree": swap("NULL CE 0", "NULL CE 1")}, "tree: .* not that of the model"),
        ({"tree": swap("3 1 To", "5 2 To")}, "5 phones wide"),
        ({"phones.txt": swap("B_S 9\n", "")}, "8 phones are not the model's 9"),
        ({"word_boundary.int": swap("3 end", "3 last")}, "word_boundary.int:3"),
        ({"mfcc.conf": "\n--num-cep=13"}, "mfcc.conf:2: (?s:.*)--num-ceps"),
        ({"mfcc.conf": "--num-ceps=12"}, "features have 36 values, and its model 39"),
        ({"mfcc.conf": "--htk-compat=true"}, "not supported"),
        ({"final.mat": "[ 1 2 ]"}, "takes 2 values"),
        ({"final.occs": "[ 1 2 ]"}, "each of 4 pdfs"),
        ({"align_lexicon.txt": "AB AB A_B C_E"}, "align_lexicon.txt:1"),
    ],
)
def test_a_folder_that_does_not_hold_together_is_refused_with_the_cause(tiny_kaldi, files, message):
    with pytest.raises(asr.AsrError, match=message):
        asr.import_kaldi(tiny_kaldi(**files))


@settings(max_examples=150)
@given(
    st.sampled_from(["final.mdl", "tree", "phones.txt", "word_boundary.int", "mfcc.conf"]),
    st.integers(0, 140),
    st.sampled_from(["", "0", "-1", "2", "99999999999", "nan", "[", "]", "NULL", "TE", "\0", "é"]),
)
def test_a_changed_word_in_any_file_never_crashes_the_import(tiny_kaldi, name, place, word):
    def damage(text):
        words = text.split(" ")
        words[place % len(words)] = word
        return " ".join(words)

    with suppress(asr.AsrError):
        assert asr.import_kaldi(tiny_kaldi(**{name: damage})).frontend.dimension == 39


@pytest.mark.parametrize(
    ("arcs", "words", "message"),
    [
        ([(0, 2, 99, 1, 0)], WORDS, "another model: it reads label 99"),
        ([(0, 2, 3, 1, 0)], WORDS, "another model: its self-loops"),
        (AB, "<eps> 0\n", "words.txt: it lacks words"),
        ([*AB, (0, 1, 0, 0, 0), (1, 0, 0, 0, 0)], WORDS, "cycle"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused_with_the_cause(tiny_kaldi, arcs, words, message):
    files = {"HCLG.fst": machine_to_bytes(ArrayFst.of(arcs, {2: 0})), "words.txt": words}
    folder = tiny_kaldi(**files)

    with pytest.raises(asr.AsrError, match=message):
        read_hclg(folder / "HCLG.fst", asr.import_kaldi(folder))


def test_a_graph_is_converted_once_and_again_when_its_words_change(tiny_kaldi, monkeypatch):
    folder = tiny_kaldi(
        **{"HCLG.fst": machine_to_bytes(ArrayFst.of(AB, {2: 0})), "words.txt": WORDS}
    )
    given = {"graph": folder / "HCLG.fst", "model": asr.import_kaldi(folder)}
    assert asr.Recognizer(**given).graph.graph.pdfs.tolist() == [1, 2]

    with monkeypatch.context() as patch:
        patch.delattr("wfst_asr.interop.hclg.read_hclg")
        assert asr.Recognizer(**given).graph.words == ("", "ab")
    (folder / "words.txt").write_text("<eps> 0\nba 1\n")

    assert asr.Recognizer(**given).graph.words == ("", "ba")
    with pytest.raises(asr.AsrError, match="wfst-asr import"):
        asr.Recognizer(graph=folder / "HCLG.fst")


@pytest.fixture(scope="module")
def fixture(shared):
    return shared / "peers/kaldi-an4"


@pytest.fixture(scope="module")
def an4(fixture):
    return asr.import_kaldi(fixture)


@pytest.fixture(scope="module")
def heard_by_kaldi(fixture, shared):
    rows = (line.partition(" ") for line in (fixture / "expected.txt").read_text().splitlines())
    folder = shared / "data/an4/wav/an4test_clstk"
    return {folder / f"{name.replace('-', '/', 1)}.flac": text.strip() for name, _, text in rows}


def test_kaldis_model_and_graph_give_kaldis_sentences(fixture, an4, heard_by_kaldi):
    options = {"beam": 40, "acoustic_scale": 0.0625, "lattice_beam": 0}
    recognizer = asr.Recognizer(graph=fixture / "HCLG.fst", model=an4, **options)

    results = {path: recognizer.transcribe(path) for path in heard_by_kaldi}

    assert sum(results[path].text == text for path, text in heard_by_kaldi.items()) >= 128


def test_our_graph_finds_the_words_and_times_that_kaldis_does(fixture, an4, heard_by_kaldi, shared):
    theirs = asr.Recognizer(graph=fixture / "HCLG.fst", model=an4)
    etc = shared / "data/an4/etc"
    ours = asr.Recognizer(lm=etc / "an4.lm", lexicon=etc / "an4.dic", model=an4)

    pairs = [
        (ours.transcribe(p).words, theirs.transcribe(p).words) for p in list(heard_by_kaldi)[::13]
    ]

    same = [(a, b) for a, b in pairs if [w.text.upper() for w in a] == [w.text for w in b]]
    gaps = [
        abs(x.start - y.start) + abs(x.end - y.end)
        for a, b in same
        for x, y in zip(a, b, strict=True)
    ]
    assert len(same) >= 9
    assert np.mean(gaps) < 0.01


def test_an_imported_model_serves_a_grammar_in_files_and_streams(an4, shared, tmp_path):
    phrases = tmp_path / "dates.txt"
    phrases.write_text("october twenty four nineteen seventy\nmarch third nineteen twenty eight\n")
    recognizer = asr.Recognizer(phrases, model=an4)
    folder = shared / "data/an4/wav/an4test_clstk/mmxg"
    samples = asr.read_audio(folder / "cen8-mmxg-b.flac", 16000)

    stream = recognizer.stream(sample_rate=16000)
    live = [*stream.feed(samples), stream.finish()]

    assert recognizer.transcribe(samples, 16000).text == "october twenty four nineteen seventy"
    assert [r.text for r in live if r.status == "match"] == ["october twenty four nineteen seventy"]
    assert recognizer.transcribe(folder / "cen1-mmxg-b.flac").status == "no_match"


def test_a_graph_whose_arcs_leave_the_models_hmms_is_refused(an4, tmp_path):
    _, label, state, onward = an4.foreign_labels.T
    moves = [
        1 + np.flatnonzero((label == label.max()) & (state == n) & (onward != n))[0] for n in (0, 2)
    ]
    arcs = [(0, 1, moves[0], 1, 0), (1, 2, moves[1], 0, 0)]
    (tmp_path / "HCLG.fst").write_bytes(machine_to_bytes(ArrayFst.of(arcs, {2: 0})))
    (tmp_path / "words.txt").write_text(WORDS)

    with pytest.raises(asr.AsrError, match="another model: its arcs"):
        asr.Recognizer(graph=tmp_path / "HCLG.fst", model=an4)


@settings(max_examples=30)
@given(st.integers(0, 3000), st.integers(0, 255))
def test_a_damaged_binary_model_is_refused(fixture, tmp_path_factory, place, byte):
    data = bytearray((fixture / "final.mdl").read_bytes()[: 60_000 + place])
    data[place] = byte
    (path := tmp_path_factory.getbasetemp() / "final.mdl").write_bytes(data)

    with pytest.raises(asr.SourceError):
        read_mdl(path)


def test_the_command_imports_and_refuses_a_graph_that_is_cut_short(
    cli, fixture, heard_by_kaldi, tmp_path
):
    model, (audio, text) = tmp_path / "an4.model", next(iter(heard_by_kaldi.items()))
    shutil.copy(fixture / "words.txt", tmp_path)
    (tmp_path / "HCLG.fst").write_bytes((fixture / "HCLG.fst").read_bytes()[:-40])

    imported = cli("import", fixture, "-o", model)
    whole = cli("transcribe", audio, "-m", model, "--graph", fixture / "HCLG.fst")
    cut = cli("transcribe", audio, "-m", model, "--graph", tmp_path / "HCLG.fst")

    assert (imported.status, whole.status, cut.status) == (0, 0, 2)
    assert text in whole.out
    assert "ends too soon" in cut.err


def test_files_saved_on_windows_give_the_same_model(tiny_kaldi, tmp_path):
    names = "final.mdl", "tree", "phones.txt", "word_boundary.int", "mfcc.conf"
    saved = dict.fromkeys(names, lambda text: "\ufeff\r\n" + text.replace("\n", " \r\n\r\n"))

    asr.import_kaldi(tiny_kaldi(**saved)).save(tmp_path / "windows.model")
    asr.import_kaldi(tiny_kaldi()).save(tmp_path / "clean.model")

    assert (tmp_path / "windows.model").read_bytes() == (tmp_path / "clean.model").read_bytes()


def test_a_phone_that_may_end_early_ends_through_its_last_state(tiny_kaldi, caplog):
    def with_longer_silence(text):
        entry = (
            "<TopologyEntry> <ForPhones> 1 </ForPhones>"
            " <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 2 0.5 </State>"
            " <State> 1 <PdfClass> 0 <Transition> 2 1 </State> <State> 2 </State> </TopologyEntry>"
        )
        text = text.replace("</Topology>", f"{entry} </Topology>").replace("13\n1 0 0", "14\n1 0 0")
        return text.replace("\n</Triples>", "\n1 1 0 </Triples>").replace(
            " ]\n</Log", " 0 ]\n</Log"
        )

    silence = asr.import_kaldi(tiny_kaldi(**{"final.mdl": with_longer_silence})).topologies[0]

    assert silence.transitions == pytest.approx(np.array([[1, 0, 0], [0.8, 0.2, 0], [0, 0, 1]]))
    assert "1 phones could end early" in caplog.text


def test_a_graph_too_large_to_hash_is_converted_again_when_it_changes(tiny_kaldi, monkeypatch):
    monkeypatch.setattr("wfst_asr.compiler.cache._HASHED_UP_TO", 0)
    folder = tiny_kaldi(**{"words.txt": WORDS})
    model, costs = asr.import_kaldi(folder), []

    for cost in 1, 2:
        (folder / "HCLG.fst").write_bytes(machine_to_bytes(ArrayFst.of(AB, {2: cost})))
        costs.append(asr.Recognizer(graph=folder / "HCLG.fst", model=model).graph.graph.final[2])

    assert costs == [1, 2]
