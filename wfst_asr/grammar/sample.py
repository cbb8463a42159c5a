"""Example sentences of a grammar: random ones, and short ones around a given word."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.expand import FINAL, START, Arc, Label
from wfst_asr.grammar.nodes import Ngram, Wildcard
from wfst_asr.grammar.tree import Grammar

_WANDERING_STEPS = 300

_Routes = dict[int, tuple[Label, int]]
"""For each state reached by a search, the label and the state that it was reached from."""


def sample_sentences(grammar: Grammar, count: int, rng: np.random.Generator) -> list[list[str]]:
    """Return up to `count` different sentences as written words, ignoring weights.

    A wildcard appears as GARBAGE, and free text as "...".
    """
    arcs = grammar.expansion.arcs
    endings = _search(_reversed(arcs), FINAL)
    found: dict[tuple[str, ...], None] = {}
    for _ in range(10 * count if START in endings else 0):
        if len(found) == count:
            break
        state = START
        labels: list[Label] = []
        while state != FINAL and len(labels) < _WANDERING_STEPS:
            label, target, _ = arcs[state][int(rng.integers(len(arcs[state])))]
            if target in endings:
                labels.append(label)
                state = target
        found[tuple(_written([*labels, *_follow(endings, state)]))] = None
    return [list(words) for words in found]


class Contexts:
    """Finds short sentences in which a written word occurs."""

    def __init__(self, grammar: Grammar) -> None:
        arcs = grammar.expansion.arcs
        self._openings, self._endings = _search(arcs, START), _search(_reversed(arcs), FINAL)
        self._places: defaultdict[Label, list[tuple[int, int]]] = defaultdict(list)
        for state in self._openings:
            for label, target, _ in arcs[state]:
                if target in self._endings:
                    self._places[label].append((state, target))

    def around(self, token: str) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the words before and after it, once for each place that it has in the grammar."""
        for state, target in self._places.get(token, ()):
            before = _written(_follow(self._openings, state))[::-1]
            yield before, _written(_follow(self._endings, target))


def _reversed(arcs: Sequence[Sequence[Arc]]) -> list[list[Arc]]:
    entering: list[list[Arc]] = [[] for _ in arcs]
    for state, leaving in enumerate(arcs):
        for label, target, cost in leaving:
            entering[target].append((label, state, cost))
    return entering


def _search(arcs: Sequence[Sequence[Arc]], origin: int) -> _Routes:
    routes: _Routes = {origin: (None, origin)}
    queue = [origin]
    for state in queue:
        for label, target, _ in arcs[state]:
            if target not in routes:
                routes[target] = label, state
                queue.append(target)
    return routes


def _follow(routes: _Routes, state: int) -> Iterator[Label]:
    """Yield the labels on the way back to the origin of the search."""
    while routes[state][1] != state:
        label, state = routes[state]
        yield label


def _written(labels: Iterable[Label]) -> list[str]:
    return [
        label if isinstance(label, str) else GARBAGE if isinstance(label, Wildcard) else "..."
        for label in labels
        if isinstance(label, str | Wildcard | Ngram)
    ]
