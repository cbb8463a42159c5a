"""L, from phones marked with their position to words, and its composition with any G.

Every state of G becomes a state *before a word*, with the same number, and one *after a word*,
which has the same arcs and also an optional silence that leads to the first. So each choice of
pronunciations and pauses has exactly one path, and no epsilon is added.

Position marks already keep a word from being the prefix of another, so only homophones need a
disambiguation symbol. It is folded into the last phone: with mark k, a label is
`label + k * phones.num_labels`, and the remainder gives the phone back. G's epsilon has mark 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Floats, Indices, Ints, ranges
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import ANY_SPEECH_NAME, SILENCE, PhoneSet, Position, label_of
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.lexicon.entries import Lexicon, Pronunciation

OPTIONAL_SILENCE = label_of(SILENCE, Position.BETWEEN)
USUAL = -1.0
"""In place of a probability of silence: the one that applies to all words."""

_GARBAGE_ENTRY = (Pronunciation((ANY_SPEECH_NAME,)),)


class Arcs(NamedTuple):
    """Arcs without optional silence. One that reads a phone and enters a state of G ends a word.

    `pause` is the probability of silence after that word, or USUAL.
    """

    source: Indices
    target: Indices
    ilabel: Indices
    olabel: Indices
    cost: Floats
    pause: Floats

    def take(self, rows: Indices | Bools) -> "Arcs":
        return Arcs(*(column[rows] for column in self))

    @classmethod
    def join(cls, parts: Sequence["Arcs"]) -> "Arcs":
        types = "i4", "i4", "i4", "i4", "f4", "f4"
        columns = zip(zip(*parts, strict=True), types, strict=True)
        return cls(*(np.concatenate(column, dtype=kind) for column, kind in columns))


@dataclass(frozen=True, eq=False)
class Spellings:
    """The P pronunciations of W words, as labels. Word 0, epsilon, is spelt as label 0.

    Attributes:
        first: (W + 1,) word w has the pronunciations first[w]:first[w + 1].
        offset: (P + 1,) pronunciation p is labels[offset[p]:offset[p + 1]].
        labels: Phones marked with their position.
        cost: (P,) cost of choosing each.
        pause: (P,) probability of silence after each, or USUAL.
        phones: (P,) each as a tuple of phone indices.
    """

    first: Ints
    offset: Ints
    labels: Ints
    cost: Floats
    pause: Floats
    phones: Sequence[tuple[int, ...]]

    @classmethod
    def of(cls, words: Sequence[str], lexicon: Lexicon, phones: PhoneSet) -> "Spellings":
        """Look up words[1:]. Pronunciations that `phones` cannot tell apart become one."""
        index = _PhoneIndex(phones)
        spelt: list[tuple[int, ...]] = [(0,)]
        chosen, first = [Pronunciation(())], [0, 1]
        for word in words[1:]:
            distinct: dict[tuple[int, ...], Pronunciation] = {}
            for entry in pronunciations_of(word, lexicon):
                key = index.spell(word, entry.phones)
                if entry.probability > (distinct[key].probability if key in distinct else 0):
                    distinct[key] = entry
            spelt += distinct
            chosen += distinct.values()
            first.append(len(spelt))
        offset = np.cumsum([0, *map(len, spelt)], dtype=np.int32)
        position = np.full(offset[-1], Position.INSIDE, np.int32)
        position[offset[:-1]], position[offset[1:] - 1] = Position.BEGIN, Position.END
        position[offset[:-1][np.diff(offset) == 1]] = Position.SINGLE
        labels = label_of(np.fromiter(chain.from_iterable(spelt), np.int32), position)
        labels[0] = 0
        cost = np.log([1 / entry.probability for entry in chosen]).astype(np.float32)
        pause = [USUAL if e.silence_after is None else e.silence_after for e in chosen]
        return cls(np.array(first, np.int32), offset, labels, cost, np.array(pause, "f4"), spelt)

    def choices(self, words: Ints) -> tuple[Indices, Indices]:
        """Return a row for each pronunciation of each word: its index in `words`, and its own."""
        counts = self.first[words + 1] - self.first[words]
        return np.arange(len(words)).repeat(counts), ranges(self.first[words], counts)

    def size_with(self, g: ArrayFst) -> int:
        """Return how many phones it takes to spell out every arc of G in every way."""
        return int(np.diff(self.offset[self.first])[g.ilabel].sum())

    def disambiguated(self, num_labels: int) -> "Spellings":
        """Return a copy in which homophones differ in the marks on their last phones."""
        seen: dict[tuple[int, ...], int] = {}
        labels = self.labels.copy()
        for number, phones in enumerate(self.phones[1:], 1):
            seen[phones] = mark = seen.get(phones, -1) + 1
            if mark:
                labels[self.offset[number + 1] - 1] += mark * num_labels
        return replace(self, labels=labels)


class _PhoneIndex(dict[str, int]):
    def __init__(self, phones: PhoneSet) -> None:
        self.phones = phones

    def __missing__(self, name: str) -> int:
        if (index := self.phones.find(name)) is None:
            raise KeyError(name)
        return self.setdefault(name, index)

    def spell(self, word: str, names: Sequence[str]) -> tuple[int, ...]:
        if not names:
            raise AsrError(f"a pronunciation of {word!r} has no phones", "give it at least one")
        try:
            return tuple(map(self.__getitem__, names))
        except KeyError as error:
            raise AsrError(
                f"{word!r} is pronounced with {error.args[0]}, which is not a phone of the model",
                f"write it with these phones: {' '.join(self.phones.names[2:])}",
            ) from None


def pronunciations_of(word: str, lexicon: Lexicon) -> Sequence[Pronunciation]:
    """Return the ways to say a word of G, which may be none."""
    if word == GARBAGE:
        return _GARBAGE_ENTRY
    # A phone loop's lexicon keeps letter case, which tells X-SAMPA's phones apart.
    return lexicon.get(word) or lexicon.get(fold(word), ())


def spell_out(g: ArrayFst, spellings: Spellings, silence_probability: float) -> ArrayFst:
    """Return L composed with the acceptor G, path for path, each word on its first phone."""
    arc, choice = spellings.choices(g.ilabel)
    sizes = spellings.offset[choice + 1] - spellings.offset[choice]
    row, at = np.arange(len(arc)).repeat(sizes), ranges(spellings.offset[choice], sizes)
    last = sizes.cumsum() - 1
    first = last - sizes + 1
    target = np.arange(g.num_states, g.num_states + len(row), dtype=np.int32) - row
    source = target - 1
    source[first], target[last] = g.source[arc], g.target[arc]
    olabel, cost = np.zeros(len(row), np.int32), np.zeros(len(row), np.float32)
    olabel[first], cost[first] = g.olabel[arc], g.cost[arc] + spellings.cost[choice]
    pause = np.full(len(row), USUAL, np.float32)
    pause[last] = spellings.pause[choice]
    arcs = Arcs(source, target, spellings.labels[at], olabel, cost, pause)
    return add_silence(arcs, g, g.num_states + len(row) - len(arc), silence_probability)


def add_silence(arcs: Arcs, g: ArrayFst, num_states: int, probability: float) -> ArrayFst:
    """Allow a pause at the start and after each word. The first states of `arcs` are G's."""
    if not 0 <= probability <= 1:
        raise AsrError(f"the silence probability is {probability}", "choose one from 0 to 1")
    ends_word = (arcs.target < g.num_states) & (arcs.ilabel > 0)
    usual = ends_word & (arcs.pause == USUAL)
    entered = np.zeros(g.num_states, bool)
    entered[arcs.target[usual]] = entered[g.start] = True
    before = entered.nonzero()[0]
    after = entered.cumsum() + (num_states - 1)
    num_states += len(before)
    target = arcs.target.copy()
    target[usual] = after[target[usual]]
    arcs = arcs._replace(target=target)
    if len(own := (ends_word & ~usual).nonzero()[0]):
        arcs, num_states = _add_own_silence(arcs, own, num_states)
    final = np.full(num_states, np.inf, np.float32)
    final[: g.num_states] = g.final
    parts = [arcs]
    if probability > 0:
        parts.append(_silences(after[before], before, -np.log(probability)))
    if probability < 1:
        unpaused = np.float32(-np.log1p(-probability))
        leaving = (arcs.source < g.num_states).nonzero()[0]
        copies = arcs.take(leaving[entered[arcs.source[leaving]]])
        parts.append(copies._replace(source=after[copies.source], cost=copies.cost + unpaused))
        final[after[before]] = g.final[before] + unpaused
    return ArrayFst(int(after[g.start]), final, *Arcs.join(parts)[:5])


def _silences(source: Indices, target: Indices, cost: float) -> Arcs:
    zeros = np.zeros(len(source), np.int32)
    return Arcs(
        source,
        target,
        zeros + OPTIONAL_SILENCE,
        zeros,
        np.full(len(source), cost, "f4"),
        np.full(len(source), USUAL, "f4"),
    )


def _add_own_silence(arcs: Arcs, rows: Indices, num_states: int) -> tuple[Arcs, int]:
    """Double the last phone of words with their own chance of a pause: one copy leads to it."""
    paused = arcs.take(rows[arcs.pause[rows] > 0])
    before, which = np.unique(paused.target, return_inverse=True)
    paused = paused._replace(target=num_states + which, cost=paused.cost - np.log(paused.pause))
    cost = arcs.cost.copy()
    with np.errstate(divide="ignore"):
        cost[rows] -= np.log1p(-arcs.pause[rows])
    silences = _silences(num_states + np.arange(len(before)), before, 0.0)
    unpaused = arcs._replace(cost=cost).take(cost < np.inf)
    return Arcs.join([unpaused, paused, silences]), num_states + len(before)


def disambiguated_l(spellings: Spellings, phones: PhoneSet, silence_probability: float) -> ArrayFst:
    """Return L: any sequence of the words, with optional silence between them and at both ends.

    Input labels come from `core.phones.label_of`. Homophones carry marks, and the output label
    after the last word's stands for an epsilon of G, so that L composed with a deterministic G
    can be determinised.
    """
    marked = spellings.disambiguated(phones.num_labels)
    plain = spell_out(_word_loop(spellings), marked, silence_probability)
    source = np.flatnonzero(plain.final < np.inf)  # an epsilon may come wherever a sentence may end
    return ArrayFst(
        plain.start,
        plain.final,
        source=np.append(plain.source, source),
        target=np.append(plain.target, np.zeros_like(source)),
        ilabel=np.append(plain.ilabel, np.full_like(source, phones.num_labels)),
        olabel=np.append(plain.olabel, np.full_like(source, len(spellings.first) - 1)),
        cost=np.append(plain.cost, plain.final[source]),
    )


def _word_loop(spellings: Spellings) -> ArrayFst:
    words = np.arange(1, len(spellings.first) - 1, dtype=np.int32)
    zeros = np.zeros_like(words)
    return ArrayFst(0, np.zeros(1, "f4"), zeros, zeros, words, words, zeros.astype("f4"))


def phone_symbols(labels: Ints, phones: PhoneSet) -> dict[int, str]:
    """Name the plain labels and any marked ones among `labels`: UW_E#1 ends a homophone."""
    names = {0: ""} | {label: phones.label_name(label) for label in range(1, phones.num_labels)}
    for label in np.unique(labels[labels >= phones.num_labels]).tolist():
        mark, plain = divmod(label, phones.num_labels)
        names[label] = f"{names[plain]}#{mark}" if plain else f"#{mark - 1}"
    return names
