"""H and C as transducers of their own, for people and for OpenFst's tools.

The compiler applies both to LG without ever building them. Applied in the same way to a loop
over the phones or contexts that occur, the same code yields the transducers themselves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.context import apply_context
from wfst_asr.compiler.hclg import build_hclg
from wfst_asr.compiler.hmm import StateMachine, apply_hmms, tie
from wfst_asr.compiler.merge import merge_futures, number
from wfst_asr.compiler.words import keep_arcs
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices
from wfst_asr.core.openfst import Symbols
from wfst_asr.hmm.tree import RIGHT
from wfst_asr.model.model import Model


class Stages(NamedTuple):
    """The transducers above LG, and the names of the labels that they add.

    Attributes:
        h: From HMM states to phones in context.
        c: From phones in context to L's input labels. Disambiguation symbols are not read.
        hclg: What the search follows, with its self-loops as arcs.
        states: pdf12 scores one frame; AH_B@pdf12 also begins that phone.
        contexts: L-C+R. A neighbour stands for all that the model cannot tell from it, and $ for
            the edge of the utterance or a side that the model ignores.
    """

    h: ArrayFst
    c: ArrayFst
    hclg: ArrayFst
    states: Symbols
    contexts: Symbols


def explicit_stages(lg: ArrayFst, l_labels: Indices, model: Model) -> Stages:
    """Return H and C for the contexts that LG holds, and HCLG. `l_labels` are L's inputs."""
    contexts = apply_context(lg, model.tree)[1]
    h, hclg = _h(contexts, model), build_hclg(lg, model)
    pdf, mark = np.append(h.pdf, hclg.pdf), np.append(h.mark, hclg.mark)
    labels, examples = number(pdf + 1, mark)

    def name(label: int) -> str:
        return model.phones.label_name(label) if label else "$"

    kinds = zip(pdf[examples].tolist(), mark[examples].tolist(), strict=True)
    states = [f"{name(begun)}@pdf{own}" if begun else f"pdf{own}" for own, begun in kinds]
    named = ["{}-{}+{}".format(*map(name, row)) for row in contexts.tolist()]
    return Stages(
        _with_loops(h, labels[: len(h.pdf)]), _c(contexts, np.unique(l_labels), model),
        _with_loops(hclg, labels[len(h.pdf) :]), dict(enumerate(["", *states[1:]])),
        dict(enumerate(["", *named[1:]])),
    )  # fmt: skip


def _h(contexts: Indices, model: Model) -> StateMachine:
    """One epsilon closes the loop, so that each last HMM state needs no copy of every first."""
    hmm_of_context, hmms = tie(contexts, model)
    arcs = [(0, 1, hmm, label, 0.0) for label, hmm in enumerate(hmm_of_context.tolist()) if label]
    loop = ArrayFst.of([*arcs, (1, 0, 0, 0, 0.0)], {0: 0.0})
    return apply_hmms(loop, hmms, model, scale=model.settings.transition_scale)


def _c(contexts: Indices, l_labels: Indices, model: Model) -> ArrayFst:
    """Apply the contexts to a loop with a state for each phone, and only the pairs that occur."""
    size, l_labels = model.phones.num_labels, l_labels[l_labels > 0]
    plain = l_labels % size
    phones = np.unique(np.append(0, plain))
    follows = np.zeros((size, size), bool)
    follows[contexts[:, 1], contexts[:, 2]] = follows[0] = True
    seen = follows[phones[:, None], model.tree.stand_ins(RIGHT)[plain]] | (plain == 0)
    source, arc = np.nonzero(seen)
    target = np.where(plain[arc] > 0, phones.searchsorted(plain[arc]), source)
    free = np.zeros(len(phones), np.float32)
    loop = ArrayFst(
        0, free, source.astype(np.int32), target, plain[arc], l_labels[arc], free[source]
    )
    c, table = apply_context(loop, model.tree)
    known = {tuple(row): label for label, row in enumerate(contexts.tolist())}
    label = np.array([known.get(tuple(row), -1) for row in table.tolist()])[c.ilabel]
    return merge_futures(replace(keep_arcs(c, label >= 0), ilabel=label[label >= 0]))[0]


def _with_loops(states: StateMachine, labels: Indices) -> ArrayFst:
    machine, looping = states.machine, np.flatnonzero(states.loop)
    return ArrayFst(
        machine.start, machine.final, np.append(machine.source, looping),
        np.append(machine.target, looping), labels[np.append(machine.ilabel, states.loop[looping])],
        np.append(machine.olabel, 0 * looping), np.append(machine.cost, states.loop_cost[looping]),
    )  # fmt: skip
