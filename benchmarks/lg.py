"""CPU time and memory from G to LG: a grammar, lists of names, and with --ngram a trigram model.

Each job runs in a process of its own, so that its peak memory is its own.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.processes import apart, own_peak, timed
from benchmarks.tasks import COFFEE, DATA
from wfst_asr.compiler.grammar import WordGraph, g_from_automaton, g_from_ngram
from wfst_asr.compiler.lg import PhoneGraphs, compile_lg
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.phones import PhoneSet, unstressed
from wfst_asr.fst.engines import engine
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.load import grammar_from_text, load_grammar
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.lm.arpa import read_arpa


def random_words(count: int) -> list[str]:
    known = [word for word in english_lexicon() if word.isalpha()]
    return [known[at] for at in np.random.default_rng(0).integers(len(known), size=count)]


def english_phones() -> PhoneSet:
    lexicon = english_lexicon()
    ways = (way for word in random_words(5000) for way in lexicon[word])
    return PhoneSet.of(unstressed(phone) for way in ways for phone in way.phones)


def measure(name: str, make_g: Callable[[], WordGraph], phones: PhoneSet) -> None:
    engine()
    lexicon = english_lexicon()
    g, for_g = timed(make_g)
    lg, for_lg = timed(compile_lg, *g, lexicon, phones)
    print(
        f"{name:14} G {for_g:6.3f} s, LG {for_lg:6.3f} s, peak {own_peak():5.0f} MB,"
        f" {lg.num_states:,} states, {lg.num_arcs:,} arcs"
    )


def coffee(phones: PhoneSet) -> None:
    grammar = load_grammar(COFFEE)
    measure("coffee orders", lambda: g_from_automaton(build_automaton(grammar, {})), phones)


def names(phones: PhoneSet, count: int) -> None:
    words = random_words(2 * count)
    lists = {"contact": list(map("{} {}".format, words[::2], words[1::2]))}
    grammar = grammar_from_text("public <call> = call <contact>;", lists=lists)
    measure(f"{count:,} names", lambda: g_from_automaton(build_automaton(grammar, {})), phones)


def trigrams(phones: PhoneSet) -> None:
    arpa = DATA / "librispeech/3gram.arpa.gz"
    measure("trigrams", lambda: g_from_ngram(read_arpa(arpa)), phones)


def transcripts(phones: PhoneSet) -> None:
    graphs = PhoneGraphs(["", *random_words(5000)], english_lexicon(), phones)
    for size, repeats in (35, 1000), (100_000, 3):
        labels = np.random.default_rng(0).integers(1, 5001, size).tolist()
        g = ArrayFst.of([(at, at + 1, word, word, 0) for at, word in enumerate(labels)], {size: 0})
        seconds = sum(timed(graphs.compose, g)[1] for _ in range(repeats))
        print(f"transcript of {size:,} words: {seconds / repeats * 1000:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ngram", action="store_true")
    jobs: list[Any] = [(coffee,), (names, 5000), (names, 50_000), (transcripts,)]
    jobs += [(trigrams,)] * parser.parse_args().ngram
    phones = english_phones()
    for job, *args in jobs:
        apart(job, phones, *args)


if __name__ == "__main__":
    main()
