"""Applying context rules: to pronunciations where that is enough, and otherwise to phone graphs.

Rules see the lexicon's own phones, stress included; the model's take their place only afterwards.
"""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.compiler.lexicon import OPTIONAL_SILENCE, Spellings, pronunciations_of
from wfst_asr.compiler.rewriter import Phones, Rewriter, State, marked
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError, SourceError, suggest
from wfst_asr.core.phones import (
    ANY_SPEECH,
    MAX_PHONES,
    SILENCE,
    PhoneSet,
    Position,
    label_of,
    phone_of,
    position_of,
    unstressed,
)
from wfst_asr.core.words import GARBAGE
from wfst_asr.fst.operations import compose
from wfst_asr.lexicon.entries import Lexicon, Pronunciation
from wfst_asr.lexicon.rules import PhoneClass, Rule, Rules

MAX_VARIANTS = 1024
MAX_GROWTH = 200
_log = logging.getLogger(__name__)


class Phonology:
    """A vocabulary with its rules applied as far as they can be within each word.

    From the first rule marked `across` onward, rules wait for a whole graph: see `finish`.

    Attributes:
        phones: The phones in which to build graphs; the model's, if no rule is waiting.
        spellings: The pronunciations after the rules that did not wait, as labels of `phones`.
        waiting: Each waiting rule, with its transducer from rewritten labels to original ones.
    """

    def __init__(
        self, words: Sequence[str], lexicon: Lexicon, model: PhoneSet, rules: Sequence[Rules]
    ) -> None:
        self.phones = self._model = model
        self.waiting: list[tuple[Rule, ArrayFst]] = []
        if cascade := [rule for file in rules for rule in file.rules]:
            entries = {w: pronunciations_of(w, lexicon) for w in words[1:] if w != GARBAGE}
            lexicon = self._apply(cascade, entries)
        self.spellings = Spellings.of(words, lexicon, self.phones)

    def _apply(self, cascade: list[Rule], entries: dict[str, Sequence[Pronunciation]]) -> Lexicon:
        names = {name for ways in entries.values() for way in ways for name in way.phones}
        names.update(name for rule in cascade for name in rule.replacement)
        if len(names) > MAX_PHONES - 2:
            raise AsrError(f"the lexicon and rules use {len(names)} phones", "use fewer")
        alphabet = PhoneSet.of(names)
        index = {name: alphabet.find(name) or SILENCE for name in (*names, *alphabet.names)}
        positions = [position for position in Position if position != Position.BETWEEN]
        labels = [
            label_of(p, int(position)) for p in range(len(alphabet)) for position in positions
        ]
        for at, rule in enumerate(cascade):
            _check_names(rule, cascade[at + 1 :], alphabet, self._model)
            members = {each: _members(each, alphabet, self._model) for each in rule.classes}
            for each in rule.target:
                if min(members[each], default=len(alphabet)) <= ANY_SPEECH:
                    problem = "silence cannot be rewritten"
                    raise SourceError(rule.file, rule.line, problem, "name it only in a context")
            rewriter = Rewriter(rule, members, tuple(index[name] for name in rule.replacement))
            if rule.across or self.waiting:
                self.waiting.append((rule, rewriter.to_machine([OPTIONAL_SILENCE, *labels])))
            else:
                for word, ways in entries.items():
                    entries[word] = _rewrite_word(word, ways, rewriter, index, alphabet)
        self.phones = alphabet if self.waiting else self._model
        return entries

    def finish(self, graph: ArrayFst) -> ArrayFst:
        """Apply the waiting rules to a graph over `phones`, and return it over the model's phones.

        Paths keep their words. A deleted phone leaves an epsilon, with any word label it had.
        """
        if not self.waiting:
            return graph
        limit = MAX_GROWTH * graph.num_states + 10_000
        for rule, transducer in self.waiting:
            graph = compose(transducer, graph, stage=f"the rule at {rule.file}:{rule.line}")
            if graph.num_states > limit:
                problem = f"the rules up to here make the graph over {MAX_GROWTH} times as large"
                remedy = "use fewer optional rules across words, or shorter contexts"
                raise SourceError(rule.file, rule.line, problem, remedy)
        found = [self._model.find(name) for name in self.phones.names]
        index = np.array([-1 if number is None else number for number in found])
        phone = np.where(graph.ilabel > 0, phone_of(graph.ilabel), 0)
        if len(foreign := phone[index[phone] < 0]):
            raise AsrError(
                f"{self.phones.names[foreign[0]]} is left after the rules, and is not a phone of"
                " the model",
                "correct the pronunciation that has it, or rewrite it with an obligatory rule",
            )
        labels = label_of(index[phone], position_of(graph.ilabel))
        return replace(graph, ilabel=np.where(graph.ilabel > 0, labels, 0))


def _named(name: str, alphabet: PhoneSet, model: PhoneSet) -> set[int]:
    """Return the phones that a name stands for. Letter case counts only if it has to."""
    stems = [unstressed(phone) for phone in alphabet.names]
    numbered = list(enumerate(zip(alphabet.names, stems, strict=True)))
    if name.isdigit():
        return {at for at, (phone, stem) in numbered if name in (phone, phone[len(stem) :])}
    exact = {at for at, spellings in numbered if name in spellings}
    if exact or name in model.names:
        return exact
    return {at for at, spellings in numbered if name.upper() in spellings}


def _members(phone_class: PhoneClass, alphabet: PhoneSet, model: PhoneSet) -> frozenset[int]:
    named = frozenset(at for name in phone_class.names for at in _named(name, alphabet, model))
    return frozenset(range(ANY_SPEECH + 1, len(alphabet))) - named if phone_class.negated else named


def _check_names(rule: Rule, later: Iterable[Rule], alphabet: PhoneSet, model: PhoneSet) -> None:
    """Refuse results that the model lacks, and classes in which no name is a phone."""
    consumed = {name for other in later for each in other.target for name in each.names}
    for name in rule.replacement:
        if model.find(name) is None and name not in consumed:
            problem = f"the rule produces {name}, which is not a phone of the model"
            remedy = suggest(name, model.names, "train a model with these rules (train --rules)")
            raise SourceError(rule.file, rule.line, problem, remedy)
    for each in rule.classes:
        letters = sorted(name for name in each.names if not name.isdigit())
        unknown = [n for n in letters if model.find(n) is None and not _named(n, alphabet, model)]
        if unknown and len(unknown) == len(each.names):
            problem = f"{unknown[0]} is not a phone of the lexicon or the model"
            remedy = suggest(unknown[0], model.names, "begin a comment after a rule with //")
            raise SourceError(rule.file, rule.line, problem, remedy)
        if unknown:
            _log.warning("%s:%d: no such phones: %s", rule.file, rule.line, " ".join(unknown))
    tests_stress = any(name != unstressed(name) or name.isdigit() for name in _names(rule))
    if tests_stress and all(name == unstressed(name) for name in alphabet.names):
        _log.warning("%s:%d: the lexicon marks no stress to test", rule.file, rule.line)


def _names(rule: Rule) -> set[str]:
    return {name for each in rule.classes for name in each.names}


def _rewrite_word(
    word: str,
    ways: Sequence[Pronunciation],
    rewriter: Rewriter,
    index: dict[str, int],
    alphabet: PhoneSet,
) -> list[Pronunciation]:
    rewritten = []
    for way in ways:
        phones = [index[name] for name in way.phones]
        if rewriter.triggers is not None and rewriter.triggers.isdisjoint(phones):
            rewritten.append(way)
            continue
        paths: dict[tuple[Phones, State], float] = {((), rewriter.start): 0.0}
        for label in marked(phones):
            paths, before = {}, paths
            for (written, state), cost in before.items():
                for labels, more, after in rewriter.step(state, label):
                    key = written + labels, after
                    paths[key] = min(cost + more, paths.get(key, math.inf))
            if len(rewritten) + len(paths) > MAX_VARIANTS:
                problem = f"the rules up to here give {word!r} over {MAX_VARIANTS} pronunciations"
                remedy = "make some optional rules obligatory, or narrow their contexts"
                raise SourceError(rewriter.rule.file, rewriter.rule.line, problem, remedy)
        for (written, _), cost in paths.items():
            names = tuple(alphabet.names[phone_of(label)] for label in written)
            rewritten.append(
                Pronunciation(names, way.probability * math.exp(-cost), way.silence_after)
            )
    return rewritten
