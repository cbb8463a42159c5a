import numpy as np
import pytest

from wfst_asr.core.arrays import sums_by
from wfst_asr.core.components import components


@pytest.mark.parametrize("seed", range(40))
def test_components_are_the_nodes_that_reach_each_other_and_come_after_what_they_reach(seed):
    linked = np.random.default_rng(seed).random((7, 7)) < seed / 120
    reaches = np.linalg.matrix_power(linked | np.eye(7, dtype=bool), 7)

    found = list(components({n: np.flatnonzero(linked[n]).tolist() for n in range(7)}, range(7)))

    place = np.array([next(i for i, own in enumerate(found) if n in own) for n in range(7)])
    assert sorted(n for own in found for n in own) == list(range(7))
    assert ((place[:, None] == place) == (reaches & reaches.T)).all()
    assert (place[:, None] >= place)[reaches].all()


def test_rows_are_summed_by_their_groups():
    present, sums = sums_by(np.array([5, 2, 5]), np.array([[1.0, 2], [3, 4], [5, 6]]))

    assert (present.tolist(), sums.tolist()) == ([2, 5], [[3, 4], [6, 8]])
