"""G: the grammar as an acceptor of spoken words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.grammar.expand import FINAL, START, Arc, Label, Mark
from wfst_asr.grammar.nodes import Ngram, Wildcard
from wfst_asr.grammar.tree import Grammar

Readings = Mapping[str, Sequence[tuple[str, ...]]]
"""For a written token, each sequence of folded words that it may be spoken as."""


@dataclass(frozen=True, eq=False)
class WordAutomaton:
    """An acceptor with epsilons and no negative cycle. It accepts nothing if no branch is active.

    Attributes:
        machine: Costs come from explicit weights alone, relative to the best alternative.
        words: The word of each label; label 0 is "". A wildcard is an optional GARBAGE, and
            `<ngram:K>` stands for free text from `grammar.ngrams[K]`.
        largest_rule: The rule to blame if the automaton proves too large.
    """

    machine: ArrayFst
    words: tuple[str, ...]
    largest_rule: str


def spoken_forms(token: str, readings: Readings) -> Sequence[tuple[str, ...]]:
    """Return the ways to say a token; an empty tuple among them means that it may go unsaid."""
    return readings.get(token, [(fold(token),)]) or [()]


def build_automaton(grammar: Grammar, readings: Readings) -> WordAutomaton:
    """Return G. Raises SourceError, naming a rule, if the grammar expands past the size limit."""
    arcs = grammar.expansion.arcs
    onward = _skip_idle(arcs)
    labels = {"": 0}
    forms: dict[Label, tuple[tuple[int, ...], ...]] = {}
    numbers, queue = {START: 0}, [START]
    rows = []
    count = 1
    for state in queue:
        for label, target, cost in arcs[state]:
            target = onward[target]
            if target not in numbers:
                if not arcs[target] and target != FINAL:
                    continue
                numbers[target], count = count, count + 1
                queue.append(target)
            if label not in forms:
                forms[label] = tuple(
                    tuple([labels.setdefault(word, len(labels)) for word in words or [""]])
                    for words in _words(label, grammar, readings)
                )
            for *leading, last in forms[label]:
                source, owed = numbers[state], cost
                for word in leading:
                    rows.append((source, count, word, word, owed))
                    source, owed, count = count, 0.0, count + 1
                rows.append((source, numbers[target], last, last, owed))
    finals = {numbers[FINAL]: 0.0} if FINAL in numbers else {0: float("inf")}
    return WordAutomaton(ArrayFst.of(rows, finals), tuple(labels), grammar.expansion.largest_rule)


def _words(label: Label, grammar: Grammar, readings: Readings) -> Sequence[tuple[str, ...]]:
    if isinstance(label, str):
        return spoken_forms(label, readings)
    if isinstance(label, Ngram):
        return [(f"<ngram:{grammar.ngrams.index(Path(label.path))}>",)]
    return [(GARBAGE,)] if isinstance(label, Wildcard) else [()]


def _skip_idle(arcs: Sequence[Sequence[Arc]]) -> list[int]:
    """Return for each state the first one after it that does more than pass on, or itself."""
    onward = [-1] * len(arcs)
    for state in range(len(arcs)):
        passed = []
        while onward[state] < 0:
            onward[state] = state
            if len(arcs[state]) == 1:
                label, target, cost = arcs[state][0]
                if not cost and (label is None or isinstance(label, Mark)):
                    passed.append(state)
                    state = target
        for idle in passed:
            onward[idle] = onward[state]
    return onward
