"""The W3C implementation report's SRGS tests, and JSGF and FSG files from other projects."""

import html
import re

import numpy as np
import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.load import load_grammar
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences

MISSES = {
    ("lang-ruleref.gram", "1"): "refers to example.com, and nothing is fetched",
    ("lang-ruleref.grxml", "1"): "refers to example.com, and nothing is fetched",
    ("meta.gram", "1"): "has a Latin-1 byte but declares no encoding, so it is not valid UTF-8",
    ("conformance-5.grxml", "1"): "needs a vendor's element, which the test lets a reader ignore",
    ("no-namespace.grxml", "1"): "lacks xmlns, and is read on purpose, as many real grammars do",
}


def expectations(path):
    """Read in.N and out.N without the parser, since some files are broken on purpose."""
    data = path.read_bytes()
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        text = data.decode("utf-16")
    else:
        text = data.decode("latin-1" if b"8859" in data[:80] else "utf-8", errors="replace")
    pattern = r"""["'](in|out)\.(\d+)["']\s*(?:is|content\s*=)\s*(["'])(.*?)\3"""
    found = {(side, n): value for side, n, _, value in re.findall(pattern, text, re.DOTALL)}
    for (side, n), sentence in found.items():
        if side == "in" and ("out", n) in found:
            yield n, html.unescape(sentence), found["out", n] != "REJECT"


def test_the_w3c_suite(shared):
    missed, count = set(), 0
    for path in sorted((shared / "formats/srgs/w3c-ir-20021017").rglob("*.gr*")):
        try:
            parser = Parser(load_grammar(path), {})
        except AsrError:
            parser = None
        for number, sentence, accept in expectations(path):
            count += 1
            if bool(parser and parser.parse(sentence.split())) != accept:
                missed.add((path.name, number))
    assert (count, missed) == (325, set(MISSES))


def test_every_jsgf_and_fsg_file_loads_or_is_refused_for_a_true_reason(shared):
    formats = shared / "formats"
    paths = [p for name in ("jsgf", "fsg", "srgs/sphinx4") for p in (formats / name).rglob("*.*")]
    paths = [path for path in paths if path.suffix != ".txt"]
    assert len(paths) == 33
    for path in paths:
        if path.name == "Ideas.gram":  # the idea that the idea will suffice will suffice
            with pytest.raises(AsrError, match=r"rule <(S|NP|CP)> is not finite-state"):
                load_grammar(path)
            continue
        grammar = load_grammar(path)
        assert len(build_automaton(grammar, {}).words) > 1
        for words in sample_sentences(grammar, 5, np.random.default_rng(0)):
            assert Parser(grammar, {}).parse(words), path


def test_an_fsg_and_the_jsgf_it_was_made_from_agree(shared):
    pair = [
        load_grammar(shared / f"formats/{form}/pocketsphinx/regression/right_recursion_53.{suffix}")
        for form, suffix in [("jsgf", "gram"), ("fsg", "fsg")]
    ]
    for one, other in pair, pair[::-1]:
        for words in sample_sentences(one, 30, np.random.default_rng(0)):
            assert Parser(other, {}).parse(words)
