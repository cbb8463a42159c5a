"""The joint n-gram transducer from letters to phones, and its search.

A graphone is one letter with the phones that it stands for. The transducer is a back-off n-gram
over graphones, read from the end of the word, because endings decide where stress falls. The search
is plain numpy over a batch of words, so that guessing needs no compiler and no native code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.core import container
from wfst_asr.core.arrays import Floats, Indices, Ints, freeze_fields, ranges, within
from wfst_asr.core.files import PathArg
from wfst_asr.core.words import fold
from wfst_asr.lexicon.spoken import MAX_TOKEN_LENGTH, without_accents
from wfst_asr.lm.ngram import search_sorted

Graphone = tuple[str, tuple[str, ...]]
MAX_GRAPHONES = 65535
_BATCH, _MAX_PATHS, _BINS = 1000, 12, 32
_STORED = {
    "num_arcs": np.uint16, "shorter": np.int32, "backoff": np.float16, "final": np.float16,
    "label": np.uint16, "cost": np.float16, "target": np.int32, "stress_cost": np.float32,
}  # fmt: skip


class _Paths(NamedTuple):
    """Partial pronunciations, sorted by word. `before` indexes the paths one letter earlier."""

    word: Indices
    state: Indices
    stresses: Indices
    cost: Floats
    label: Indices
    before: Indices

    def take(self, which: Indices) -> "_Paths":
        return _Paths(*(column[which] for column in self))


@dataclass(frozen=True, eq=False)
class G2P:
    """S states, of which 0 is the empty history, and A arcs sorted by state and label.

    Attributes:
        graphones: What each label stands for, sorted.
        num_arcs: (S,) how many arcs leave each state.
        shorter, backoff: (S,) the earlier state that each backs off to, and the cost of that.
        final: (S,) cost of ending the word, any backing off included.
        label, cost, target: (A,) the arcs.
        stress_cost: (3,) cost of a word with no primary stress, with one, and with more.
    """

    graphones: tuple[Graphone, ...]
    start: int
    num_arcs: Ints
    shorter: Ints
    backoff: Floats
    final: Floats
    label: Ints
    cost: Floats
    target: Ints
    stress_cost: Floats

    def __post_init__(self) -> None:
        freeze_fields(self, **_STORED)
        states, arcs = self.num_arcs.size, int(self.num_arcs.sum())
        shapes = [getattr(self, name).shape for name in _STORED]
        if shapes != [(states,)] * 4 + [(arcs,)] * 3 + [(3,)]:
            raise ValueError("the arrays do not fit each other")
        letters = [letter for letter, _ in self.graphones]
        names = [*letters, *(phone for _, phones in self.graphones for phone in phones)]
        if not all(isinstance(name, str) and name for name in names) or letters != sorted(letters):
            raise ValueError("graphones must be text, and sorted")
        inside = within(self.target, 0, states) and within(self.label, 0, len(letters))
        if not (inside and 0 <= self.start < states and within(self.shorter, 0, states)):
            raise ValueError("a state or a label does not exist")
        if (self.shorter[1:] >= np.arange(1, states)).any():
            raise ValueError("backing off must lead to an earlier state")
        costs = self.backoff, self.final, self.cost, self.stress_cost
        if not all(np.isfinite(column).all() for column in costs):
            raise ValueError("costs must be finite")
        if self.num_arcs[0] != len(letters) or (np.diff(self._groups[0]) <= 0).any():
            raise ValueError("arcs must be sorted, and state 0 must have every label")

    @classmethod
    def load(cls, path: PathArg) -> "G2P":
        """Open a file written by `save`. Raises AsrError if it is anything else."""
        with container.load(path, "g2p") as file:
            return cls.of_parts(file.manifest, file.arrays)

    @classmethod
    def of_parts(cls, manifest: Mapping[str, Any], arrays: container.Arrays) -> "G2P":
        """Undo `parts`; raise ValueError or a LookupError if they do not fit each other."""
        graphones = tuple((letter, tuple(said)) for letter, said in manifest["graphones"])
        return cls(graphones, int(manifest["start"]), **arrays)

    def parts(self) -> tuple[dict[str, Any], container.Arrays]:
        """Return a manifest and arrays, for a file of its own or for an acoustic model's."""
        arrays = {name: getattr(self, name) for name in _STORED}
        return {"start": self.start, "graphones": self.graphones}, arrays

    def save(self, path: PathArg) -> None:
        container.save(path, "g2p", *self.parts())

    def guess(self, words: Sequence[str], *, beam: float = 6.0) -> list[tuple[str, ...]]:
        """Return the likeliest phones of each word; none for a word with an unknown letter."""
        if isinstance(words, str):
            raise TypeError("guess takes a list of words")
        spellings = [self._spelling(word) for word in words]
        order = sorted(range(len(words)), key=lambda at: -len(spellings[at]))
        order = [at for at in order if spellings[at]]
        guesses: list[tuple[str, ...]] = [()] * len(words)
        for low in range(0, len(order), _BATCH):
            batch = order[low : low + _BATCH]
            rows = self._search([spellings[at] for at in batch], beam)
            for at, row in zip(batch, rows, strict=True):
                guesses[at] = tuple(phone for label in row for phone in self.graphones[label][1])
        return guesses

    def _spelling(self, word: str) -> list[int]:
        """Return the numbers of a word's letters, last first."""
        known = self._alphabet
        plain = "".join(
            char if char in known else fold(without_accents(char)) for char in fold(word)
        )
        if len(plain) > MAX_TOKEN_LENGTH or any(c.isalnum() and c not in known for c in plain):
            return []
        return [known[char] for char in reversed(plain) if char in known]

    @cached_property
    def _alphabet(self) -> dict[str, int]:
        letters = dict.fromkeys(letter for letter, _ in self.graphones)
        return {letter: number for number, letter in enumerate(letters)}

    @cached_property
    def _letter(self) -> Ints:
        return np.array([self._alphabet[letter] for letter, _ in self.graphones], np.int32)

    @cached_property
    def _stresses(self) -> Indices:
        return np.array([primary_stresses(phones) for _, phones in self.graphones])

    @cached_property
    def _groups(self) -> tuple[Indices, Indices]:
        """The key of each run of arcs that share a state and a letter, and the runs' bounds."""
        keys = np.repeat(np.arange(len(self.num_arcs)) * len(self._alphabet), self.num_arcs)
        keys += self._letter[self.label]
        bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
        return keys[bounds[:-1]], bounds

    def _search(self, spellings: list[list[int]], beam: float) -> list[list[int]]:
        """Return the best labels, first letter first, of spellings sorted from long to short."""
        count, longest = len(spellings), len(spellings[0])
        letters = np.array([row + [-1] * (longest + 1 - len(row)) for row in spellings]).T
        zeros = np.zeros(count, np.int32)
        paths = _Paths(
            np.arange(count), zeros + self.start, zeros, zeros.astype("f4"), zeros, zeros
        )
        history, winner = [], np.zeros(count, np.int64)
        for at in range(longest):
            paths = self._extend(paths, letters[at], beam)
            history.append((paths.label, paths.before))
            # Words that end here are the last ones, so cutting them off leaves indices as they are.
            going = int((letters[at + 1, paths.word] >= 0).sum())
            done = paths.take(np.arange(going, len(paths.word)))
            total = done.cost + self.final[done.state] + self.stress_cost[done.stresses]
            best = _cheapest(done.word, total)
            winner[done.word[best]] = going + best
            paths = paths.take(np.arange(going))
        labels = np.zeros((count, longest), np.int64)
        for at, (label, before) in reversed(list(enumerate(history))):
            alive = int((letters[at] >= 0).sum())
            labels[:alive, at], winner[:alive] = label[winner[:alive]], before[winner[:alive]]
        rows = zip(labels.tolist(), spellings, strict=True)
        return [row[len(spelling) - 1 :: -1] for row, spelling in rows]

    def _extend(self, paths: _Paths, letters: Indices, beam: float) -> _Paths:
        """Advance each path by its word's letter, then prune and merge."""
        keys, bounds = self._groups
        letter = letters[paths.word]
        first_label = bounds[letter]  # state 0 has one arc for each label
        width = int((bounds[letter + 1] - first_label).max())
        taken = np.zeros(len(letter) * width, bool)
        unavoidable = np.minimum.accumulate(self.stress_cost[::-1])[::-1]
        best = np.full(len(letters), np.inf, np.float32)
        path, state, paid = np.arange(len(letter)), paths.state, paths.cost
        found = []
        while len(path):
            wanted = state * np.int64(len(self._alphabet)) + letter[path]
            group = search_sorted(keys, wanted)
            sizes = np.where(keys[group] == wanted, bounds[group + 1] - bounds[group], 0)
            arc = ranges(bounds[group], sizes)
            label, cost = self.label[arc], np.repeat(paid, sizes) + self.cost[arc]
            # An arc counts only if no longer history of the same path had its label.
            slot = np.repeat(path * width - first_label[path], sizes) + label
            limit = np.repeat(best[paths.word[path]] + beam, sizes)
            good = np.flatnonzero((cost <= limit) & ~taken[slot])
            taken[slot] = True
            arc, source, label, cost = arc[good], slot[good] // width, label[good], cost[good]
            word = paths.word[source]
            stresses = np.minimum(paths.stresses[source] + self._stresses[label], 2)
            outlook = cost + unavoidable[stresses]
            np.minimum.at(best, word, outlook)
            new = _Paths(word, self.target[arc], stresses, cost, label, source)
            found.append(new.take(np.flatnonzero(outlook <= best[word] + beam)))
            paid = paid + self.backoff[state]
            go_on = (state != 0) & (paid <= best[paths.word[path]] + beam)
            path, state, paid = path[go_on], self.shorter[state[go_on]], paid[go_on]
        new = _Paths(*map(np.concatenate, zip(*found, strict=True)))
        behind = new.cost + unavoidable[new.stresses] - best[new.word]
        new = new.take(_leaders(new.word, behind / beam, len(letters)))
        place = (new.word * len(self.num_arcs) + new.state) * 3 + new.stresses
        return new.take(_cheapest(place, new.cost))


def _leaders(word: Indices, behind: Floats, words: int) -> Indices:
    """Return the paths that are less than 1 behind, or about `_MAX_PATHS` of them for each word."""
    rank = np.minimum(behind * _BINS, _BINS).astype(np.int64)
    histogram = np.bincount(word * (_BINS + 1) + rank, minlength=words * (_BINS + 1))
    ahead = histogram.reshape(words, -1)[:, : _BINS - 1].cumsum(axis=1)
    return np.flatnonzero(rank <= (ahead < _MAX_PATHS).sum(axis=1)[word])


def primary_stresses(phones: Sequence[str]) -> int:
    """Count the phones marked with stress 1, up to two."""
    return min(sum(phone.endswith("1") for phone in phones), 2)


def _cheapest(keys: Indices, costs: Floats) -> Indices:
    """Return the index of the lowest cost for each key, in the order of the keys."""
    distinct, group = np.unique(keys, return_inverse=True)
    lowest, first = np.full(len(distinct), np.inf, costs.dtype), np.full(len(distinct), len(keys))
    np.minimum.at(lowest, group, costs)
    winners = np.flatnonzero(costs == lowest[group])
    np.minimum.at(first, group[winners], winners)
    return first
