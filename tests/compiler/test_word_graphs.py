import math

import numpy as np
import pytest

from wfst_asr.compiler.grammar import g_from_automaton, g_from_ngram, phone_loop
from wfst_asr.compiler.lg import compile_lg
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import PhoneSet
from wfst_asr.fst.operations import compose
from wfst_asr.grammar.automaton import WordAutomaton
from wfst_asr.lexicon.entries import Pronunciation
from wfst_asr.lm.arpa import read_arpa

ARPA = r"""\data\
ngram 1=5
ngram 2=2

\1-grams:
-99 <s> -0.25
-1 </s>
-0.5 milk 0.125
-0.75 note
-2 <UNK>

\2-grams:
-0.125 <s> milk
-0.25 milk note

\end\
"""


@pytest.fixture
def ngram(tmp_path):
    (tmp_path / "tiny.arpa").write_text(ARPA)
    return read_arpa(tmp_path / "tiny.arpa")


def cost_of(text, machine, words):
    labels = [words.index(word) for word in text.split()]
    chain = ArrayFst.of([(at, at + 1, w, w, 0) for at, w in enumerate(labels)], {len(labels): 0})
    try:
        both = compose(machine, chain, stage="a test")
    except AsrError:
        return math.inf
    to_end = both.final.copy()
    for _ in range(both.num_states):
        np.minimum.at(to_end, both.source, both.cost + to_end[both.target])
    return float(to_end[both.start])


def test_an_ngram_loses_its_markers_and_keeps_its_costs(ngram):
    g = g_from_ngram(ngram)

    assert sorted(g.words) == ["", "milk", "note"]
    assert cost_of("milk milk", *g) == pytest.approx(1.375 * math.log(10), abs=1e-4)


def test_free_text_returns_to_the_rule_that_asked_for_it(ngram):
    words = "", "note", "<ngram:0>", "say", "now"
    arcs = [(0, 1, 1, 0), (1, 4, 2, 0.5), (0, 2, 3, 0), (2, 3, 2, 0), (3, 4, 4, 0)]
    outer = ArrayFst.of([(s, t, w, w, cost) for s, t, w, cost in arcs], {4: 0})
    text = cost_of("milk note", *g_from_ngram(ngram))

    g, merged = g_from_automaton(WordAutomaton(outer, words, "main"), [ngram])
    lexicon = {word: [Pronunciation(tuple(word.upper()))] for word in merged[1:]}
    lg = compile_lg(g, merged, lexicon, PhoneSet.of("".join(merged).upper()), silence_probability=0)

    assert merged == ("", "note", "say", "now", "milk")
    for machine in g, lg:
        assert cost_of("note milk note", machine, merged) == pytest.approx(text + 0.5, abs=1e-3)
        assert cost_of("say milk note now", machine, merged) == pytest.approx(text, abs=1e-3)
        assert cost_of("say milk note", machine, merged) == math.inf


def test_a_phone_loop_merges_stress_but_not_letter_case():
    phones = PhoneSet.of(["A0", "A1", "a", "t"])
    (g, words), lexicon = phone_loop(phones)

    lg = compile_lg(g, words, lexicon, phones)

    arcs = zip(lg.ilabel.tolist(), lg.olabel.tolist(), strict=True)
    said = {(phones.label_name(phone), words[word]) for phone, word in arcs}
    assert said == {("A0_S", "A"), ("A1_S", "A"), ("a_S", "a"), ("t_S", "t"), ("SIL", "")}
