"""The decision tree that ties the states of phones in context to pdfs."""

from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Bools, Indices, Ints, freeze_fields, frozen, within
from wfst_asr.core.jit import kernel

LEFT, CENTRE, RIGHT, SLOT = range(4)
"""The columns of a context: three phone labels (0 at the edge of an utterance) and a slot."""

LEAF = -1
_KEY, _VALUE, _YES, _NO = range(4)


@kernel
def _descend(roots: Ints, nodes: Ints, questions: Bools, contexts: Ints, pdfs: Ints) -> None:
    for row in range(len(contexts)):
        node = roots[contexts[row, CENTRE], contexts[row, SLOT]]
        while nodes[node, _KEY] != LEAF:
            answer = questions[nodes[node, _VALUE], contexts[row, nodes[node, _KEY]]]
            node = nodes[node, _YES] if answer else nodes[node, _NO]
        pdfs[row] = nodes[node, _VALUE]


@dataclass(frozen=True, eq=False)
class Tree:
    """A forest of yes-or-no questions about a context.

    Attributes:
        roots: (labels, slots) the node at which each centre label and slot starts.
        nodes: (N, 4) rows of (column asked about, question, yes node, no node), with children
            after their parent; or (LEAF, pdf, 0, 0).
        questions: (Q, W) the values that answer yes. W covers every label and slot.
    """

    roots: Ints
    nodes: Ints
    questions: Bools

    def __post_init__(self) -> None:
        freeze_fields(self, roots=np.int32, nodes=np.int32, questions=np.bool_)
        if self.roots.ndim != 2 or self.questions.ndim != 2 or self.nodes.shape[1:] != (4,):
            raise ValueError("a tree's tables must be matrices")
        inner = np.flatnonzero(self.nodes[:, _KEY] != LEAF)
        asks = self.nodes[inner]
        if not (
            self.roots.size
            and self.questions.shape[1] >= max(self.roots.shape)
            and within(self.roots, 0, len(self.nodes))
            and within(self.nodes[:, _KEY], LEAF, SLOT + 1)
            and within(self.nodes[:, _VALUE], 0, np.inf)
            and within(asks[:, _VALUE], 0, len(self.questions))
            and within(asks[:, _YES:], 0, len(self.nodes))
            and (asks[:, _YES:] > inner[:, None]).all()
        ):
            raise ValueError("a tree's nodes must point forward, to nodes and questions that exist")

    @classmethod
    def context_independent(cls, pdfs: Indices) -> "Tree":
        """Return the tree that gives each centre label and slot the pdf in this table."""
        nodes = np.zeros((pdfs.max() + 1, 4), np.int32)
        nodes[:, _KEY], nodes[:, _VALUE] = LEAF, np.arange(len(nodes))
        return cls(pdfs, nodes, np.zeros((0, max(pdfs.shape)), bool))

    @property
    def num_pdfs(self) -> int:
        return int(self.nodes[self.nodes[:, _KEY] == LEAF, _VALUE].max()) + 1

    def lookup(self, contexts: Indices) -> Ints:
        """Return the pdf of each row of an (N, 4) array of contexts."""
        contexts = frozen(contexts, np.int32)
        labels, slots = self.roots.shape
        if not (within(contexts[:, :SLOT], 0, labels) and within(contexts[:, SLOT], 0, slots)):
            raise ValueError("a context names a label or slot that the tree lacks")
        pdfs = np.empty(len(contexts), np.int32)
        _descend(self.roots, self.nodes, self.questions, contexts, pdfs)
        return pdfs

    def stand_ins(self, column: int) -> Indices:
        """Map each label to the lowest one that no question about this column tells from it."""
        asked = np.unique(self.nodes[self.nodes[:, _KEY] == column, _VALUE])
        answers = self.questions[asked, : len(self.roots)].T
        lowest: dict[bytes, int] = {}
        return np.array([lowest.setdefault(row.tobytes(), n) for n, row in enumerate(answers)])
