"""Lattices of what might be heard in place of each training clip, for discriminative training."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.hclg import compile_graph
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Doubles, Floats, Ints
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, Position, label_of, phone_of, position_of
from wfst_asr.emissions.base import Emissions
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.lattice.states import StateLattice, arc_posteriors
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Pruning, Search
from wfst_asr.training.alignment import BEGINS, read_alignment
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

_MOST_WORDS = 30_000
_STRIDE = 2  # frames that share one row of scores while lattices are made
_SEARCH_BLOCK, _RESCORE_BLOCK = 1024, 160
_PAUSE = label_of(SILENCE, Position.BETWEEN)


class DenominatorLattices(NamedTuple):
    """A shard's lattices end to end, as A arcs over N distinct pairs of a frame and a pdf.

    Attributes:
        source, target, cost: (A,) as in a `StateLattice`.
        pair: (A,) the pair that scores each arc, or N if it consumes no frame.
        frame, pdf: (N,) in order of frame.
    """

    source: Ints
    target: Ints
    cost: Floats
    pair: Ints
    frame: Ints
    pdf: Ints

    def loglikes(self, emissions: Emissions, features: Floats) -> Floats:
        """Score each pair, and as little else as a matrix product allows."""
        loglikes = np.empty(len(self.frame), np.float32)
        cuts = np.flatnonzero(np.diff(self.frame // _RESCORE_BLOCK, prepend=-1, append=-1))
        for pairs in map(slice, cuts, cuts[1:]):
            frames, pdfs = self.frame[pairs], self.pdf[pairs]
            used = np.zeros(emissions.num_pdfs, bool)
            used[pdfs] = True
            scores = emissions.scorer(np.flatnonzero(used))(features[frames[0] : frames[-1] + 1])
            loglikes[pairs] = scores[frames - frames[0], np.cumsum(used)[pdfs] - 1]
        return loglikes

    def posteriors(self, costs: Doubles) -> Doubles:
        """Return each pair's posterior, given the pairs' own costs."""
        on_arcs = self.cost + np.append(costs, 0)[self.pair]
        shares, _ = arc_posteriors(int(self.target.max()) + 1, self.source, self.target, on_arcs)
        return np.bincount(self.pair, shares, len(costs) + 1)[:-1].astype(float)


def unigram_graph(trainer: Trainer, model: Model) -> Graph:
    """Return a loop of the pronunciations in the alignments, each as likely as it is common.

    So weak a language model leaves the most confusions for the acoustic model to learn from.
    """
    counts = sum(trainer.map(_count_words, copies=False), Counter())
    return compile_graph(word_loop(dict(counts.most_common(_MOST_WORDS))), model)


def word_loop(counts: dict[tuple[int, ...], int]) -> ArrayFst:
    """Return a prefix tree of phone labels whose leaves lead back to its root, with no outputs."""
    passing = Counter[tuple[int, ...]]()
    for word, count in counts.items():
        for length in range(len(word) + 1):
            passing[word[:length]] += count
    state = {prefix: n for n, prefix in enumerate(p for p in passing if p not in counts)}
    arcs = [
        (state[path[:-1]], state.get(path, 0), path[-1], 0, math.log(passing[path[:-1]] / count))
        for path, count in passing.items()
        if path
    ]
    return ArrayFst.of(arcs, {0: 0.0})


def _count_words(shard: Shard) -> Counter[tuple[int, ...]]:
    alignment = read_alignment(shard)
    labels = alignment[alignment[:, BEGINS] > 0, CENTRE]
    labels = labels[phone_of(labels) != ANY_SPEECH]
    closes = np.isin(position_of(labels), [Position.END, Position.SINGLE]) | (labels == _PAUSE)
    cuts, listed = (1 + np.flatnonzero(closes)).tolist(), labels.tolist()
    return Counter(tuple(listed[begin:end]) for begin, end in zip([0, *cuts], cuts, strict=False))


def store_rivals(
    shard: Shard, model: Model, graph: Graph, pruning: Pruning, fraction: float
) -> None:
    """Decode an evenly spread `fraction` of the aligned clips, and keep their lattices."""
    features, alignment = shard.features(model.frontend), read_alignment(shard)
    search, scorer = Search(graph, pruning), model.emissions.scorer(graph.pdfs)
    parts, nodes, pairs = [], 0, 0
    for index, span in enumerate(shard.spans):
        if index * fraction % 1 >= fraction or not alignment[span.start, CENTRE]:
            continue
        search.reset()
        for begin in range(span.start, span.stop, _SEARCH_BLOCK):
            block = features[begin : min(begin + _SEARCH_BLOCK, span.stop)]
            search.advance(scorer(block[::_STRIDE]), np.arange(len(block)) // _STRIDE)
        if (lattice := search.lattice()) is not None:
            parts.append(_shifted(lattice, nodes, pairs, span.start))
            nodes, pairs = nodes + lattice.num_nodes - 1, pairs + len(parts[-1].frame)
    arrays = dict(
        zip(
            DenominatorLattices._fields, map(np.concatenate, zip(*parts, strict=True)), strict=False
        )
    )
    if arrays:
        arrays["pair"][arrays["pair"] < 0] = pairs
    shard.write("rivals", arrays)


def _shifted(lattice: StateLattice, node: int, pair: int, frame: int) -> DenominatorLattices:
    emits = lattice.pdf >= 0
    keys = lattice.frames()[lattice.source[emits]].astype(np.int64) << 32 | lattice.pdf[emits]
    distinct, numbers = np.unique(keys, return_inverse=True)
    pairs = np.full(len(emits), -1, np.int32)
    pairs[emits] = numbers + pair
    return DenominatorLattices(
        lattice.source + np.int32(node), lattice.target + np.int32(node), lattice.graph_cost,
        pairs, ((distinct >> 32) + frame).astype(np.int32), distinct.astype(np.int32),
    )  # fmt: skip
