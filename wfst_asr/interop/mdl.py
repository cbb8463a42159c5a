"""Kaldi's final.mdl: phone topologies, numbered transitions and Gaussian mixtures."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, within
from wfst_asr.core.errors import SourceError
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.hmm.topology import MAX_STATES
from wfst_asr.interop.tokens import Tokens, kaldi_file


class State(NamedTuple):
    """One emitting state: its pdf class, and the states that it leads to, where -1 is the exit."""

    slot: int
    onward: tuple[int, ...]


class Transitions(NamedTuple):
    """Columns (N,) for the transition ids 1 to N, with Kaldi's own phone numbers."""

    phone: Indices
    state: Indices
    onward: Indices
    pdf: Indices
    probability: Doubles


class Mdl(NamedTuple):
    """A model file's content. `shapes` holds each phone's states, by Kaldi's phone number."""

    shapes: dict[int, tuple[State, ...]]
    transitions: Transitions
    gmm: DiagonalGmm


def read_mdl(path: Path) -> Mdl:
    """Read a binary or text GMM model; raise SourceError for any other kind, or for damage."""
    with kaldi_file(path, "GMM model") as tokens:
        tokens.token("<TransitionModel>")
        tokens.token("<Topology>")
        shapes = _binary_shapes(tokens) if tokens.binary else _text_shapes(tokens)
        transitions = None if shapes is None else _transitions(tokens, shapes)
        if shapes is None or transitions is None or not tokens.accept("<DIMENSION>"):
            if shapes is not None and not tokens.token().lower().startswith(("<nnet", "<sgmm")):
                raise ValueError("its Gaussians are missing")
            problem = "this is a neural, chain or subspace model, and only GMMs can be imported"
            raise SourceError(path, None, problem, "give the folder of a GMM stage, such as tri3b")
        gmm = _mixtures(tokens)
        if not within(transitions.pdf, 0, gmm.num_pdfs):
            raise ValueError(f"its transitions use more than its {gmm.num_pdfs} pdfs")
        return Mdl(shapes, transitions, gmm)


def _shape(states: list[tuple[int, list[int]]]) -> tuple[State, ...]:
    """Check an entry of (pdf class, next states), whose last state only stands for the exit."""
    size = len(states) - 1
    if not 0 < size <= MAX_STATES or not all(
        0 <= slot < size and onward and all(0 <= state <= size for state in onward)
        for slot, onward in states[:-1]
    ):
        raise ValueError("a topology has a state that emits nothing or leads nowhere")
    return tuple(
        State(slot, tuple(state if state < size else -1 for state in onward))
        for slot, onward in states[:-1]
    )


def _binary_shapes(tokens: Tokens) -> dict[int, tuple[State, ...]] | None:
    """Return None for a chain topology, whose self-loops have pdfs of their own."""
    phones, entry_of_phone = tokens.integers(), tokens.integers()
    if (count := tokens.integer()) == -1:
        return None
    entries = []
    for _ in range(count):
        states = []
        for _ in range(tokens.integer()):
            slot = tokens.integer()
            moves = [(tokens.integer(), tokens.real()) for _ in range(tokens.integer())]
            states.append((slot, [state for state, _ in moves]))
        entries.append(_shape(states))
    tokens.token("</Topology>")
    if not (within(phones, 1, len(entry_of_phone)) and within(entry_of_phone[phones], 0, count)):
        raise ValueError("a phone has no topology")
    return {phone: entries[entry_of_phone[phone]] for phone in phones.tolist()}


def _text_shapes(tokens: Tokens) -> dict[int, tuple[State, ...]] | None:
    shapes: dict[int, tuple[State, ...]] = {}
    while tokens.token("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        tokens.token("<ForPhones>")
        phones, states = [], []
        while not tokens.accept("</ForPhones>"):
            phones.append(tokens.integer())
        while tokens.token("<State>", "</TopologyEntry>") == "<State>":
            tokens.integer()
            if tokens.accept("<ForwardPdfClass>"):
                return None
            slot, onward = tokens.integer() if tokens.accept("<PdfClass>") else -1, []
            while tokens.token("<Transition>", "</State>") == "<Transition>":
                onward.append(tokens.integer())
                tokens.real()
            states.append((slot, onward))
        shapes |= dict.fromkeys(phones, _shape(states))
    return shapes


def _transitions(tokens: Tokens, shapes: dict[int, tuple[State, ...]]) -> Transitions:
    tokens.token("<Triples>")
    rows = []
    for _ in range(tokens.integer()):
        phone, state, pdf = tokens.integer(), tokens.integer(), tokens.integer()
        if not 0 <= state < len(shapes.get(phone, ())):
            raise ValueError(f"phone {phone} has no state {state}")
        rows += [(phone, state, onward, pdf) for onward in shapes[phone][state].onward]
    tokens.token("</Triples>")
    tokens.token("<LogProbs>")
    logs = tokens.vector()[1:]
    tokens.token("</LogProbs>")
    tokens.token("</TransitionModel>")
    if not rows or len(logs) != len(rows) or not within(logs, -1e3, 1e-3):
        raise ValueError("its transition probabilities do not fit its topologies")
    phones, states, onward, pdfs = np.array(rows).T
    return Transitions(phones, states, onward, pdfs, np.exp(logs))


def _mixtures(tokens: Tokens) -> DiagonalGmm:
    dimension = tokens.integer()
    tokens.token("<NUMPDFS>")
    weights, means, variances = [], [], []
    for _ in range(tokens.integer()):
        tokens.token("<DiagGMM>")
        if tokens.accept("<GCONSTS>"):
            tokens.vector()
        tokens.token("<WEIGHTS>")
        weights.append(np.maximum(tokens.vector(), 1e-20))
        tokens.token("<MEANS_INVVARS>")
        scaled = tokens.matrix()
        tokens.token("<INV_VARS>")
        precisions = tokens.matrix()
        tokens.token("</DiagGMM>")
        if not scaled.shape == precisions.shape == (len(weights[-1]), dimension):
            raise ValueError("a mixture's weights, means and variances differ in size")
        means.append(scaled / precisions)
        variances.append(1 / precisions)
    sizes = np.array([len(part) for part in weights])
    return DiagonalGmm(sizes, *map(np.concatenate, (weights, means, variances)))
