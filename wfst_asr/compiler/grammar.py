"""G, with its word table, from a grammar, an n-gram model or a phone set."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.words import keep_arcs, relabel
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices
from wfst_asr.core.phones import ANY_SPEECH, PhoneSet, unstressed
from wfst_asr.core.words import fold
from wfst_asr.grammar.automaton import WordAutomaton
from wfst_asr.lexicon.entries import Lexicon, Pronunciation
from wfst_asr.lm.acceptor import to_machine
from wfst_asr.lm.ngram import MARKERS, UNKNOWN, NGram


class WordGraph(NamedTuple):
    """An acceptor, which may have epsilons, and the word of each label. Label 0 is ""."""

    machine: ArrayFst
    words: tuple[str, ...]


def g_from_ngram(ngram: NGram) -> WordGraph:
    """Return G with epsilons for back-offs. <s>, </s> and <unk> are not among its words."""
    spoken = np.array([fold(word) not in (*MARKERS[1:], UNKNOWN) for word in ngram.words])
    machine = to_machine(ngram)
    machine = keep_arcs(machine, spoken[machine.ilabel])
    words = tuple(word for word, kept in zip(ngram.words, spoken, strict=True) if kept)
    return WordGraph(relabel(machine, (spoken.cumsum() - 1)[machine.ilabel]), words)


def g_from_automaton(automaton: WordAutomaton, ngrams: Sequence[NGram] = ()) -> WordGraph:
    """Return a grammar's G, with any sentence of `ngrams[K]` in place of the word <ngram:K>."""
    outer = automaton.machine
    inner = {f"<ngram:{number}>": ngram for number, ngram in enumerate(ngrams)}
    if not inner:
        return WordGraph(outer, automaton.words)
    labels: dict[str, int] = {}

    def numbered(words: Sequence[str]) -> Indices:
        return np.array([-1 if w in inner else labels.setdefault(w, len(labels)) for w in words])

    label = numbered(automaton.words)[outer.ilabel]
    parts = [tuple(c[label >= 0] for c in (outer.source, outer.target, label, outer.cost))]
    size = outer.num_states
    for placeholder in (word for word in automaton.words if word in inner):
        g, words = g_from_ngram(inner[placeholder])
        inner_label, ends = numbered(words)[g.ilabel], np.flatnonzero(g.final < np.inf)
        calls = outer.ilabel == automaton.words.index(placeholder)
        for target in np.unique(outer.target[calls]):  # callers that return together share a copy
            callers = np.flatnonzero(calls & (outer.target == target))
            entry = np.full(len(callers), size + g.start)
            parts.append((outer.source[callers], entry, 0 * callers, outer.cost[callers]))
            parts.append((size + g.source, size + g.target, inner_label, g.cost))
            parts.append((size + ends, np.full(len(ends), target), 0 * ends, g.final[ends]))
            size += g.num_states
    source, target, label, cost = map(np.concatenate, zip(*parts, strict=True))
    final = np.pad(outer.final, (0, size - outer.num_states), constant_values=np.inf)
    return WordGraph(
        ArrayFst(outer.start, final, source, target, label, label, cost), tuple(labels)
    )


def phone_loop(phones: PhoneSet) -> tuple[WordGraph, Lexicon]:
    """Return a G of any sequence of speech phones, all equally likely, and its lexicon.

    Each word is a phone's name without stress, and is said as that phone with any stress.
    """
    lexicon: dict[str, list[Pronunciation]] = {}
    for name in phones.names[ANY_SPEECH + 1 :]:
        lexicon.setdefault(unstressed(name), []).append(Pronunciation((name,)))
    arcs = [(0, 0, label, label, math.log(len(lexicon))) for label in range(1, len(lexicon) + 1)]
    return WordGraph(ArrayFst.of(arcs, {0: 0.0}), ("", *lexicon)), lexicon
