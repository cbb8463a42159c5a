import itertools
from collections import Counter

import numpy as np
import pytest

from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import LEAF, LEFT, SLOT, Tree


def slot_sequences(topology, longest):
    """Return the probability of each short sequence of slots, by walking every path."""
    found, table = Counter(), topology.transitions
    walks = [((), 0, 1.0)]
    while walks:
        slots, row, probability = walks.pop()
        for state in np.flatnonzero(table[row]):
            onward = probability * table[row, state]
            if state == len(topology):
                found[slots] += onward
            elif len(slots) < longest:
                walks.append(((*slots, topology.slots[state]), state + 1, onward))
    return found


@pytest.mark.parametrize(
    ("states", "skips", "fewest"), [(1, 0, 1), (3, 0, 3), (3, 1, 2), (5, 1, 3)]
)
def test_skips_shorten_the_shortest_path(states, skips, fewest):
    assert min(map(len, slot_sequences(Topology.left_to_right(states, skips=skips), 5))) == fewest


def test_ergodic_silence_can_go_back():
    assert (0, 3, 1, 4) in slot_sequences(Topology.ergodic(), 4)


@pytest.mark.parametrize(
    ("states", "skips", "longest"), [*itertools.product((1, 3), (0, 1), (2, 4))]
)
def test_counting_frames_changes_no_probability(states, skips, longest):
    plain = Topology.left_to_right(states, skips=skips)
    assert slot_sequences(plain.with_durations(longest), 8) == pytest.approx(
        slot_sequences(plain, 8)
    )


@pytest.mark.parametrize(
    "table", [[[1, 0], [1, 0]], [[0, 1], [0.5, 0.5]], [[1, 0], [0.5, 0.6]], [[1, 0], [np.nan, 1]]]
)
def test_a_topology_that_cannot_be_compiled_is_refused(table):
    with pytest.raises(ValueError, match=r"exit|probabilities"):
        Topology((0,), table)


def test_a_tree_follows_its_questions_and_refuses_cycles():
    questions = np.array([[False, True, False], [True, False, False]])
    nodes = [[LEFT, 0, 1, 2], [LEAF, 2, 0, 0], [SLOT, 1, 3, 4], [LEAF, 0, 0, 0], [LEAF, 1, 0, 0]]
    tree = Tree(np.zeros((3, 2)), np.array(nodes), questions)
    contexts = np.array([*itertools.product(range(3), range(3), range(3), range(2))])

    assert tree.lookup(contexts).tolist() == [2 if c[LEFT] == 1 else c[SLOT] for c in contexts]
    assert tree.stand_ins(LEFT).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="lacks"):
        tree.lookup(contexts + 1)
    nodes[2][2] = 0
    with pytest.raises(ValueError, match="forward"):
        Tree(np.zeros((3, 2)), np.array(nodes), questions)
