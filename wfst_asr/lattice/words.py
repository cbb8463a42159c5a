"""The word lattice: competing sentences with their times and costs, and what they tell."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Doubles, Indices, Ints, freeze_fields, frozen, offsets_of, within
from wfst_asr.core.result import Alternative, Word
from wfst_asr.core.words import fold
from wfst_asr.lattice import confusion
from wfst_asr.lattice.boundaries import word_arcs
from wfst_asr.lattice.distinct import costs_ahead, distinct_paths
from wfst_asr.lattice.oracle import fewest_errors
from wfst_asr.lattice.sentences import best_sentences
from wfst_asr.lattice.states import StateLattice, arc_posteriors

_NOISE = re.compile(r"|<(?!unk>).*>|\[.*\]|\{.*\}|\+\+.*\+\+|!(sil|null)", re.IGNORECASE)
_SHORTEST_PART = 5.0  # seconds
_NEGLIGIBLE = 1e-4
_LARGEST_TABLE = 1_000_000  # 32 MB


def is_spoken(word: str) -> bool:
    """Tell a word, or <unk> for an unknown one, from a marker such as [noise], <sil> or !SIL."""
    return not _NOISE.fullmatch(word)


class Slot(NamedTuple):
    """One place in a confusion network.

    Attributes:
        text: What the sentence has here; "" between its words.
        start, end: In seconds, of that word, or else of the likeliest word here.
        probabilities: Of each word, likeliest first, with "" for no word.
    """

    text: str
    start: float
    end: float
    probabilities: dict[str, float]


@dataclass(frozen=True, eq=False)
class WordLattice:
    """Paths from node 0 to the last of N nodes, as A arcs sorted by source. Each is on a path.

    Attributes:
        words: The word of each label. The first is "", a pause.
        seconds: (N,) the time of each node. An arc's word lasts from its source to its target.
        source, target, label: (A,); the target is always above the source.
        graph_cost, loglike: (A,) kept apart and unscaled. The log-likelihood is that of the
            arc's own frames; the graph may have charged part of a word's cost to its neighbour.
        acoustic_scale: The weight of `loglike` in a path's cost.
    """

    words: tuple[str, ...]
    seconds: Doubles
    source: Indices
    target: Indices
    label: Indices
    graph_cost: Doubles
    loglike: Doubles
    acoustic_scale: float

    def __post_init__(self) -> None:
        freeze_fields(self, source=np.int32, target=np.int32, label=np.int32)
        freeze_fields(self, seconds=np.float64, graph_cost=np.float64, loglike=np.float64)
        source, target, nodes = self.source, self.target, len(self.seconds)
        columns = source, target, self.label, self.graph_cost, self.loglike
        if not (
            all(column.shape == (source.size,) for column in columns)
            and self.words[:1] == ("",)
            and within(self.label, 0, len(self.words))
            and within(target - source, 1, nodes)
            and within(np.diff(source), 0, 2)
            and source[:1].tolist() + source[-1:].tolist() == [0, nodes - 2]
            and np.array_equal(np.flatnonzero(np.bincount(target)), np.arange(1, nodes))
            and np.isfinite(self.costs).all()
        ):
            raise ValueError("arcs must be sorted, run upward, lie on paths and have finite costs")

    @classmethod
    def of(
        cls,
        lattice: StateLattice,
        words: Sequence[str],
        acoustic_scale: float,
        *,
        beam: float,
        clock: Callable[[int], float] = lambda frame: frame / 100,
    ) -> "WordLattice":
        """Keep the best path of each sentence within `beam`; `clock` times a frame's start."""
        frames, arcs = word_arcs(distinct_paths(lattice, acoustic_scale, beam))
        used, label = np.unique(np.append(0, arcs[:, 2]).astype(int), return_inverse=True)
        seconds = np.array(list(map(cache(clock), frames)))
        spelt = "", *(words[number] for number in used[1:].tolist())
        source, target, _, graph_cost, loglike = arcs.T
        return cls(spelt, seconds, source, target, label[1:], graph_cost, loglike, acoustic_scale)

    @classmethod
    def pause(cls, span: tuple[float, float], acoustic_scale: float) -> "WordLattice":
        """Return the lattice of a stretch in which nothing is said."""
        zero, free = np.zeros(1, np.int32), np.zeros(1)
        return cls(("",), np.array(span), zero, zero + 1, zero, free, free, acoustic_scale)

    @classmethod
    def joined(cls, pieces: Sequence["WordLattice"]) -> "WordLattice":
        """Return the lattice of pieces in a row, with a pause between each two."""
        pieces = pieces or [cls.pause((0.0, 0.0), 1.0)]
        labels: dict[str, int] = {}
        rows, firsts = [], offsets_of([len(piece.seconds) for piece in pieces])
        for piece, (first, end) in zip(pieces, pairwise(firsts), strict=True):
            label = np.array([labels.setdefault(word, len(labels)) for word in piece.words])
            ends = piece.source + first, piece.target + first
            rows.append((*ends, label[piece.label], piece.graph_cost, piece.loglike))
            rows.append(tuple(np.array([[end - 1], [end], [0], [0], [0]])))
        source, target, label, graph, loglike = map(np.concatenate, zip(*rows[:-1], strict=True))
        seconds, scale = np.concatenate([p.seconds for p in pieces]), pieces[0].acoustic_scale
        return cls(tuple(labels), seconds, source, target, label, graph, loglike, scale)

    @cached_property
    def costs(self) -> Doubles:
        """(A,) graph cost plus scaled acoustic cost."""
        return frozen(self.graph_cost - self.acoustic_scale * self.loglike, np.float64)

    @property
    def posteriors(self) -> Doubles:
        """(A,) the probability that the path takes each arc."""
        return self._sums[0]

    def pruned(self, beam: float) -> "WordLattice":
        """Return the arcs that lie on a path within `beam` of the best."""
        nodes = len(self.seconds)
        ahead = costs_ahead(nodes, self.source, self.target, self.costs)
        back = np.argsort(-self.target, kind="stable")
        ends = nodes - 1 - self.target[back], nodes - 1 - self.source[back]
        behind = costs_ahead(nodes, *ends, self.costs[back])[::-1]
        keep = behind[self.source] + self.costs + ahead[self.target] <= ahead[0] + beam + 1e-6
        used, (source, target) = np.unique([self.source[keep], self.target[keep]], False, True)
        return replace(
            self, seconds=self.seconds[used], source=source, target=target, label=self.label[keep],
            graph_cost=self.graph_cost[keep], loglike=self.loglike[keep],
        )  # fmt: skip

    def to_machine(self) -> ArrayFst:
        """Return the acceptor of the same nodes, labels and `costs`."""
        final = np.append(np.full(len(self.seconds) - 1, np.inf), 0).astype(np.float32)
        labels = self.label, self.label
        return ArrayFst(0, final, self.source, self.target, *labels, self.costs.astype(np.float32))

    def nbest(self, count: int) -> list[Alternative]:
        """Return up to `count` different sentences, best first, each with its probability."""
        arcs = len(self.seconds), self.source, self.target, self._spoken
        return [
            Alternative(" ".join(self.words[n] for n in labels), min(float(share), 1.0))
            for labels, cost in (best_sentences(*arcs, self.costs, count) if count > 0 else ())
            for share in [np.exp(self._sums[1] - cost)]
        ]

    def best_path(self) -> list[Word]:
        """Return the words of the cheapest path, each with its posterior probability."""
        said = self._best_in(slice(0, len(self.source)))
        times = (self.seconds[ends[said]].tolist() for ends in (self.source, self.target))
        slots = (slot for slot in self.confusion_network(mbr=False) if slot.text)
        return [
            Word(slot.text, start, end, slot.probabilities[slot.text])
            for slot, start, end in zip(slots, *times, strict=True)
        ]

    def mbr(self) -> list[Word]:
        """Return the words with the fewest expected errors, which need not be any one path."""
        words, reached = [], 0.0
        for text, start, end, probabilities in self.confusion_network():
            if text:
                start, reached = max(start, reached), max(end, reached)
                words.append(Word(text, start, reached, probabilities[text]))
        return words

    def confusion_network(self, *, mbr: bool = True) -> list[Slot]:
        """Return the rivals for each place in the sentence of least risk, or else the best path."""
        lattice = self
        for beam in 6, 4, 2, 1, 0:  # only improbable paths go, and only from the densest
            if lattice._table_size > _LARGEST_TABLE:
                lattice = self.pruned(beam)
        return lattice._confusion_network(mbr)

    def oracle_errors(self, reference: str) -> int:
        """Return the fewest substitutions, deletions and insertions of any path, in any case."""
        labels = {"": 0}
        folded = np.array([labels.setdefault(fold(word), len(labels)) for word in self.words])
        wanted = [labels.get(fold(word), -1) for word in reference.split() if is_spoken(word)]
        word = frozen(folded[self._spoken], np.int32)
        return fewest_errors(self.source, self.target, word, np.array(wanted), self._parts)

    @cached_property
    def _table_size(self) -> int:
        """The most nodes times words that lining up one part takes."""
        return max(
            int(self.source[part.stop - 1] - self.source[part.start]) * len(self._best_in(part))
            for part in self._parts
        )

    def _best_in(self, part: slice) -> Indices:
        """Return the best path's arcs within a part that have a word."""
        arcs = self._best_arcs[slice(*self._best_arcs.searchsorted([part.start, part.stop]))]
        return arcs[self._spoken[arcs] > 0]

    def _confusion_network(self, mbr: bool) -> list[Slot]:
        slots: list[Slot] = []
        arriving = np.bincount(self.target, self.posteriors)[self.target]
        share = np.divide(
            self.posteriors, arriving, where=arriving > 0, out=np.zeros(len(arriving))
        )
        for part in self._parts:
            first, last = self.source[part.start], self.target[part].max()
            used, word = np.unique(np.append(0, self._spoken[part]), return_inverse=True)
            ends = self.source[part] - first, self.target[part] - first
            arcs = confusion.Arcs(*ends, word[1:], share[part], self.seconds[first : last + 1])
            sentence = arcs.word[self._best_in(part) - part.start]
            tally = (confusion.least_risk if mbr else confusion.line_up)(arcs, sentence)
            slots += _slots(tally, [self.words[n] for n in used.tolist()], self.seconds[first])
        return slots

    @cached_property
    def _sums(self) -> tuple[Doubles, float]:
        return arc_posteriors(len(self.seconds), self.source, self.target, self.costs)

    @cached_property
    def _spoken(self) -> Ints:
        """(A,) the labels, with 0 for noise."""
        return frozen(self.label * np.array(list(map(is_spoken, self.words)))[self.label], np.int32)

    @cached_property
    def _best_arcs(self) -> Indices:
        numbered = frozen(np.arange(len(self.source)) + 1, np.int32)
        [(arcs, _)] = best_sentences(
            len(self.seconds), self.source, self.target, numbered, self.costs, 1
        )
        return np.array(arcs) - 1

    @cached_property
    def _parts(self) -> list[slice]:
        """Runs of arcs between nodes that every path visits, which keep long lattices linear."""
        cuts, since = [0], self.seconds[0]
        for arc in np.flatnonzero(np.maximum.accumulate(self.target)[:-1] <= self.source[1:]) + 1:
            if (now := self.seconds[self.source[arc]]) >= since + _SHORTEST_PART:
                cuts.append(int(arc))
                since = now
        return [slice(*ends) for ends in pairwise([*cuts, len(self.source)])]


def _slots(tally: confusion.Tally, words: list[str], begins: float) -> Iterator[Slot]:
    for chosen, mass, times in zip(tally.chosen.tolist(), tally.mass, tally.times, strict=True):
        present = np.flatnonzero(mass >= _NEGLIGIBLE)
        rivals = present[np.argsort(-mass[present], kind="stable")].tolist()
        if timed := chosen or next(filter(None, rivals), 0):
            start, end = times[timed] / mass[timed] if mass[timed] else (begins, begins)
            shares = {words[n]: min(float(mass[n]), 1.0) for n in (*rivals, chosen or timed)}
            yield Slot(words[chosen], round(float(start), 3), round(float(end), 3), shares)
            begins = end


def oracle_error_rate(lattices: Iterable[WordLattice], references: Iterable[str]) -> float:
    """Return the word error rate, in percent, of the best choice from each lattice."""
    errors = words = 0
    for lattice, reference in zip(lattices, references, strict=True):
        errors += lattice.oracle_errors(reference)
        words += sum(map(is_spoken, reference.split()))
    return 100 * errors / max(words, 1)
