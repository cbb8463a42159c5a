"""The ways to turn a shard into statistics: Viterbi, segmental K-means and Baum-Welch."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.compiler.hmm import STATE_MARK
from wfst_asr.core.arrays import Doubles, Ints
from wfst_asr.core.jit import kernel
from wfst_asr.core.phones import phone_of
from wfst_asr.emissions.base import Occupancy, Statistics
from wfst_asr.lattice.states import StateLattice
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning
from wfst_asr.training.alignment import PRUNING, aligned_features, searches
from wfst_asr.training.em import accumulate, no_transitions, trainable
from wfst_asr.training.shard import Shard

Estimation = Literal["viterbi", "baum-welch", "k-means"]
USUAL_PRUNING = replace(PRUNING, lattice_beam=20.0)
_NEGLIGIBLE = 1e-6


def gatherer(
    estimation: Estimation, longest: float = np.inf
) -> Callable[[Shard, Model], Statistics]:
    """Return what gathers statistics in this way, from clips of at most `longest` frames."""
    if estimation == "baum-welch":
        return partial(baum_welch, longest=longest)
    return k_means if estimation == "k-means" else accumulate


def k_means(shard: Shard, model: Model) -> Statistics:
    """Give each aligned frame wholly to the best Gaussian of its state."""
    return gaussians_of(model).accumulate(*aligned_features(shard, model), hard=True)


def baum_welch(
    shard: Shard, model: Model, *, pruning: Pruning = USUAL_PRUNING, longest: float = np.inf
) -> Statistics:
    """Weight every path through each transcript's HMM by its posterior.

    The `loglike` is that of all paths together, and there are expected `transitions` too.
    """
    if not shard.version("transcripts"):  # a distorted copy has only its alignment
        return accumulate(shard, model)
    parts, transitions, loglike = [np.zeros((3, 0))], no_transitions(model), 0.0
    for index, search, path in searches(shard, model, pruning, longest):
        if path is not None and (lattice := search.lattice()) is not None:
            posteriors, cost = lattice.posteriors(pruning.acoustic_scale)
            loglike -= cost
            parts.append(_entries(lattice, posteriors, shard.spans[index].start))
            _count_transitions(
                lattice.source, lattice.target, lattice.pdf, phone_of(lattice.mark),
                lattice.mark - STATE_MARK, posteriors, np.zeros((lattice.num_nodes, 2), np.int32),
                transitions,
            )  # fmt: skip
    frames, pdfs, weights = np.hstack(parts)
    occupancy = Occupancy(frames.astype("i4"), pdfs.astype("i4"), weights.astype("f4"))
    statistics = trainable(model).accumulate(shard.features(model.frontend), occupancy)
    return statistics | {"loglike": np.array(loglike), "transitions": transitions}


def _entries(lattice: StateLattice, posteriors: Doubles, first_frame: int) -> Doubles:
    """Return the frames, pdfs and weights of an occupancy, with each frame and pdf once."""
    arcs = np.flatnonzero((lattice.pdf >= 0) & (posteriors > _NEGLIGIBLE))
    frames = lattice.frames()[lattice.source[arcs]].astype(np.int64) + first_frame
    keys, entry = np.unique(frames << 16 | lattice.pdf[arcs], return_inverse=True)
    return np.array([keys >> 16, keys & 0xFFFF, np.bincount(entry, posteriors[arcs])])


@kernel
def _count_transitions(
    source: Ints,
    target: Ints,
    pdf: Ints,
    begun: Ints,
    entered: Ints,
    posteriors: Doubles,
    places: Ints,
    counts: Doubles,
) -> None:
    # Only an HMM's first arc names its phone, so each node hands on its phone and state.
    for arc in range(len(source)):
        phone, state = places[source[arc], 0], places[source[arc], 1]
        row = state + 1
        if entered[arc] >= 0:
            state = entered[arc]
        elif begun[arc] >= 0:
            phone, row, state = begun[arc], 0, 0
        places[target[arc], 0], places[target[arc], 1] = phone, state
        if pdf[arc] >= 0:
            counts[phone, row, state] += posteriors[arc]
