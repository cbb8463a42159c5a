"""The exported stages, against pynini's own composition and the grammar's sentences."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pynini
import pytest

import wfst_asr as asr
from wfst_asr.core.resources import bundled
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT

PHRASES = ["to a", "two", "too much water", "get a", "a"]
ARPA = """\\data\\
ngram 1=4
ngram 2=2
\\1-grams:
-99 <s> -0.2
-0.5 </s>
-0.6 to -0.1
-0.4 two -0.3
\\2-grams:
-0.1 <s> two
-0.2 two to
\\end\\
"""


def without_context(model, *sides):
    """Point questions about these neighbours at the centre phone instead."""
    nodes = model.tree.nodes.copy()
    nodes[np.isin(nodes[:, 0], sides), 0] = CENTRE
    return replace(model, tree=replace(model.tree, nodes=nodes))


def cost(fst):
    return float(pynini.shortestdistance(fst, reverse=True)[fst.start()])


def canonical(fst):
    return pynini.determinize(fst.project("input").rmepsilon(), delta=1e-6)


@pytest.mark.parametrize("case", ["triphone", "left", "right", "monophone", "rules", "ngram"])
def test_composing_the_exported_stages_gives_hclg(case, tmp_path):
    sides = {"left": [RIGHT], "right": [LEFT], "monophone": [LEFT, RIGHT]}.get(case, [])
    options = {"model": without_context(asr.load_model(), *sides).with_settings(word_cost=0.7)}
    (tmp_path / "lm.arpa").write_text(ARPA)
    if case == "ngram":
        options["lm"] = tmp_path / "lm.arpa"
    else:
        options["grammar"] = asr.grammar_from_phrases(PHRASES)
        options["rules"] = bundled("lexicons") / "flapping.rules" if case == "rules" else None
    asr.Transducers(**options).export(tmp_path)
    h, c, lexicon, g, ours = (
        pynini.Fst.read(tmp_path / f"{name}.fst") for name in ("H", "C", "L", "G", "HCLG")
    )
    theirs = (h @ (c @ (lexicon @ g))).arcsort()

    assert pynini.randequivalent(ours, theirs, npath=60, delta=0.01, seed=1, max_length=5000)
    assert pynini.randequivalent(theirs, ours, npath=60, delta=0.01, seed=2, max_length=5000)
    assert cost(ours) == pytest.approx(cost(theirs), abs=0.01)
    unweighted = (canonical(pynini.arcmap(fst, map_type="rmweight")) for fst in (ours, theirs))
    assert pynini.equivalent(*unweighted)


def test_hclg_writes_exactly_the_grammars_sentences():
    hclg = asr.Transducers(asr.grammar_from_phrases(PHRASES)).HCLG()
    words = canonical(pynini.arcmap(hclg, map_type="rmweight").invert())

    assert sorted(words.paths(input_token_type=hclg.output_symbols()).istrings()) == sorted(PHRASES)


def test_hclg_is_the_graph_that_the_search_follows():
    hclg = asr.Transducers("yesno").HCLG()
    [heard] = asr.Recognizer("yesno", beam=1e3, fast=True).hear(
        np.random.default_rng(0).normal(size=9000), 16000
    )
    path, phones, names = heard.path, heard.decoder.model.phones, []
    for pdf, mark, frames in zip(path.pdf, path.mark, np.diff(path.frames), strict=True):
        first = f"{phones.label_name(mark)}@pdf{pdf}" if mark else f"pdf{pdf}"
        names += [first, *[f"pdf{pdf}"] * frames][:frames]
    followed = pynini.accep(" ".join(names), token_type=hclg.input_symbols()) @ hclg
    acoustic = -heard.decoder.pruning.acoustic_scale * path.loglike.sum()

    assert cost(followed) == pytest.approx(path.cost - acoustic, abs=0.01)


@pytest.mark.parametrize("grammar", ["yesno", "home"])
def test_the_searched_graph_is_composed_by_pynini_and_is_the_exported_one(grammar, monkeypatch):
    for arrays in "hclg.apply_hmms", "lg.spell_as_trees":
        monkeypatch.delattr(f"wfst_asr.compiler.{arrays}")
    monkeypatch.setitem(sys.modules, "kaldifst", None)
    searched = asr.Recognizer(asr.load_grammar(grammar), fast=True).graph

    exported = asr.Recognizer(graph=asr.Transducers(grammar).HCLG(), fast=True).graph

    assert content(exported) == content(searched)


def content(compiled):
    """Return all of a graph but the order of a state's arcs and the numbering of words."""
    graph = compiled.graph
    source = np.arange(graph.num_states).repeat(np.diff(graph.states["first"])).tolist()
    words = [compiled.words[label] for label in graph.words_on(np.arange(len(source)))]
    arcs = sorted(zip(source, graph.arcs.tolist(), words, strict=True))
    return graph.start, graph.states.tolist(), graph.final.tolist(), graph.pdfs.tolist(), arcs


@pytest.mark.skipif(not shutil.which("fstcompose"), reason="needs libfst-tools")
def test_openfsts_tools_read_and_compose_the_export(cli, tmp_path):
    assert cli("compile", "-g", "yesno", "--export", tmp_path).status == 0
    script = "fstcompose L.fst G.fst | fstdeterminize | fstcompose C.fst - | fstcompose H.fst -"
    script += " | fstprint --isymbols=states.txt --osymbols=words.txt"
    printed = subprocess.check_output(script, shell=True, cwd=tmp_path, text=True)

    assert {"yes", "no"} <= set(printed.split()) and "Y_B@pdf" in printed


def test_a_stage_is_drawn_and_a_large_graph_is_refused(cli, tmp_path):
    picture = tmp_path / "a.dot"

    assert cli("compile", "-g", "yesno", "--draw", picture, "--stage", "lg").status == 0
    assert "Y_B" in picture.read_text()
    assert "too many" in cli("compile", "-g", "home", "--draw", picture).err
    assert "-o FILE" in cli("compile", "-g", "yesno").err
    assert "--lm" in cli("compile", "-o", tmp_path / "a.graph").err
