"""The graph of a passage that the speaker need not keep to.

Beside the optional pause before each written word lies a *detour*: a state that matches any sound.
From there a chain of like states passes by words without consuming audio. Time spent on detours is
speech that the text lacks, and words passed by are text that the speech lacks. Detours are added
after context is applied and borrow the contexts of the pause, so they bring no new pdfs.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wfst_asr.compiler.context import apply_context
from wfst_asr.compiler.hclg import freeze
from wfst_asr.compiler.hmm import StateMachine, apply_hmms, tie
from wfst_asr.compiler.lexicon import OPTIONAL_SILENCE
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices
from wfst_asr.core.phones import ANY_SPEECH, Position, label_of
from wfst_asr.decode.align.text import Passage
from wfst_asr.decode.segments import Segments
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Path

DETOUR = label_of(ANY_SPEECH, int(Position.BETWEEN))
"""The phone label of a detour among `Segments`."""

LEAVING_COST, SKIP_COST = 1.0, 0.1
"""Of beginning a detour, and of each word that it passes by."""

_DETOUR_WORD = 2**30


def passage_graph(passage: Passage, model: Model, *, skips: bool = True) -> Graph:
    """Return the graph with detours. Its last column scores them, and is no pdf of the model.

    Without `skips`, a detour passes by no word.
    """
    machine, contexts = apply_context(passage.machine, model.tree)
    hmm_of_context, hmms = tie(contexts, model)
    pauses = np.flatnonzero(contexts[machine.ilabel, 1] == OPTIONAL_SILENCE)
    machine = replace(machine, ilabel=hmm_of_context[machine.ilabel])
    machine = _with_detours(machine, pauses, passage, skips)
    full = apply_hmms(machine, hmms, model, scale=model.settings.transition_scale)
    loop = full.loop.copy()
    loop[full.machine.target[full.machine.olabel == _DETOUR_WORD]] = len(full.pdf)
    pdf, mark = np.append(full.pdf, model.tree.num_pdfs), np.append(full.mark, 0)
    return freeze(StateMachine(full.machine, pdf, mark, loop, full.loop_cost))


def with_dearer_detours(graph: Graph, factor: float) -> Graph:
    """Multiply the costs of beginning a detour and of passing by words."""
    if factor == 1:
        return graph
    arcs = graph.arcs.copy()
    arcs["cost"][graph.word_arcs[graph.word_labels == _DETOUR_WORD]] *= factor
    return replace(graph, arcs=arcs)


def segments_of(path: Path) -> Segments:
    """Divide a path through a passage's graph. Each detour is one pause, labelled DETOUR."""
    detour = path.word == _DETOUR_WORD
    begins = detour & ~np.append(False, detour[:-1])
    mark, word = np.where(begins, DETOUR, path.mark), np.where(detour, 0, path.word)
    return Segments.of(replace(path, mark=mark, word=word))


def _with_detours(machine: ArrayFst, pauses: Indices, passage: Passage, skipping: bool) -> ArrayFst:
    """Bypass each arc of `pauses` that comes before a written word, or after the last."""
    after_all = len(passage.owner)
    coming = _next_labels(machine, after_all)[pauses]
    # A rule that deletes a word's first phone can put the word's label ahead of the pause.
    late = np.zeros(machine.num_states, bool)
    late[machine.target[(machine.ilabel == 0) & (machine.olabel > 0)]] = True
    usable = np.append(passage.opens, True)[coming] & ~late[machine.source[pauses]]
    pauses = pauses[usable]
    words = np.append(passage.owner, passage.owner[-1] + 1)[coming[usable]]
    distinct, rank = np.unique(words, return_inverse=True)
    detours = machine.num_states + np.arange(len(distinct))
    _, leave = np.unique(machine.source[pauses] * np.int64(len(detours)) + rank, return_index=True)
    _, rejoin = np.unique(machine.target[pauses], return_index=True)
    skips, back = detours + len(detours), pauses[rejoin]
    added = [
        (machine.source[pauses[leave]], detours[rank[leave]], _DETOUR_WORD, LEAVING_COST),
        (detours[rank[rejoin]], machine.target[back], machine.olabel[back], 0),
    ]
    if skipping:
        added += [
            (detours[:-1], skips[1:], _DETOUR_WORD, SKIP_COST),
            (skips[1:-1], skips[2:], _DETOUR_WORD, SKIP_COST),
            (skips[rank[rejoin]], machine.target[back], machine.olabel[back], 0),
        ]
    parts: list[tuple[NDArray[Any], ...]] = [
        (machine.source, machine.target, machine.ilabel, machine.olabel, machine.cost)
    ]
    for source, target, word, cost in added:
        zeros = np.zeros(len(source), np.int32)
        parts.append((source, target, zeros, zeros + word, zeros + np.float32(cost)))
    final = np.append(machine.final, np.full(2 * len(detours), np.inf, np.float32))
    return ArrayFst(machine.start, final, *map(np.concatenate, zip(*parts, strict=True)))


def _next_labels(machine: ArrayFst, after_all: int) -> Indices:
    """Return the lowest label that a path can write first, from each arc of an acyclic machine."""
    coming = np.where(machine.olabel > 0, machine.olabel, np.int32(after_all))
    blank = np.flatnonzero(machine.olabel == 0)
    while True:
        from_state = np.full(machine.num_states, after_all, np.int32)
        np.minimum.at(from_state, machine.source, coming)
        onward = from_state[machine.target[blank]]
        if (onward == coming[blank]).all():
            return coming
        coming[blank] = onward
