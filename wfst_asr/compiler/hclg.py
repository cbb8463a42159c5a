"""From a machine that reads phones to the graph that the search reads."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.compiler.context import apply_context
from wfst_asr.compiler.hmm import StateMachine, apply_hmms, share_branching_hmms, tie
from wfst_asr.compiler.merge import merge_futures, number
from wfst_asr.compiler.pauses import with_pause_cost
from wfst_asr.compiler.transducers import FrameFst, c_transducer, h_transducer
from wfst_asr.compiler.words import is_deterministic, keep_arcs
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices, offsets_of
from wfst_asr.core.phones import SILENCE
from wfst_asr.fst.operations import compose_minimized
from wfst_asr.model.model import Model
from wfst_asr.search.graph import LARGE, Graph
from wfst_asr.search.layout import localised

OPENFST_UP_TO = 12_000
"""Arcs of CLG. Beyond them, arrays save time that shows."""

_KEPT = 2**30  # the output label that hides an epsilon from OpenFst
_log = logging.getLogger(__name__)


def compile_graph(lg: ArrayFst, model: Model, *, pause_cost: float = 0.0) -> Graph:
    """Return the decoding graph for a machine from the model's phone labels to words.

    OpenFst composes H, C and `lg`. Past OPENFST_UP_TO, arrays give the same paths and costs.
    """
    if lg.num_arcs <= OPENFST_UP_TO and (lg.final < np.inf).any():
        clg, contexts = apply_context(lg, model.tree)
        if clg.num_arcs <= OPENFST_UP_TO:
            c = c_transducer(contexts, np.unique(lg.ilabel[lg.ilabel > 0]), model)
            h = h_transducer(contexts, model, pause_cost)
            # If LG has one arc for each phone and word, each subset ends with its phone.
            pairs = replace(lg, ilabel=number(lg.ilabel, lg.olabel)[0])
            return Graph.of(*compose_hclg(h, c, lg, bounded=not is_deterministic(pairs)))
    hclg = with_pause_cost(_hclg_in_arrays(lg, model), model.pdfs_of_phone(SILENCE), pause_cost)
    graph = freeze(hclg)
    del hclg
    return localised(graph)


def compose_hclg(h: FrameFst, c: ArrayFst, lg: ArrayFst, *, bounded: bool = True) -> FrameFst:
    """Return H∘C∘LG by OpenFst, in which HMMs that begin or end alike share those states.

    H's epsilons are removed. Those of LG stay, since a back-off would copy a whole vocabulary.
    """
    hidden = np.where((lg.ilabel == 0) & (lg.olabel == 0), _KEPT, lg.olabel)
    stages = h.machine, c, replace(lg, olabel=hidden)
    hclg = compose_minimized(*stages, stage="H, C and LG", bounded=bounded)
    hclg = replace(hclg, olabel=np.where(hclg.olabel == _KEPT, 0, hclg.olabel))
    # Of homophones that cost the same, the search takes the first, so that must not be by chance.
    return h._replace(machine=keep_arcs(hclg, np.argsort(hclg.olabel, kind="stable")))


def _hclg_in_arrays(lg: ArrayFst, model: Model) -> StateMachine:
    """Return H∘C∘LG, with states that have the same future merged."""
    large = lg.num_states > LARGE
    report = _log.info if large else _log.debug
    report("Putting phones in context")
    clg, contexts = apply_context(lg, model.tree)
    hmm_of_context, hmms = tie(contexts, model)
    clg = replace(clg, ilabel=hmm_of_context[clg.ilabel])
    clg = merge_futures(clg)[0]
    if large:  # a small graph is quicker without the epsilon arcs
        clg = share_branching_hmms(clg, hmms, model)
    report("Expanding %s arcs into %s tied HMMs", f"{clg.num_arcs:,}", f"{len(hmms.label) - 1:,}")
    full = apply_hmms(clg, hmms, model, scale=model.settings.transition_scale)
    del clg
    report("Merging %s states", f"{full.machine.num_states:,}")
    machine, kept = merge_futures(
        full.machine, full.loop.astype(np.int64) << 32 | full.loop_cost.view(np.uint32)
    )
    report("HCLG has %s states and %s arcs", f"{machine.num_states:,}", f"{machine.num_arcs:,}")
    return replace(full, machine=machine, loop=full.loop[kept], loop_cost=full.loop_cost[kept])


def freeze(hclg: StateMachine) -> Graph:
    """Return the arrays that the search reads."""
    return Graph.of(hclg.machine, hclg.pdf, hclg.mark, (hclg.loop, hclg.loop_cost))


def compile_transcripts(phone_graphs: ArrayFst, model: Model) -> Graph:
    """Return a training graph: transition costs are unscaled, and arcs name their HMM states.

    Given the `side_by_side` union of many utterances, `starts_of` finds each in the result.
    """
    machine, contexts = apply_context(phone_graphs, model.tree)
    hmm_of_context, hmms = tie(contexts, model)
    machine = replace(machine, ilabel=hmm_of_context[machine.ilabel])
    return freeze(apply_hmms(machine, hmms, model, scale=1.0, mark_states=True))


def side_by_side(machines: Sequence[ArrayFst]) -> ArrayFst:
    """Join machines under a new start state, whose epsilon arc to the nth writes n + 1."""
    shifts = 1 + offsets_of([machine.num_states for machine in machines])[:-1]
    zeros = np.zeros(len(machines), np.int32)
    starts = shifts + [machine.start for machine in machines]
    parts: list[tuple[ArrayLike, ...]] = [
        ([np.inf], zeros, starts, zeros, np.arange(len(machines)) + 1, zeros)
    ]
    for m, shift in zip(machines, shifts, strict=True):
        parts.append((m.final, m.source + shift, m.target + shift, m.ilabel, m.olabel, m.cost))
    return ArrayFst(0, *map(np.concatenate, zip(*parts, strict=True)))


def starts_of(graph: Graph) -> Indices:
    """Return the state at which each machine of a compiled `side_by_side` union begins."""
    arcs = np.arange(*graph.states["first"][graph.start : graph.start + 2])
    return graph.arcs["target"][arcs[np.argsort(graph.words_on(arcs))]]
