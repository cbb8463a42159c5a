"""LG: from phones marked with their position to the sentences of a word acceptor."""

import logging
from collections.abc import Sequence

import numpy as np

from wfst_asr.compiler.lexicon import Spellings, spell_out
from wfst_asr.compiler.trees import spell_as_trees
from wfst_asr.compiler.words import keep_arcs, optimize_g
from wfst_asr.core.errors import AsrError
from wfst_asr.core.machine import Machine
from wfst_asr.core.phones import PhoneSet
from wfst_asr.fst.convert import to_fst, to_machine
from wfst_asr.lexicon.entries import Lexicon

_log = logging.getLogger(__name__)


def compile_lg(
    g: Machine,
    words: Sequence[str],
    lexicon: Lexicon,
    phones: PhoneSet,
    *,
    silence_probability: float = 0.5,
    rules: Sequence[object] = (),
    blame: str = "",
) -> Machine:
    """Return the optimised LG."""
    spellings = Spellings.of(words, lexicon, phones)
    g = optimize_g(keep_arcs(g, np.diff(spellings.first)[g.ilabel] > 0))
    if not (g.final < np.inf).any():
        raise AsrError("the grammar has no sentence whose words all have pronunciations")
    return to_machine(to_fst(spell_as_trees(g, spellings, silence_probability)).connect())


class PhoneGraphs:
    """Turns transcripts into phone graphs, for training and alignment, with one L for all."""

    def __init__(
        self,
        words: Sequence[str],
        lexicon: Lexicon,
        phones: PhoneSet,
        *,
        silence_probability: float = 0.5,
        rules: Sequence[object] = (),
    ) -> None:
        self._spellings = Spellings.of(words, lexicon, phones)
        self._silence_probability = silence_probability

    def compose(self, g: Machine) -> Machine:
        """Return L composed with G, path for path, each word's label on its first phone."""
        return spell_out(g, self._spellings, self._silence_probability)
