"""LG: from phones marked with their position to the sentences of a word acceptor.

`compile_lg` returns arrays for the later stages. `g_fst`, `l_fst` and `lg_fst` return the stages
as pynini FSTs with symbol tables, such that composing L with G gives the paths of LG.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wfst_asr.compiler.lexicon import disambiguated_l, phone_symbols, spell_out
from wfst_asr.compiler.rules import Phonology
from wfst_asr.compiler.symbols import word_symbols
from wfst_asr.compiler.trees import spell_as_trees
from wfst_asr.compiler.words import is_deterministic, keep_arcs, optimize_g
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import PhoneSet
from wfst_asr.fst.bounded import LimitError, run_bounded
from wfst_asr.fst.convert import Fst, to_fst
from wfst_asr.fst.engines import NotFunctionalError
from wfst_asr.fst.operations import compose, determinize, minimize, trim
from wfst_asr.lexicon.entries import Lexicon
from wfst_asr.lexicon.rules import Rules

MAX_PHONE_ARCS = 400_000_000
"""The most phones that spelling out every arc of G may take: about 50 million n-grams."""

_OPENFST_UP_TO = 20_000  # phone arcs; beyond, building trees directly saves time that shows
_WORTH_REPORTING = 200_000  # word arcs
_log = logging.getLogger(__name__)


def compile_lg(
    g: ArrayFst,
    words: Sequence[str],
    lexicon: Lexicon,
    phones: PhoneSet,
    *,
    silence_probability: float = 0.5,
    rules: Sequence[Rules] = (),
    blame: str = "",
) -> ArrayFst:
    """Return L composed with the word acceptor G, determinised and minimised.

    Input labels are `core.phones.label_of` the model's `phones`, and output labels index `words`.
    Each pair of a sentence and its phones keeps the cost of its best path. A word's label lies on
    one of its own phones, and its cost comes as early in the word as it can. There is no dead state
    and no epsilon cycle. Epsilons stand for back-offs and the like, and phones that rules delete.

    Raises AsrError if no sentence can be pronounced, and LimitError, naming `blame`, if the work
    passes limits that grow with the size of G.
    """
    report = _log.info if g.num_arcs > _WORTH_REPORTING else _log.debug
    report("Looking up %s words", f"{len(words) - 1:,}")
    phonology = Phonology(words, lexicon, phones, rules)
    try:
        report("Optimising G, which has %s arcs", f"{g.num_arcs:,}")
        g = optimize_g(keep_arcs(g, np.diff(phonology.spellings.first)[g.ilabel] > 0))
        if not (g.final < np.inf).any():
            problem = "the grammar has no sentence whose words all have pronunciations"
            raise AsrError(problem, "see what `wfst-asr check` says, or fill its lists")
        report("Building LG")
        lg = _determinized(g, phonology, silence_probability)
        if phonology.waiting:
            report("Applying rules across words")
            size = lg.num_arcs * len(phonology.waiting)
            limits = 5 + size / 50_000, (1 << 30) + 3000 * lg.num_arcs
            lg = run_bounded(phonology.finish, lg, seconds=limits[0], memory=limits[1])
    except LimitError as error:
        raise LimitError(
            f"{blame or 'the grammar'} is too complex to compile: {error.problem}",
            "simplify it: look for long runs of optional words and repeats within repeats",
        ) from None
    report("LG has %s states and %s arcs", f"{lg.num_states:,}", f"{lg.num_arcs:,}")
    return lg


def _determinized(g: ArrayFst, phonology: Phonology, silence_probability: float) -> ArrayFst:
    spellings, phones = phonology.spellings, phonology.phones
    if (size := spellings.size_with(g)) > MAX_PHONE_ARCS:
        raise LimitError(f"it spells out to {size:,} phones, and the limit is {MAX_PHONE_ARCS:,}")
    # Given a deterministic G, each subset is one node of a prefix tree, so the work is linear.
    if max(size, len(spellings.labels)) > _OPENFST_UP_TO or not is_deterministic(g):
        lg = spell_as_trees(g, spellings, silence_probability)
        return lg if silence_probability else trim(lg)
    lexicon = disambiguated_l(spellings, phones, silence_probability)
    return compose_lg(lexicon, g, len(spellings.first) - 1, phones, edited=False)


def with_visible_epsilons(g: ArrayFst, num_words: int) -> ArrayFst:
    """Return G with #0, the label after the last word's, where it read nothing."""
    return replace(g, ilabel=np.where(g.ilabel == 0, num_words, g.ilabel))


def compose_lg(
    lexicon: ArrayFst, g: ArrayFst, num_words: int, phones: PhoneSet, *, edited: bool = True
) -> ArrayFst:
    """Return min(det(L∘G)) by OpenFst, without disambiguation symbols.

    An `edited` L may not be determinisable, so the attempt is bounded and may be given up.
    """
    if (lexicon.olabel == num_words).any():
        g = with_visible_epsilons(g, num_words)
    lg = compose(lexicon, g, stage="L and G", epsilons=not edited)
    lg = minimize(_determinized_if_possible(lg) if edited else determinize(lg))
    return replace(lg, ilabel=lg.ilabel % phones.num_labels)


def _determinized_if_possible(lg: ArrayFst) -> ArrayFst:
    seconds, memory = 3 + lg.num_arcs / 20_000, (1 << 30) + 2000 * lg.num_arcs
    try:
        return run_bounded(determinize, lg, seconds=seconds, memory=memory)
    except (LimitError, NotFunctionalError):
        _log.info("LG stays as it was composed, since it cannot be determinised")
        return lg


def l_transducer(
    words: Sequence[str],
    lexicon: Lexicon,
    phones: PhoneSet,
    *,
    silence_probability: float = 0.5,
    rules: Sequence[Rules] = (),
) -> ArrayFst:
    """Return L after every rule. It has disambiguation symbols unless one works across words."""
    phonology = Phonology(words, lexicon, phones, rules)
    if not phonology.waiting:
        return disambiguated_l(phonology.spellings, phones, silence_probability)
    loop = [(0, 0, label, label or len(words), 0.0) for label in range(len(words))]
    any_words = ArrayFst.of(loop, {0: 0.0})
    return phonology.finish(spell_out(any_words, phonology.spellings, silence_probability))


def g_fst(g: ArrayFst, words: Sequence[str]) -> Fst:
    """Return G optimised and sorted by input. Any epsilon left is #0 on the input tape."""
    visible = with_visible_epsilons(optimize_g(g), len(words))
    return to_fst(visible, word_symbols(words), word_symbols(words)).arcsort("ilabel")


def l_fst(words: Sequence[str], lexicon: Lexicon, phones: PhoneSet, **options: Any) -> Fst:
    """Return `l_transducer`, sorted by output."""
    machine = l_transducer(words, lexicon, phones, **options)
    inputs = phone_symbols(machine.ilabel, phones)
    return to_fst(machine, inputs, word_symbols(words)).arcsort("olabel")


def lg_fst(lg: ArrayFst, words: Sequence[str], phones: PhoneSet) -> Fst:
    """Return the result of `compile_lg`, sorted by input."""
    inputs = phone_symbols(lg.ilabel, phones)
    return to_fst(lg, inputs, word_symbols(words)).arcsort("ilabel")


class PhoneGraphs:
    """Turns transcripts into phone graphs, for training and alignment, with one L for all.

    It needs OpenFst only for rules across words.
    """

    def __init__(
        self,
        words: Sequence[str],
        lexicon: Lexicon,
        phones: PhoneSet,
        *,
        silence_probability: float = 0.5,
        rules: Sequence[Rules] = (),
    ) -> None:
        self._phonology = Phonology(words, lexicon, phones, rules)
        self._silence_probability = silence_probability

    def compose(self, g: ArrayFst) -> ArrayFst:
        """Return L composed with the acceptor G, path for path, so that sums over paths hold.

        Each word's label is on its first phone. Input epsilons stand only where G has them, or
        where a rule across words deletes a phone. A word without a pronunciation has no arcs.
        """
        graph = spell_out(g, self._phonology.spellings, self._silence_probability)
        return self._phonology.finish(graph)
