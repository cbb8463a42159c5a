"""The lattice as the search leaves it: one arc for each frame of each competing path."""

from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, Ints, freeze_fields, frozen, within
from wfst_asr.core.jit import kernel


@kernel
def _sum_paths(
    source: Ints, target: Ints, cost: Doubles, forward: Doubles, backward: Doubles
) -> None:
    # Arcs are sorted by source and run upward, so a node is complete before it is read.
    for arc in range(len(source)):
        arriving = forward[source[arc]] - cost[arc]
        forward[target[arc]] = np.logaddexp(forward[target[arc]], arriving)
    for arc in range(len(source) - 1, -1, -1):
        leaving = backward[target[arc]] - cost[arc]
        backward[source[arc]] = np.logaddexp(backward[source[arc]], leaving)


@kernel
def _count_frames(source: Ints, target: Ints, pdf: Ints, frames: Ints) -> None:
    for arc in range(len(source)):
        frames[target[arc]] = frames[source[arc]] + (pdf[arc] >= 0)


def arc_posteriors(
    num_nodes: int, source: Ints, target: Ints, cost: Doubles
) -> tuple[Doubles, float]:
    """Return each arc's share of all paths from node 0 to the last node, and their joint cost.

    Arcs must be sorted by source and run upward within `num_nodes`, with a path among them.
    """
    forward, backward = np.full((2, num_nodes), -np.inf)
    forward[0] = backward[-1] = 0.0
    _sum_paths(source, target, frozen(cost, np.float64), forward, backward)
    return np.exp(forward[source] - cost + backward[target] - forward[-1]), -float(forward[-1])


@dataclass(frozen=True, eq=False)
class StateLattice:
    """Competing paths from node 0 to the last node, as A arcs sorted by source.

    Attributes:
        source, target: (A,) nodes; the target is always above the source.
        pdf: (A,) what scores the one frame that the arc consumes, or -1 if it consumes none.
        mark: (A,) the label of the phone that begins on the arc, or 0.
        word: (A,) the word label written, or 0. It need not lie within its word.
        graph_cost, loglike: (A,) kept apart and unscaled.
    """

    num_nodes: int
    source: Ints
    target: Ints
    pdf: Ints
    mark: Ints
    word: Ints
    graph_cost: Floats
    loglike: Floats

    def __post_init__(self) -> None:
        integers = "source", "target", "pdf", "mark", "word"
        freeze_fields(self, **dict.fromkeys(integers, np.int32))
        freeze_fields(self, graph_cost=np.float32, loglike=np.float32)
        if len({getattr(self, name).shape for name in (*integers, "graph_cost", "loglike")}) > 1:
            raise ValueError("arc columns must be vectors of one length")
        inside = within(self.source, 0, np.inf) and within(self.target, 0, self.num_nodes)
        if not inside or (self.source >= self.target).any() or (np.diff(self.source) < 0).any():
            raise ValueError(f"arcs must be sorted and run upward within {self.num_nodes} nodes")

    def costs(self, acoustic_scale: float) -> Doubles:
        """Return (A,) graph cost plus scaled acoustic cost."""
        return self.graph_cost - np.float64(acoustic_scale) * self.loglike

    def frames(self) -> Ints:
        """Return (num_nodes,) how many frames have been consumed on reaching each node."""
        frames = np.zeros(self.num_nodes, np.int32)
        _count_frames(self.source, self.target, self.pdf, frames)
        return frames

    def posteriors(self, acoustic_scale: float) -> tuple[Doubles, float]:
        """Return each arc's posterior probability, and the cost of all paths taken together."""
        return arc_posteriors(self.num_nodes, self.source, self.target, self.costs(acoustic_scale))
