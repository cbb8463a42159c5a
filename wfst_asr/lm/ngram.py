"""A back-off n-gram model as a trie in flat arrays."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from wfst_asr.core.arrays import (
    Bools,
    Doubles,
    Floats,
    Indices,
    Ints,
    freeze_fields,
    frozen,
    offsets_of,
    within,
)
from wfst_asr.core.words import fold

MARKERS = ("", "<s>", "</s>")
ROOT, BEGIN, END = range(3)
UNKNOWN = "<unk>"
MAX_ORDER = 32


@dataclass(frozen=True, eq=False)
class NGram:
    """N nodes, one for each n-gram, sorted by (parent, word) and therefore by length.

    Node 0 is the empty history and node i, for each label i, is that word's unigram. A state,
    in the scoring methods, is the node of the longest known ending of what has been said.

    Attributes:
        words: Spelling of each label, beginning with `MARKERS`.
        parent: (N,) node of the n-gram without its last word.
        word: (N,) label of its last word.
        cost: (N,) cost of that word after the parent; inf if it cannot follow.
        backoff: (N,) cost of forgetting the first word of this history; may be negative or inf.
    """

    words: tuple[str, ...]
    parent: Ints
    word: Ints
    cost: Floats
    backoff: Floats

    def __post_init__(self) -> None:
        freeze_fields(self, parent=np.int32, word=np.int32, cost=np.float32, backoff=np.float32)
        size, labels = self.parent.size, len(self.words)
        columns = self.parent, self.word, self.cost, self.backoff
        if self.words[:3] != MARKERS or any(column.shape != (size,) for column in columns):
            raise ValueError("words must begin with the markers, and columns have one length")
        if not (within(self.word, 0, labels) and within(self.parent, 0, size)):
            raise ValueError("an n-gram refers to a word or a history that does not exist")
        keys = self.keys
        if not np.array_equal(keys[:labels], np.arange(labels)) or (keys[1:] <= keys[:-1]).any():
            raise ValueError("n-grams must be distinct and sorted, every unigram first")
        if (self.parent[1:] >= np.arange(1, size, dtype=np.int32)).any() or self.order > MAX_ORDER:
            raise ValueError(f"histories come first, and the order is at most {MAX_ORDER}")
        if not (self.cost.min() > -np.inf and self.backoff.min() > -np.inf):
            raise ValueError("costs must be finite or inf")

    @cached_property
    def keys(self) -> Indices:
        """(N,) ascending `parent * len(words) + word`."""
        return self.parent * np.int64(len(self.words)) + self.word

    @cached_property
    def levels(self) -> tuple[slice, ...]:
        """The nodes of the unigrams, the bigrams, and so on."""
        bounds = [1]
        while bounds[-1] < len(self.parent) and len(bounds) <= MAX_ORDER + 1:
            bounds.append(int(self.parent.searchsorted(np.int32(bounds[-1]))))
        return tuple(slice(low, high) for low, high in pairwise(bounds))

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many n-grams there are of each length."""
        return tuple(level.stop - level.start for level in self.levels)

    @cached_property
    def first_child(self) -> Ints:
        """(N + 1,) the extensions of node i are nodes first_child[i] to first_child[i + 1]."""
        return frozen(1 + offsets_of(np.bincount(self.parent[1:], minlength=len(self.word))), "i4")

    @cached_property
    def suffix(self) -> Ints:
        """(N,) node of each n-gram's longest proper ending that the model lists."""
        suffix = np.zeros(len(self.parent), np.int32)
        for level in self.levels[1:]:
            shorter = suffix[self.parent[level]]
            suffix[level] = self._descend(shorter, self.word[level], suffix)[1]
        return frozen(suffix, np.int32)

    def find(self, states: Indices, labels: Indices) -> tuple[Indices, Bools]:
        """Return the node of each word after each history, and whether it is really there."""
        wanted = states * np.int64(len(self.words)) + labels
        nodes = search_sorted(self.keys, wanted)
        return nodes, self.keys[nodes] == wanted

    def step(self, states: Indices, labels: Indices) -> tuple[Doubles, Indices]:
        """Return the cost of each word in each state, backing off as needed, and the new states."""
        return self._descend(states, labels, self.suffix)

    def _descend(self, states: Indices, labels: Indices, suffix: Ints) -> tuple[Doubles, Indices]:
        costs, nodes = np.zeros(len(states)), np.array(labels, np.int32)
        active = np.flatnonzero(states)
        states = states[active]
        while len(active):
            reached, found = self.find(states, labels[active])
            nodes[active[found]] = reached[found]
            active, states = active[~found], states[~found]
            costs[active] += self.backoff[states]
            states = suffix[states]
            active, states = active[states != ROOT], states[states != ROOT]
        return costs + self.cost[nodes], nodes

    def rows(self, length: int) -> Ints:
        """Return the labels of all n-grams of one length, a row for each, in node order."""
        level = self.levels[length - 1]
        nodes: Indices = np.arange(level.start, level.stop)
        rows = np.empty((len(nodes), length), np.int32)
        for column in reversed(range(length)):
            rows[:, column], nodes = self.word[nodes], self.parent[nodes]
        return rows

    def label(self, word: str) -> int | None:
        """Return the label of a word, in another letter case if need be, or None."""
        return self._labels.get(word) or self._labels.get(fold(word))

    @property
    def start(self) -> int:
        """The state at the beginning of a sentence."""
        return BEGIN

    def advance(self, state: int, word: str) -> tuple[float, int]:
        """Return a word's cost in a state, and the state after it.

        A word outside the vocabulary is scored as <unk>, or costs inf if the model has none.
        States are as short as the model allows, so paths that it cannot tell apart share one.
        """
        label = self.label(word) or self.label(UNKNOWN)
        if label is None:
            return math.inf, ROOT
        first, words, costs, backoffs, suffix = self._views
        cost = 0.0
        while state != ROOT:
            end = first[state + 1]
            node = bisect_left(words, label, first[state], end)
            if node < end and words[node] == label:
                break
            cost += backoffs[state]
            state = suffix[state]
        else:
            node = label
        cost += costs[node]
        while node != ROOT and first[node] == first[node + 1] and backoffs[node] == 0:
            node = suffix[node]
        return cost, node

    def final_cost(self, state: int) -> float:
        """Return the cost of ending the sentence in a state."""
        return self.advance(state, MARKERS[END])[0]

    @cached_property
    def _labels(self) -> dict[str, int]:
        exact = {word: label for label, word in enumerate(self.words) if label}
        return {fold(word): label for word, label in reversed(exact.items())} | exact

    @cached_property
    def _views(self) -> tuple[memoryview, ...]:
        # Indexing a memoryview gives plain numbers, several times as fast as indexing an array.
        columns = self.first_child, self.word, self.cost, self.backoff, self.suffix
        return tuple(column.data for column in columns)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return NGram, (self.words, self.parent, self.word, self.cost, self.backoff)


def search_sorted(keys: Indices, wanted: Indices) -> Indices:
    """Return where each wanted key is, if it is among the ascending keys; else any valid index."""
    order = np.argsort(wanted)  # searching in order keeps the keys in cache: twice as fast in all
    places = np.empty(len(wanted), np.int32)
    places[order] = np.minimum(keys.searchsorted(wanted[order]), len(keys) - 1)
    return places


def build_trie(labels: int, tables: Sequence[Indices]) -> tuple[Indices, list[Indices]]:
    """Arrange n-grams, with every prefix and unigram that they lack, as the nodes of an `NGram`.

    Args:
        labels: Size of the vocabulary, markers included.
        tables: Arrays of n-grams, a row for each. Any lengths, in any order, repeats allowed.

    Returns:
        The `keys` of the nodes, and for each table the node of each row.
    """
    levels, size = [np.arange(labels)], labels
    nodes = [table[:, 0].astype(np.int64) for table in tables]
    for column in range(1, max(table.shape[1] for table in tables)):
        longer = [at for at, table in enumerate(tables) if table.shape[1] > column]
        keys = [nodes[at] * labels + tables[at][:, column] for at in longer]
        distinct, rank = np.unique(np.concatenate(keys), return_inverse=True)
        parts = np.split(rank + size, np.cumsum([len(part) for part in keys])[:-1])
        for at, part in zip(longer, parts, strict=True):
            nodes[at] = part
        levels.append(distinct)
        size += len(distinct)
    return np.concatenate(levels), nodes
